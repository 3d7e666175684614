"""Training a `NetworkSystem` on the features and targets of data directories."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.models.feedforward.fit import fit_network
from pyaai.models.feedforward.options import NetworkOptions, TargetOptions
from pyaai.models.feedforward.system import NetworkSystem, extend_to_targets
from pyaai.signal.cmvn import normalize_features
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.tables.kinds import MATRIX
from pyaai.tables.locations import Loader
from pyaai.tables.reader import read_table
from pyaai.training.examples import Example
from pyaai.training.normalization import Normalizer, fit_speaker_normalizers
from pyaai.utils.arrays import Matrix

KeyedFeatures: TypeAlias = Iterable[tuple[str, Matrix]]
FeatureSource: TypeAlias = Callable[[np.random.Generator], KeyedFeatures]
"""Returns the (utterance key, features) pairs of one epoch, in a random order."""


def train_network_system(
    train: DataDir,
    dev: DataDir,
    frontend: Frontend,
    options: NetworkOptions,
    target_options: TargetOptions,
    train_features: FeatureSource | None = None,
    dev_features: KeyedFeatures | None = None,
) -> NetworkSystem:
    """Train a network to predict the targets.scp of `train`, selecting the epoch on `dev`.

    If the two directories have more than one speaker, the targets are z-scored per speaker,
    because each speaker's EMA has its own coordinate origin.

    Args:
        train: the training set.
        dev: the development set. It may contain other speakers than `train`.
        frontend: the settings with which the features were computed.
        options: the architecture, the regularization and the trainer's options.
        target_options: the choice of targets, and the generation of tracks from them.
        train_features: replaces the feats.scp of `train`.
        dev_features: replaces the feats.scp of `dev`.
    """
    if dev.channels != train.channels:
        raise InputError(
            f"{dev.path}: the channels are {' '.join(dev.channels)}, "
            f"but those of {train.path} are {' '.join(train.channels)}"
        )
    train_normalizers: dict[str, Normalizer] = {}
    dev_normalizers: dict[str, Normalizer] = {}
    if target_options.z_score_targets or len({*train.speakers, *dev.speakers}) > 1:
        train_normalizers = fit_target_normalizers(train, target_options)
        dev_normalizers = fit_target_normalizers(dev, target_options) | train_normalizers
    feature_source = train_features or functools.partial(_iter_shuffled_features, train)
    dev_features = dev_features or read_table(dev.table("feats"))

    def iter_train_examples(rng: np.random.Generator) -> Iterator[Example]:
        features = feature_source(rng)
        return attach_targets(features, train, frontend, target_options, train_normalizers)

    dev_examples = attach_targets(dev_features, dev, frontend, target_options, dev_normalizers)
    network = fit_network(iter_train_examples, list(dev_examples), options)
    return NetworkSystem(frontend, network, target_options, train_normalizers)


def fit_target_normalizers(data: DataDir, options: TargetOptions) -> dict[str, Normalizer]:
    """Return the normalizer of the positions of each speaker of `data`, in mm.

    With `options.z_score_targets`, the scale is the standard deviation within an utterance.
    """
    channel_count = len(data.channels)
    with _MatrixTable(data, "targets") as table:

        def iter_positions() -> Iterator[tuple[str, Matrix]]:
            for key, speaker in data.utt2spk.items():
                targets = table[key]
                with error_context(f"{data.path}: {key}"):
                    _check_targets(targets, channel_count)
                yield speaker, targets[:, :channel_count]

        return fit_speaker_normalizers(
            iter_positions(), allow_missing=True, within_utterance=options.z_score_targets
        )


def attach_targets(
    keyed_features: KeyedFeatures,
    data: DataDir,
    frontend: Frontend,
    options: TargetOptions,
    speaker_normalizers: Mapping[str, Normalizer],
) -> Iterator[Example]:
    """Pair each utterance's (frames, dimensions) features with its targets from `data`.

    `frontend` gives the expected feature width, and `options` selects the target columns. The
    targets are z-scored per utterance if `options` says so, or else by `speaker_normalizers`; if
    that is empty, they stay in mm.
    """
    channel_count = len(data.channels)
    with _MatrixTable(data, "targets") as table:
        for key, features in keyed_features:
            targets = table[key]
            with error_context(f"{data.path}: {key}"):
                if key not in data.utt2spk:
                    raise InputError("the utterance is missing from utt2spk; run data-validate")
                _check_targets(targets, channel_count)
                _check_features(features, (len(targets), frontend.dimensions))
            if not options.delta_targets:
                targets = targets[:, :channel_count]
            if options.z_score_targets:
                targets = normalize_features(targets, norm_vars=True)
            elif speaker_normalizers:
                normalizer = extend_to_targets(speaker_normalizers[data.utt2spk[key]], options)
                targets = normalizer.normalize(targets)
            yield Example(features, targets)


def _iter_shuffled_features(data: DataDir, rng: np.random.Generator) -> KeyedFeatures:
    keys = list(data.utt2spk)
    with _MatrixTable(data, "feats") as table:
        for index in rng.permutation(len(keys)):
            yield keys[index], table[keys[index]]


def _check_features(features: Matrix, expected_shape: tuple[int, int]) -> None:
    if features.shape != expected_shape:
        raise InputError(
            f"the features have shape {features.shape}, but the targets and frontend.conf require "
            f"{expected_shape}; run steps/make_feats.sh again"
        )
    if not np.isfinite(features).all():
        raise InputError("the features contain NaN or infinite values")


def _check_targets(targets: Matrix, channel_count: int) -> None:
    if targets.shape[1] != 3 * channel_count:
        raise InputError(
            f"the targets have {targets.shape[1]} columns, but {channel_count} channels with their "
            f"deltas require {3 * channel_count}; run steps/make_feats.sh again"
        )
    if np.isinf(targets).any():
        raise InputError("the targets contain infinite values")


class _MatrixTable(Loader):
    """Random access to the matrices that `<name>.scp` of a data directory lists."""

    def __init__(self, data: DataDir, name: str) -> None:
        super().__init__(MATRIX)
        self._script_path = data.table(name).removeprefix("scp:")
        self._script_entries = read_keyed(self._script_path)

    def __getitem__(self, key: str) -> Matrix:
        if key not in self._script_entries:
            raise InputError(
                f"{self._script_path}: utterance {key} is missing; run steps/make_feats.sh again"
            )
        with error_context(f"{self._script_path}: {key}"):
            return self.load(self._script_entries[key])
