"""The input features of w2v-BERT 2.0, in torch, so that they run on a GPU and pass gradients."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaai.models.encoder.options import HOP, SAMPLE_RATE
from pyaai.signal.mel import FbankOptions, build_mel_bank

# The floor is 55 dB below normalized speech, so digital silence is not an outlier.
FBANK = FbankOptions(num_mel_bins=80, noise_floor=3.0)
WINDOW_LENGTH, FFT_SIZE = 400, 512
# One encoder frame stacks two filterbank frames.
FBANK_HOP = HOP // 2
# The speech level is the highest median over this many frames, which is longer than a click.
MEDIAN_FRAMES = 15
# Natural logs of power relative to that level: pauses are 40 dB lower, and clicks 9 dB higher.
PAUSE_LEVEL, CLICK_LEVEL = -9.2, 2.0
MIN_VARIANCE = 0.01


class ConformerFrontend(nn.Module):
    """Kaldi-style log mel energies, z-scored as in pretraining, but over speech frames only."""

    dft: Tensor
    mel_weights: Tensor
    mel_floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        bank = build_mel_bank(FBANK, SAMPLE_RATE)
        buffers = {"dft": _build_dft_matrix(), "mel_weights": bank.weights, "mel_floor": bank.floor}
        for name, array in buffers.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32).contiguous())

    def forward(self, samples: Tensor, mask: Tensor | None = None) -> Tensor:
        """Turn (batch, frames * HOP) samples into (batch, frames, 160) features.

        Frame n is centred on sample n * HOP. `mask` is (batch, frames), false on padding.
        """
        with torch.autocast(samples.device.type, enabled=False):
            indices = torch.arange(2 * (samples.shape[1] // HOP), device=samples.device)
            offsets = torch.arange(WINDOW_LENGTH, device=samples.device)
            padded = functional.pad(samples, ((WINDOW_LENGTH + FBANK_HOP) // 2, 0))
            spectra = padded[:, FBANK_HOP * indices[:, None] + offsets] @ self.dft
            real, imaginary = spectra.square().chunk(2, dim=2)
            energies = (real + imaginary) @ self.mel_weights + self.mel_floor
            last_index = indices[-1:][None] if mask is None else 2 * mask.sum(1, keepdim=True) - 1
            is_speech = _find_speech(energies.detach().sum(dim=2).log(), indices, last_index)
            weights = (is_speech / is_speech.sum(dim=1, keepdim=True))[..., None]
            mels = energies.log()
            centred = mels - (weights * mels).sum(dim=1, keepdim=True)
            variance = (weights * centred.square()).sum(dim=1, keepdim=True)
            normalized = centred * (variance + MIN_VARIANCE).rsqrt()
            return normalized.reshape(samples.shape[0], -1, 2 * FBANK.num_mel_bins)


def _find_speech(log_power: Tensor, indices: Tensor, last_index: Tensor) -> Tensor:
    """Return 1 for the (batch, frames) that are not pauses, clicks or padding, and else 0."""
    reach = MEDIAN_FRAMES // 2
    neighbours = (
        indices[:, None] + torch.arange(-reach, reach + 1, device=indices.device)
    ).flatten()
    clamped = neighbours.clamp(min=0)[None].minimum(last_index).expand(log_power.shape[0], -1)
    runs = log_power.gather(1, clamped).reshape(log_power.shape[0], -1, MEDIAN_FRAMES)
    is_valid = indices <= last_index
    medians = runs.topk(reach + 1, dim=2).values[..., -1].masked_fill(~is_valid, -torch.inf)
    level = log_power - medians.amax(dim=1, keepdim=True)
    return (is_valid & (level >= PAUSE_LEVEL) & (level <= CLICK_LEVEL)).float()


def _build_dft_matrix() -> np.ndarray:
    """Fold Kaldi's DC removal, pre-emphasis and Povey window into a [real, imaginary] DFT."""
    frames = np.eye(WINDOW_LENGTH) - 1 / WINDOW_LENGTH
    previous = np.column_stack([frames[:, 0], frames[:, :-1]])
    emphasized = frames - FBANK.preemphasis_coefficient * previous
    spectra = np.fft.rfft(emphasized * np.hanning(WINDOW_LENGTH) ** 0.85 * 2**15, FFT_SIZE)
    return np.hstack([spectra.real, spectra.imag])
