"""An encoder model as a torch module, for use as features or as a loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaai.errors import InputError
from pyaai.models.encoder.extractor import FeatureExtractor
from pyaai.models.encoder.options import HOP, SAMPLE_RATE
from pyaai.models.encoder.system import TRACK_RATE, SpeakerHead
from pyaai.models.encoder.torch_runner import build_network
from pyaai.models.encoder.windows import cross_fade, make_ramp, plan_windows
from pyaai.signal.level import measure_gain


class EncoderModule(nn.Module):
    """Inverts padded batches of waveforms at 16 kHz, with frozen weights and in evaluation mode.

    The level normalization and the window boundaries are computed as in `aai-invert`, and are
    constants as far as gradients are concerned.
    """

    weights: Tensor
    bias: Tensor
    ramp: Tensor

    def __init__(self, extractor: FeatureExtractor, head: SpeakerHead) -> None:
        super().__init__()
        self.network = build_network(extractor)
        buffers = {
            "weights": head.mean.weights * head.normalizer.scale,
            "bias": head.normalizer.denormalize(head.mean.bias),
            "ramp": make_ramp(),
        }
        for name, array in buffers.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    def train(self, mode: bool = True) -> "EncoderModule":
        """Keep dropout off, even inside a parent module that is being trained."""
        return super().train(False)

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Invert (batch, samples) `waveforms`, of which (batch,) `lengths` samples are valid.

        Returns (batch, frames, channels) positions in mm, with frame n at n / 100 s and zeros as
        padding, and the (batch,) numbers of valid frames.
        """
        if waveforms.ndim != 2:
            raise InputError(f"waveforms must be (batch, samples), not {tuple(waveforms.shape)}")
        batch_size, max_length = waveforms.shape
        counts = [max_length] * batch_size if lengths is None else list(map(int, lengths))
        if len(counts) != batch_size or not all(0 < count <= max_length for count in counts):
            raise InputError(f"lengths must be {batch_size} values from 1 to {max_length}")
        rows = [_split(row[:count].float()) for row, count in zip(waveforms, counts, strict=True)]
        features = iter(self.network.forward_windows([window for row in rows for window in row]))
        tracks = []
        for row, count in zip(rows, counts, strict=True):
            windows = [next(features) @ self.weights + self.bias for _ in row]
            positions = torch.cat(cross_fade(windows, self.ramp))
            midpoints = (positions + torch.cat([positions[1:], positions[-1:]])) / 2
            upsampled = torch.stack([positions, midpoints], dim=1).flatten(0, 1)
            tracks.append(upsampled[: count * TRACK_RATE // SAMPLE_RATE + 1])
        frame_counts = torch.tensor(list(map(len, tracks)), device=waveforms.device)
        return nn.utils.rnn.pad_sequence(tracks, batch_first=True), frame_counts


def _split(samples: Tensor) -> list[Tensor]:
    """Normalize the level of (samples,) audio, and return its windows."""
    gain = measure_gain(samples.detach().cpu().numpy(), SAMPLE_RATE)
    factors = gain.apply(np.full(len(samples), gain.offset + 1))
    normalized = (samples - gain.offset) * torch.from_numpy(factors).to(samples.device)
    padded = functional.pad(normalized, (0, HOP - len(samples) % HOP))
    return [padded[span] for span in plan_windows(padded.detach().cpu().numpy())]
