"""Fitting the causal network to a dataset with the shared trainer, and calibrating it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyaai.models.streaming.dataset import (
    StreamingDataset,
    Targets,
    fill_missing_channels,
    split_targets,
)
from pyaai.models.streaming.network import CausalNetwork
from pyaai.models.streaming.options import StreamingOptions, StreamingTrainingOptions
from pyaai.models.streaming.timing import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE, count_frames
from pyaai.signal.mixing import NoiseBank
from pyaai.training.augmentation import Augmenter
from pyaai.training.batches import prefetch_batches
from pyaai.training.calibration import fit_calibration_factors
from pyaai.training.crops import CropSampler
from pyaai.training.losses import compute_squared_error
from pyaai.training.track_losses import compute_deviation_loss, compute_track_loss
from pyaai.training.trainer import get_training_device, train_module
from pyaai.training.utterances import TrainingUtterance
from pyaai.utils.arrays import Indices, Matrix

CORRELATION_WEIGHT = 1.0
# Errors of the first and second differences. They make the tracks smooth without a filter's delay.
VELOCITY_WEIGHT, ACCELERATION_WEIGHT = 12.0, 30.0
DEVIATION_WEIGHT = 0.1
# Added silence has no EMA. Frames this far from any sound are trained towards the mean position.
SILENCE_MARGIN_FRAMES = 15
# The default number of crops in training is this factor times the square root of the corpus size
# in crops: 120 passes over ten minutes of speech, and 20 passes over six hours.
CROP_COUNT_FACTOR = 1500
VALIDATION_BATCH_SAMPLES = 120 * SAMPLE_RATE


class Batch(NamedTuple):
    """(batch,) output indices, (batch, samples) audio and (batch, frames, 3 * channels) targets."""

    output_indices: Indices
    samples: Matrix
    targets: Matrix


class Estimate(NamedTuple):
    """An utterance's (frames, channels) z-scores, their uncalibrated deviations, and targets."""

    means: Matrix
    stds: Matrix
    targets: Targets[Matrix]


@dataclass(frozen=True)
class BatchSampler:
    """Draws `crop_counts[i]` crops from `samplers[i]`, in a worker process."""

    samplers: list[CropSampler]
    crop_counts: list[int]
    output_indices: dict[str, int]

    def create_batch(self, batch_index: int, rng: np.random.Generator) -> Batch:
        pairs = zip(self.samplers, self.crop_counts, strict=True)
        parts = [sampler.draw_batch(rng, count) for sampler, count in pairs]
        indices = [self.output_indices.get(name, 0) for part in parts for name in part.speakers]
        # Half precision halves the transfer to the training process, which limits a GPU's speed.
        return Batch(
            np.array(indices, np.int64),
            np.concatenate([part.samples for part in parts], dtype=np.float16),
            np.concatenate([part.targets for part in parts], dtype=np.float16),
        )

    def count_epoch_steps(self, options: StreamingTrainingOptions) -> int:
        """Return the number of updates in an epoch."""
        crop_count = CROP_COUNT_FACTOR * math.sqrt(sum(s.crops_per_pass for s in self.samplers))
        return options.epoch_steps or math.ceil(crop_count / options.batch_size / options.epochs)


def fit_network(
    network: CausalNetwork,
    dataset: StreamingDataset,
    options: StreamingOptions,
    noises: NoiseBank | None = None,
) -> None:
    """Train `network` on `dataset`, set its normalizers, and calibrate its deviations."""
    learner = _Learner(network, dataset, options, noises)
    train_module(
        network, learner.iter_batches, learner.compute_loss, learner.compute_error, options.training
    )
    learner.calibrate_deviations()


