"""Fine-tuning an enhancer and an inversion network together, on the error of the tracks."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from pyaai.errors import InputError, format_name_list
from pyaai.models.base import TrainingMetadata
from pyaai.models.enhancement.enhancer import DnnEnhancer
from pyaai.models.enhancement.frontend import NoisyFeatures
from pyaai.models.enhancement.options import JointTrainingOptions
from pyaai.models.enhancement.system import EnhancedSystem
from pyaai.models.enhancement.training import EnhancerModule
from pyaai.models.feedforward.module import FeedForward
from pyaai.models.feedforward.multi_condition import iter_noisy_features, read_speech
from pyaai.models.feedforward.network import get_window_offsets
from pyaai.models.feedforward.system import NetworkSystem
from pyaai.models.feedforward.training import attach_targets, fit_target_normalizers
from pyaai.signal.cmvn import MIN_VARIANCE
from pyaai.signal.mixing import NoiseBank
from pyaai.tables.datadir import DataDir
from pyaai.training.normalization import Normalizer
from pyaai.training.trainer import get_training_device, train_module
from pyaai.training.weights import export_weights

Batch: TypeAlias = Sequence[tuple[NoisyFeatures[Tensor], Tensor]]
"""The noisy features and the normalized (frames, targets) targets of several utterances."""


class JointModule(nn.Module):
    """The trainable torch module that corresponds to an `EnhancedSystem`."""

    def __init__(
        self, enhancer: DnnEnhancer, inverter: NetworkSystem, options: JointTrainingOptions
    ) -> None:
        super().__init__()
        device, network = get_training_device(options), inverter.network
        if inverter.frontend.delta_order or network.architecture.summary_columns:
            raise InputError(
                "joint training needs a network with --delta-order=0 and --summary-columns=0, not "
                f"{inverter.frontend.delta_order} and {network.architecture.summary_columns}"
            )
        self.inverter, self.input_noise = inverter, options.input_noise
        self.enhancer_module = EnhancerModule(enhancer, device)
        self.inverter_module = FeedForward.from_network(network, options.dropout)
        self.input_normalizer = network.input_normalizer.to_device(device)
        self.offsets = torch.tensor(get_window_offsets(network.architecture), device=device)

    def build_windows(self, noisy: NoisyFeatures[Tensor]) -> Tensor:
        """Return the inversion network's (frames, inputs) input for the utterance `noisy`."""
        cepstra = self.enhancer_module(noisy).cepstra
        if self.inverter.frontend.cmvn:
            variance, mean = torch.var_mean(cepstra, dim=0, correction=0)
            cepstra = (cepstra - mean) * variance.clamp(min=MIN_VARIANCE).rsqrt()
        frames = torch.arange(len(cepstra), device=cepstra.device)
        rows = (frames[:, None] + self.offsets).clamp(0, len(cepstra) - 1)
        inputs = self.input_normalizer.normalize(cepstra)
        if self.training:
            inputs = inputs + self.input_noise * torch.randn_like(inputs)
        return inputs.index_select(0, rows.flatten()).view(len(rows), -1)

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the inversion network's loss over all frames of `batch`."""
        windows = torch.cat([self.build_windows(noisy) for noisy, _ in batch])
        targets = torch.cat([targets for _, targets in batch])
        return self.inverter_module.compute_loss(windows, targets)

    def to_system(self) -> EnhancedSystem:
        """Return the system with the module's current weights."""
        weights = export_weights(self.inverter_module)
        network = dataclasses.replace(self.inverter.network, weights=weights)
        inverter = dataclasses.replace(self.inverter, network=network)
        return EnhancedSystem(self.enhancer_module.to_enhancer(), inverter)


def train_jointly(
    enhancer: DnnEnhancer,
    inverter: NetworkSystem,
    train: DataDir,
    dev: DataDir,
    noises: NoiseBank,
    snrs_db: Sequence[float],
    options: JointTrainingOptions,
) -> EnhancedSystem:
    """Fine-tune `enhancer` and `inverter` on `train`, selecting the epoch on `dev`.

    The speech is clean or mixed with one of `noises` at one of `snrs_db`. If `inverter` has speaker
    normalizers, the result also has one for each new speaker of `train`.
    """
    device, frontend = get_training_device(options), inverter.frontend
    dev_normalizers: dict[str, Normalizer] = {}
    if inverter.speaker_normalizers:
        normalizers = fit_target_normalizers(train, inverter.targets) | inverter.speaker_normalizers
        inverter = dataclasses.replace(inverter, speaker_normalizers=normalizers)
        dev_normalizers = fit_target_normalizers(dev, inverter.targets) | normalizers
    enhancer = dataclasses.replace(enhancer, simulated=enhancer.simulated or train.simulated)
    module = JointModule(enhancer, inverter, options)

    class NoisyDataset:
        """The utterances of a data directory, in new noise conditions on every iteration."""

        def __init__(self, data: DataDir, speaker_normalizers: Mapping[str, Normalizer]) -> None:
            self.speech = read_speech(data.path, frontend)
            features = ((key, frontend.compute_features(x)) for key, x in self.speech.items())
            examples = attach_targets(
                features, data, frontend, inverter.targets, speaker_normalizers
            )
            normalizer = inverter.network.output_normalizer
            self.targets = {
                key: torch.tensor(normalizer.normalize(example.targets), device=device)
                for key, example in zip(self.speech, examples, strict=True)
            }

        def iter_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
            extract = enhancer.enhancer_frontend.extract_features
            utterances = (
                (NoisyFeatures(*(torch.tensor(a, device=device) for a in noisy)), self.targets[key])
                for key, noisy in iter_noisy_features(
                    self.speech, noises, snrs_db, extract, rng, options
                )
            )
            while batch := list(itertools.islice(utterances, options.batch_size)):
                yield batch

    train_set = NoisyDataset(train, inverter.speaker_normalizers)
    dev_set = NoisyDataset(dev, dev_normalizers)
    dev_batches = list(dev_set.iter_batches(np.random.default_rng(options.seed)))

    def compute_dev_loss() -> float:
        return float(torch.stack([module.compute_loss(batch) for batch in dev_batches]).mean())

    train_module(module, train_set.iter_batches, module.compute_loss, compute_dev_loss, options)
    return module.to_system()


def check_data(data: DataDir, metadata: TrainingMetadata, accepts_new_speakers: bool) -> None:
    """Check the channels and the speakers of `data` against the start model's `metadata`."""
    if data.channels != metadata.channels:
        raise InputError(
            f"{data.path}: the channels are {' '.join(data.channels)}, "
            f"but the model predicts {' '.join(metadata.channels)}"
        )
    new_speakers = sorted(set(data.speakers) - set(metadata.speakers))
    if new_speakers and not accepts_new_speakers:
        raise InputError(
            f"{data.path}: the model predicts mm in the coordinate frame of "
            f"{format_name_list(metadata.speakers)}, so it cannot be trained on "
            f"{format_name_list(new_speakers)}; start from a network trained on all speakers"
        )


def merge_metadata(start: TrainingMetadata, added: TrainingMetadata) -> TrainingMetadata:
    """Return the metadata of a model that was trained on `start` and then on `added`."""
    return dataclasses.replace(
        start,
        speakers=tuple(sorted({*start.speakers, *added.speakers})),
        simulated=start.simulated or added.simulated,
        narrow_band=start.narrow_band or added.narrow_band,
        tract_references=added.tract_references | start.tract_references,
    )
