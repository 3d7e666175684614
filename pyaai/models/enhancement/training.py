"""Training a DNN enhancer on clean speech, with noise mixed in on the fly."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from pyaai.models.enhancement.augmentation import MixtureSampler, normalize_mixture_level
from pyaai.models.enhancement.enhancer import DnnEnhancer
from pyaai.models.enhancement.frontend import EnhancedFeatures, EnhancerFrontend, NoisyFeatures
from pyaai.models.enhancement.options import EnhancerOptions, LossOptions
from pyaai.models.feedforward.module import FeedForward
from pyaai.models.feedforward.network import Network
from pyaai.models.feedforward.options import Architecture
from pyaai.signal.frontend import Frontend
from pyaai.signal.mixing import Mixture, NoiseBank
from pyaai.training.batches import iter_shuffle_buffers, prefetch_shuffled
from pyaai.training.examples import Example, compute_statistics
from pyaai.training.normalization import Normalizer
from pyaai.training.trainer import get_training_device, train_module
from pyaai.training.weights import export_weights
from pyaai.utils.arrays import Matrix, Vector

FeaturePair: TypeAlias = tuple[NoisyFeatures[Matrix], EnhancedFeatures[Matrix]]
Batch: TypeAlias = tuple[NoisyFeatures[Tensor], EnhancedFeatures[Tensor]]

# The number of segments on which the normalizers are fitted.
NORMALIZER_SEGMENT_COUNT = 200
# The loss scales compressed powers by that of loud speech, and adds a floor 60 dB below it.
REFERENCE_POWER, POWER_FLOOR = 1e-2, 1e-8
# The loss weight decreases linearly below this frequency, where noise dominates speech.
FULL_WEIGHT_HZ, MIN_BIN_WEIGHT = 250, 0.3
MEL_LOSS_WEIGHT = 3.0
# The scale of the MFCC corrections, relative to the standard deviation of the clean MFCCs.
CORRECTION_SCALE = 0.3


class EnhancerModule(nn.Module):
    """The trainable torch module that corresponds to a `DnnEnhancer`."""

    def __init__(self, enhancer: DnnEnhancer, device: torch.device) -> None:
        super().__init__()
        self.enhancer = enhancer
        self.network = FeedForward.from_network(enhancer.network)
        self.decoder = enhancer.enhancer_frontend.decoder.to_device(device)
        self.input_normalizer = enhancer.network.input_normalizer.to_device(device)
        self.output_normalizer = enhancer.network.output_normalizer.to_device(device)

    def forward(self, noisy: NoisyFeatures[Tensor]) -> EnhancedFeatures[Tensor]:
        """Return the enhanced spectra and MFCCs of the frames in `noisy`."""
        outputs = self.network(self.input_normalizer.normalize(noisy.inputs))
        with torch.autocast(outputs.device.type, enabled=False):
            return self.decoder.decode(self.output_normalizer.denormalize(outputs), noisy)

    def to_enhancer(self) -> DnnEnhancer:
        """Return the enhancer with the module's current weights."""
        network = dataclasses.replace(self.enhancer.network, weights=export_weights(self.network))
        return dataclasses.replace(self.enhancer, network=network)


def train_enhancer(
    train_speech: Sequence[Vector],
    dev_speech: Sequence[Vector],
    noises: NoiseBank,
    frontend: Frontend,
    options: EnhancerOptions,
) -> DnnEnhancer:
    """Train an enhancer, and return that of the epoch with the lowest development loss.

    Args:
        train_speech: the samples of clean utterances, at the rate of `frontend`.
        dev_speech: likewise, for the development set. They are mixed once, without augmentation.
        noises: the noise recordings, at the same rate.
        frontend: the settings of the MFCCs that the enhancer predicts.
        options: the architecture, the augmentation, the loss and the trainer's options.
    """
    enhancer_frontend, training = EnhancerFrontend(frontend, options.config), options.training
    device = get_training_device(training)
    max_length = options.augmentation.max_duration * frontend.sample_rate
    segments = _split_segments(train_speech, max_length)
    sampler = MixtureSampler(noises, options.augmentation)
    draw_pair = functools.partial(_draw_feature_pair, sampler, enhancer_frontend)

    rng = np.random.default_rng(training.seed)
    indices = rng.permutation(len(segments))[:NORMALIZER_SEGMENT_COUNT]
    input_statistics, target_statistics = compute_statistics(
        Example(noisy.inputs, np.hstack([np.log(clean.power), clean.cepstra]))
        for noisy, clean in (draw_pair(segments[index], rng) for index in indices)
    )
    target_normalizer = target_statistics.fit_standard_normalizer()
    torch.manual_seed(training.seed)
    enhancer = _initialize_enhancer(
        enhancer_frontend, input_statistics.fit_standard_normalizer(), target_normalizer
    )
    module = EnhancerModule(enhancer, device)
    criterion = _EnhancerLoss(enhancer_frontend, options.loss, target_normalizer, device)

    dev_mixtures = (
        noises.add_random_noise(samples, rng, options.augmentation.snrs)
        for samples in _split_segments(dev_speech, max_length)
    )
    dev_pairs = (_extract_feature_pair(mixture, enhancer_frontend) for mixture in dev_mixtures)
    dev_batches = list(_iter_batches(dev_pairs, training.batch_size, device))

    def iter_train_batches(epoch_rng: np.random.Generator) -> Iterator[Batch]:
        pairs = prefetch_shuffled(draw_pair, segments, epoch_rng, training)
        return _iter_batches(pairs, training.batch_size, device)

    def compute_loss(batch: Batch) -> Tensor:
        noisy, clean = batch
        return criterion(module(noisy), clean)

    def compute_dev_loss() -> float:
        return float(torch.stack([compute_loss(batch) for batch in dev_batches]).mean())

    train_module(module, iter_train_batches, compute_loss, compute_dev_loss, training)
    return module.to_enhancer()


