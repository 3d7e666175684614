"""The signal processing around a DNN enhancer: its input features and its output decoding."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from pyaai.models.enhancement.options import EnhancerConfig
from pyaai.signal.frontend import Frontend
from pyaai.signal.mel import MelBank, build_cepstral_transform, build_mel_bank
from pyaai.signal.splice import splice_frames
from pyaai.signal.stft import Stft, compute_power
from pyaai.utils.arrays import Matrix, Vector

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array")

# The power floor, 64 dB below level-normalized speech.
MIN_POWER = 1e-9
# The offsets of the frames whose mel energies are part of the input.
MEL_CONTEXT_OFFSETS = np.array([-14, -9, -6, -4, -1, 1, 4, 6, 9, 14])
# The fraction of each bin's lowest-energy frames from which the noise floor is estimated.
NOISE_FLOOR_FRACTION = 0.2
# Longer audio has one noise floor per block, because the training utterances are no longer.
NOISE_FLOOR_BLOCK_FRAMES = 800
# The lower limit of the input spectra relative to the noise floor, in natural log power.
MIN_RELATIVE_LOG_POWER = -2.5
# The difference in natural log power that corresponds to one unit of `NoisyFeatures.log_snr`.
LOG_SNR_SCALE = 2.5
MAX_ABS_LOGIT = 30


class NoisyFeatures(NamedTuple, Generic[Array]):
    """The features of noisy speech, with one row for each frame of the acoustic front end.

    Attributes:
        inputs: (frames, inputs) network inputs, before normalization.
        power: (frames, bins) power spectra.
        log_snr: (frames, bins) smoothed log power relative to the noise floor, shifted and scaled.
        mel_ratio: (frames, filters) ratio of the acoustic front end's mel energies to those of
            `power`, which has another window length.
    """

    inputs: Array
    power: Array
    log_snr: Array
    mel_ratio: Array


class EnhancedFeatures(NamedTuple, Generic[Array]):
    """The (frames, bins) power spectra and the (frames, cepstra) MFCCs of clean speech."""

    power: Array
    cepstra: Array


@dataclass(frozen=True)
class EnhancerFrontend:
    """Computes spectra with the window of `config`, centered on the frames of `frontend`."""

    frontend: Frontend
    config: EnhancerConfig

    @functools.cached_property
    def stft(self) -> Stft:
        """The short-time Fourier transform of the enhancer's spectra."""
        length = round(self.config.window * self.frontend.sample_rate / 1000)
        return Stft(length, self.frontend.shift, self.frontend.length // 2)

    @functools.cached_property
    def mel_weights(self) -> Matrix:
        """The (bins, filters) pre-emphasis and mel filters of `frontend`, on the bins of `stft`."""
        bank = self._mel_bank
        bank_frequencies = np.fft.rfftfreq(bank.spectra.fft_size)
        frequencies = np.fft.rfftfreq(self.stft.length)
        filters = bank.weights.T * bank.spectra.compute_white_noise_power()
        weights = np.column_stack([np.interp(frequencies, bank_frequencies, f) for f in filters])
        return (weights / np.maximum(weights.sum(axis=0), MIN_POWER)).astype(np.float32)

    @functools.cached_property
    def decoder(self) -> "MaskDecoder":
        """The decoder of the network's outputs, for numpy arrays."""
        mel_floor = self._mel_bank.floor + self._mel_bank.min_energy
        transform = build_cepstral_transform(self.frontend.mfcc_options)
        return MaskDecoder(self.config, self.mel_weights, mel_floor, transform)

    def compute_power(self, samples: Vector, frame_count: int) -> Matrix:
        """Return the (frame_count, bins) power spectra of `samples`."""
        spectra = self.stft.analyse(samples)[self.stft.lead :][:frame_count]
        return compute_power(spectra) + MIN_POWER

    def extract_features(self, samples: Vector) -> NoisyFeatures[Matrix]:
        """Return the features of level-normalized `samples` at the rate of `frontend`."""
        frontend_mel = self.frontend.compute_power_spectra(samples) @ self._mel_bank.weights
        frame_count, filter_count = frontend_mel.shape
        power = self.compute_power(samples, frame_count)
        mel = power @ self.mel_weights + np.finfo(np.float32).tiny
        log_power, log_mel = np.log(power), np.log(mel)

        log_floor = np.empty_like(power)
        # The noise floor's log mel energies, and the mean and the maximum log energy above them.
        block_statistics = np.empty((frame_count, 3, filter_count), np.float32)
        block_count = frame_count // NOISE_FLOOR_BLOCK_FRAMES + 1
        for rows in np.array_split(np.arange(frame_count), block_count):
            log_floor[rows] = block_floor = estimate_noise_floor(power[rows])
            mel_floor = np.log(np.exp(block_floor) @ self.mel_weights + MIN_POWER)
            excess = log_mel[rows] - mel_floor
            block_statistics[rows] = mel_floor, excess.mean(axis=0), excess.max(axis=0)
        log_snr = (np.log(smooth_in_time(power)) - log_floor - 1) / LOG_SNR_SCALE

        if self.config.noise_aware:
            relative = np.maximum(log_power - log_floor, MIN_RELATIVE_LOG_POWER)
            context_rows = np.arange(frame_count)[:, None] + MEL_CONTEXT_OFFSETS
            mel_context = (log_mel - block_statistics[:, 0]).take(context_rows, 0, mode="clip")
            groups = splice_frames(relative, self.config.context), mel_context, block_statistics
            inputs = np.hstack([group.reshape(frame_count, -1) for group in groups])
        else:
            inputs = splice_frames(log_power, self.config.context)
        return NoisyFeatures(inputs, power, log_snr, frontend_mel / mel)

    @property
    def _mel_bank(self) -> MelBank:
        return build_mel_bank(self.frontend.mfcc_options, self.frontend.sample_rate)


@dataclass(frozen=True)
class MaskDecoder:
    """Converts the network's outputs to spectra and MFCCs, in numpy or (for training) in torch.

    With `output="direct"`, the output columns are the bins' log powers. With `output="mask"`, they
    are the intercepts and then the slopes of the mask's logits as a function of `log_snr`. A
    multi-task network also has an additive correction for each MFCC.
    """

    config: EnhancerConfig
    mel_weights: Any
    mel_floor: Any
    cepstral_transform: Any

    def to_device(self, device: "torch.device") -> "MaskDecoder":
        """Return an equivalent decoder for torch tensors on `device`."""
        import torch

        arrays = self.mel_weights, self.mel_floor, self.cepstral_transform
        return MaskDecoder(self.config, *(torch.tensor(array, device=device) for array in arrays))

    def decode(self, outputs: Any, noisy: NoisyFeatures[Any]) -> EnhancedFeatures[Any]:
        """Return the enhanced features for the (frames, columns) network `outputs` of `noisy`."""
        bin_count = len(self.mel_weights)
        if self.config.output == "direct":
            power = _exp(outputs[:, :bin_count])
        else:
            logits = outputs[:, :bin_count] + outputs[:, bin_count : 2 * bin_count] * noisy.log_snr
            mask = 1 / (1 + _exp(-logits.clip(-MAX_ABS_LOGIT, MAX_ABS_LOGIT)))
            power = noisy.power * mask * mask
        mel = noisy.mel_ratio * (power @ self.mel_weights)
        cepstra = _log(mel + self.mel_floor) @ self.cepstral_transform
        if self.config.multi_task:
            cepstra = cepstra + outputs[:, -cepstra.shape[1] :]
        return EnhancedFeatures(power, cepstra)


def estimate_noise_floor(power: Matrix) -> Vector:
    """Return the (bins,) mean log power of each bin's quietest frames in (frames, bins) `power`.

    The power is first averaged over three adjacent bins.
    """
    padded = np.pad(power.T, ((1, 1), (0, 0)), "edge")
    smoothed = np.ascontiguousarray(padded[:-2] + padded[1:-1] + padded[2:]) / 3
    quietest = np.sort(smoothed, axis=1)[:, : 1 + int(NOISE_FLOOR_FRACTION * len(power))]
    return np.log(quietest).mean(axis=1)


def smooth_in_time(values: Matrix) -> Matrix:
    """Filter (frames, bins) `values` twice with the kernel [1, 2, 1] / 4, repeating the edges."""
    for _ in range(2):
        total = 2 * values
        total[1:] += values[:-1]
        total[:-1] += values[1:]
        total[0] += values[0]
        total[-1] += values[-1]
        values = total / 4
    return values


def _exp(values: Any) -> Any:
    return np.exp(values) if isinstance(values, np.ndarray) else values.exp()


def _log(values: Any) -> Any:
    return np.log(values) if isinstance(values, np.ndarray) else values.log()