class _Learner:
    """The callbacks of the trainer."""

    def __init__(
        self,
        network: CausalNetwork,
        dataset: StreamingDataset,
        options: StreamingOptions,
        noises: NoiseBank | None,
    ) -> None:
        self.network, self.dataset, self.options = network, dataset, options.training
        self.device = get_training_device(options.training)
        self.augmenter = Augmenter(options.augmentation, noises).to(self.device)
        self.output_indices = {name: i + 1 for i, name in enumerate(dataset.speaker_normalizers)}

        unnamed = dataset.unnamed_normalizer
        named = [fill_missing_channels(n, unnamed) for n in dataset.speaker_normalizers.values()]
        self.scales = np.stack([normalizer.scale for normalizer in (unnamed, *named)])
        offsets = np.stack([normalizer.offset for normalizer in (unnamed, *named)])
        network.outputs.scales.copy_(torch.tensor(self.scales))
        network.outputs.offsets.copy_(torch.tensor(offsets))

        batch_size = options.training.batch_size
        # A batch has at least one crop of each kind.
        unlabeled_count = max(round(options.unlabeled_fraction * batch_size), 1)
        subsets = [(dataset.train, batch_size)]
        if dataset.unlabeled:
            labeled_count = max(batch_size - unlabeled_count, 1)
            subsets = [(dataset.train, labeled_count), (dataset.unlabeled, unlabeled_count)]
        self.sampler = BatchSampler(
            [CropSampler(utterances, options.crops, FRAME_RATE) for utterances, _ in subsets],
            [count for _, count in subsets],
            self.output_indices,
        )

    def iter_batches(self, rng: np.random.Generator) -> Iterator[list[Tensor]]:
        step_count, repeats = (
            self.sampler.count_epoch_steps(self.options),
            self.options.batch_repeats,
        )
        batch_count = math.ceil(step_count / repeats)
        for batch in prefetch_batches(self.sampler.create_batch, batch_count, rng, self.options):
            yield from [[torch.from_numpy(array).to(self.device) for array in batch]] * repeats

    def compute_loss(self, batch: Sequence[Tensor]) -> Tensor:
        indices, samples, targets = batch[0], batch[1].float(), split_targets(batch[2].float())
        features = self.network.encode_waveforms(self.augmenter(samples))[:, :-1]
        with torch.autocast(self.device.type, enabled=False):
            is_silent = _find_silent_frames(samples)
            named_loss = self._compute_output_loss(features, indices, targets.measured, is_silent)
            return named_loss + self._compute_output_loss(
                features, torch.zeros_like(indices), targets.unnamed, is_silent, targets.unnamed_std
            )

    def _compute_output_loss(
        self,
        features: Tensor,
        indices: Tensor,
        targets: Tensor,
        is_silent: Tensor,
        target_stds: Tensor | None = None,
    ) -> Tensor:
        outputs = self.network.outputs
        means, log_stds = outputs.predict_normalized(features, indices)
        # The score is a mean of RMSEs in mm, to which a channel adds in proportion to its range.
        weights = (outputs.scales / outputs.scales.mean())[indices, None]
        loss = compute_track_loss(means, targets, weights, CORRELATION_WEIGHT, VELOCITY_WEIGHT)
        acceleration_loss = compute_squared_error(means.diff(2, dim=1), targets.diff(2, dim=1))
        if target_stds is not None:
            # Sampling the teacher's distribution adds its variance to the student's own.
            targets = targets + target_stds * torch.randn_like(targets)
        return (
            loss
            + ACCELERATION_WEIGHT * acceleration_loss
            + DEVIATION_WEIGHT * compute_deviation_loss(means, log_stds, targets)
            + (means.square() * is_silent).mean()
        )

    def compute_error(self) -> float:
        """Return the RMSE in mm on the development set, averaged with that on held-out voices."""
        dev, held_out = self.dataset.dev, self.dataset.held_out
        named_errors = [
            (estimate.means - estimate.targets.measured) * self.scales[index]
            for name, index in self.output_indices.items()
            for estimate in self._estimate([item for item in dev if item.speaker == name], index)
        ]
        unnamed_errors = [
            (estimate.means - estimate.targets.unnamed) * self.scales[0]
            for estimate in self._estimate(held_out, 0)
        ]
        return float(np.mean([_compute_rmse(e) for e in (named_errors, unnamed_errors) if e]))

    def calibrate_deviations(self) -> None:
        """Scale each output's deviations so that its 90% band covers 90% of held-out frames."""
        dataset = self.dataset
        named_errors: dict[str, list[Matrix]] = {
            name: [
                (estimate.means - estimate.targets.measured) / estimate.stds
                for estimate in self._estimate([u for u in dataset.dev if u.speaker == name], index)
            ]
            for name, index in self.output_indices.items()
        }
        rng = np.random.default_rng(self.options.seed)
        unnamed_errors: list[Matrix] = []
        # A teacher's deviations say how far the true position is from its track, on any voice.
        use_teacher = dataset.has_teacher_deviations
        utterances = dataset.held_out if use_teacher and dataset.held_out else dataset.dev
        for means, stds, targets in self._estimate(utterances, 0):
            sampled = targets.unnamed + targets.unnamed_std * rng.standard_normal(means.shape)
            unnamed_errors.append((means - (sampled if use_teacher else targets.measured)) / stds)
        unnamed_factors = fit_calibration_factors({"": unnamed_errors})[""]
        factors = [unnamed_factors]
        for name, named_factors in fit_calibration_factors(named_errors).items():
            is_missing = np.isnan(dataset.speaker_normalizers[name].scale)
            factors.append(np.where(is_missing, unnamed_factors, named_factors))
        self.network.outputs.std_factors.copy_(torch.tensor(np.stack(factors)))

    @torch.no_grad()
    def _estimate(self, utterances: Sequence[TrainingUtterance], index: int) -> Iterator[Estimate]:
        """Run output `index` on whole `utterances`, longest first, in padded batches."""
        pending = sorted(utterances, key=lambda item: -len(item.samples))
        while pending:
            length = len(pending[0].samples)
            count = max(VALIDATION_BATCH_SAMPLES // length, 1)
            batch, pending = pending[:count], pending[count:]
            padded = np.stack([np.pad(u.samples, (0, length - len(u.samples))) for u in batch])
            features = self.network.encode_waveforms(torch.from_numpy(padded).to(self.device))
            indices = torch.full((len(batch),), index, device=self.device)
            outputs = self.network.outputs.predict_normalized(features, indices)
            means, log_stds = (tensor.cpu().numpy() for tensor in outputs)
            for row, item in enumerate(batch):
                frames = row, slice(count_frames(len(item.samples)))
                targets = split_targets(item.get_targets(FRAME_RATE))
                yield Estimate(means[frames], np.exp(log_stds[frames]), targets)


def _find_silent_frames(samples: Tensor) -> Tensor:
    """Return a (batch, frames, 1) mask of the frames that are inside digital silence."""
    peaks = samples.unflatten(1, (-1, HOP_SAMPLES)).abs().amax(dim=2)[:, None]
    margin = SILENCE_MARGIN_FRAMES
    return (functional.max_pool1d(peaks, 2 * margin + 1, 1, margin) == 0).transpose(1, 2)


def _compute_rmse(errors: Sequence[Matrix]) -> float:
    """Average the RMSE of (frames, channels) `errors` over the channels that have any value."""
    joined = np.concatenate(errors)
    return float(np.sqrt(np.nanmean(joined[:, ~np.isnan(joined).all(axis=0)] ** 2, axis=0)).mean())