def _split_segments(utterances: Iterable[Vector], max_length: float) -> list[Vector]:
    return [
        segment
        for samples in utterances
        for segment in np.array_split(samples, math.ceil(len(samples) / max_length))
    ]


def _draw_feature_pair(
    sampler: MixtureSampler,
    enhancer_frontend: EnhancerFrontend,
    speech: Vector,
    rng: np.random.Generator,
) -> FeaturePair:
    return _extract_feature_pair(sampler.draw_mixture(speech, rng), enhancer_frontend)


def _extract_feature_pair(mixture: Mixture, enhancer_frontend: EnhancerFrontend) -> FeaturePair:
    frontend = enhancer_frontend.frontend
    if (padding := frontend.length - len(mixture.noisy)) > 0:
        mixture = Mixture(np.pad(mixture.noisy, (0, padding)), np.pad(mixture.speech, (0, padding)))
    mixture = normalize_mixture_level(mixture, frontend.sample_rate)
    cepstra = frontend.compute_cepstra(mixture.speech)
    clean = EnhancedFeatures(enhancer_frontend.compute_power(mixture.speech, len(cepstra)), cepstra)
    return enhancer_frontend.extract_features(mixture.noisy), clean


def _initialize_enhancer(
    enhancer_frontend: EnhancerFrontend, input_normalizer: Normalizer, target_normalizer: Normalizer
) -> DnnEnhancer:
    """Return an enhancer whose outputs are near the mean log power, or near sigmoid(log_snr)."""
    config, bin_count = enhancer_frontend.config, enhancer_frontend.stft.bins
    if config.output == "direct":
        offset, scale = target_normalizer.offset[:bin_count], target_normalizer.scale[:bin_count]
    else:
        offset, scale = np.repeat([0.0, 1.0], bin_count), np.ones(2 * bin_count)
    if config.multi_task:
        correction_scale = CORRECTION_SCALE * target_normalizer.scale[bin_count:]
        offset = np.r_[offset, np.zeros_like(correction_scale)]
        scale = np.r_[scale, correction_scale]
    architecture = Architecture(context=0, stride=1, hidden=config.hidden)
    weights = export_weights(FeedForward(architecture, len(input_normalizer.scale), len(scale)))
    output_normalizer = Normalizer(offset.astype(np.float32), scale.astype(np.float32))
    network = Network(architecture, input_normalizer, output_normalizer, weights)
    return DnnEnhancer(enhancer_frontend.frontend, config, network)


def _iter_batches(
    pairs: Iterable[FeaturePair], batch_size: int, device: torch.device
) -> Iterator[Batch]:
    for buffer in iter_shuffle_buffers(((*noisy, *clean) for noisy, clean in pairs), device):
        for rows in buffer.split_shuffled(batch_size):
            *noisy_tensors, power, cepstra = buffer.gather_rows(rows)
            yield NoisyFeatures(*noisy_tensors), EnhancedFeatures(power, cepstra)


class _EnhancerLoss:
    """The squared error of the spectra, plus that of the MFCCs for a multi-task network."""

    def __init__(
        self,
        enhancer_frontend: EnhancerFrontend,
        options: LossOptions,
        target_normalizer: Normalizer,
        device: torch.device,
    ) -> None:
        rate = enhancer_frontend.frontend.sample_rate
        frequencies_hz = np.fft.rfftfreq(enhancer_frontend.stft.length, 1 / rate)
        bin_weights = np.clip(frequencies_hz / FULL_WEIGHT_HZ, MIN_BIN_WEIGHT, 1)
        target_stds = torch.tensor(target_normalizer.scale, device=device)
        self.log_power_std, self.cepstral_std = target_stds.tensor_split([len(frequencies_hz)])
        self.bin_weights = torch.tensor(bin_weights, dtype=torch.float32, device=device)
        self.mel_weights = torch.tensor(enhancer_frontend.mel_weights, device=device)
        self.compression = options.compression
        self.mfcc_weight = options.mfcc_weight if enhancer_frontend.config.multi_task else 0

    def __call__(
        self, enhanced: EnhancedFeatures[Tensor], clean: EnhancedFeatures[Tensor]
    ) -> Tensor:
        if self.compression:
            loss = (self._compute_errors(enhanced.power, clean.power) * self.bin_weights).mean()
            with torch.autocast(loss.device.type, enabled=False):
                mel_energies = enhanced.power @ self.mel_weights, clean.power @ self.mel_weights
            loss = loss + MEL_LOSS_WEIGHT * self._compute_errors(*mel_energies).mean()
        else:
            ratios = (enhanced.power + POWER_FLOOR) / (clean.power + POWER_FLOOR)
            loss = (ratios.log() / self.log_power_std).square().mean()
        if self.mfcc_weight:
            mfcc_errors = (enhanced.cepstra - clean.cepstra) / self.cepstral_std
            loss = loss + self.mfcc_weight * mfcc_errors.square().mean()
        return loss

    def _compute_errors(self, enhanced_power: Tensor, clean_power: Tensor) -> Tensor:
        """Return the squared differences of the compressed powers."""
        enhanced, clean = (
            ((power + POWER_FLOOR).log() * self.compression).exp()
            for power in (enhanced_power, clean_power)
        )
        return (enhanced - clean).square() * REFERENCE_POWER ** (-2 * self.compression)
