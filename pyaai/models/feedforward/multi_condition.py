"""Multi-condition training: clean and noisy speech, with new mixtures in every epoch."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from pyaai.data.unlabeled import iter_unlabeled_speech
from pyaai.errors import InputError
from pyaai.models.feedforward.options import NetworkOptions, TargetOptions
from pyaai.models.feedforward.system import NetworkSystem
from pyaai.models.feedforward.training import KeyedFeatures, train_network_system
from pyaai.signal.frontend import Frontend
from pyaai.signal.level import normalize_level
from pyaai.signal.mixing import NoiseBank
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir
from pyaai.training.batches import prefetch_shuffled
from pyaai.training.options import TrainingOptions
from pyaai.utils.arrays import Vector

Features = TypeVar("Features")


def train_multi_condition(
    train: DataDir,
    dev: DataDir,
    noises: NoiseBank,
    snrs_db: Sequence[float],
    frontend: Frontend,
    options: NetworkOptions,
    target_options: TargetOptions,
) -> NetworkSystem:
    """Train on each utterance once per epoch: clean, or with one of `noises` at one of `snrs_db`.

    The other parameters are those of `train_network_system`.
    """

    def iter_features(speech: Mapping[str, Vector], rng: np.random.Generator) -> KeyedFeatures:
        return iter_noisy_features(
            speech, noises, snrs_db, frontend.compute_features, rng, options.training
        )

    train_features = functools.partial(iter_features, read_speech(train.path, frontend))
    dev_rng = np.random.default_rng(options.training.seed)
    dev_features = iter_features(read_speech(dev.path, frontend), dev_rng)
    return train_network_system(
        train, dev, frontend, options, target_options, train_features, dev_features
    )


def read_speech(path: str | Path, frontend: Frontend) -> dict[str, Vector]:
    """Return the samples of each utterance by key, resampled to the rate of `frontend`.

    `path` is a data directory, or a directory tree of audio files.
    """
    speech = {}
    for key, audio in iter_unlabeled_speech(path):
        speech[key] = resample(audio, frontend.sample_rate).samples
        if len(speech[key]) < frontend.length:
            raise InputError(
                f"{path}: {key}: the audio is shorter than one frame of "
                f"{frontend.frame_length:g} ms; remove the utterance"
            )
    if not speech:
        raise InputError(f"{path}: the directory has no utterances")
    return speech


def iter_noisy_features(
    speech: Mapping[str, Vector],
    noises: NoiseBank,
    snrs_db: Sequence[float],
    compute_features: Callable[[Vector], Features],
    rng: np.random.Generator,
    options: TrainingOptions,
) -> Iterator[tuple[str, Features]]:
    """Yield (key, features) for each utterance, in a random order and a random noise condition.

    Args:
        speech: clean samples at the rate of `noises`, by utterance key.
        noises: the noise recordings to draw from.
        snrs_db: the signal-to-noise ratios to draw from. Clean speech is as frequent as each.
        compute_features: is applied to the level-normalized mixture.
        rng: the source of all random choices.
        options: selects the number of worker processes.
    """
    transform = functools.partial(_compute_noisy_features, noises, snrs_db, compute_features)
    return prefetch_shuffled(transform, list(speech.items()), rng, options)


def _compute_noisy_features(
    noises: NoiseBank,
    snrs_db: Sequence[float],
    compute_features: Callable[[Vector], Features],
    utterance: tuple[str, Vector],
    rng: np.random.Generator,
) -> tuple[str, Features]:
    key, samples = utterance
    noisy = noises.add_random_noise(samples, rng, snrs_db).noisy
    return key, compute_features(normalize_level(noisy, noises.rate))
