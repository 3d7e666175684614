"""The causal network, from the waveform to positions and their standard deviations.

Every layer depends on a finite past, which `History` supplies. The output is therefore independent
of how the audio is chunked, and nothing that is over six seconds old affects it.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaai.models.streaming import timing
from pyaai.models.streaming.config import CausalNetworkConfig
from pyaai.models.streaming.timing import FRAMES_PER_STEP, HOP_SAMPLES, SAMPLE_RATE
from pyaai.signal.mel import build_mel_filters

WINDOW_SAMPLES = 2 * HOP_SAMPLES
# From 100 Hz, the first bin to which a DC offset does not leak through a Hann window, to 7600 Hz.
DFT_BINS = range(2, 153)
MEL_COUNT = 56
PREEMPHASIS = 0.97
# Floors of the mel energies. The first is relative to the frame's total, so it ignores the gain.
RELATIVE_FLOOR, ABSOLUTE_FLOOR = 3e-6, 1e-16
MIN_NORMALIZED_LOG_ENERGY = -14.0
FEATURE_SCALE = 1 / 3
# 2.56 s. `compute_moving_average` needs a power of two.
AVERAGE_STEPS = 128
SPEAKER_UNITS = 47
MAX_LOG_STD = 4.0


class History:
    """Supplies each layer with its earlier inputs, from a flat (batch, size) `state`.

    Without a `state` the past is zero, as at the start of a recording.
    """

    def __init__(self, state: Tensor | None = None) -> None:
        self.state = state
        self.size = 0
        self._next_parts: list[Tensor] = []

    def prepend_past(self, values: Tensor, row_count: int) -> Tensor:
        """Extend (batch, rows, columns) `values` by the `row_count` rows that preceded them."""
        start, self.size = self.size, self.size + row_count * values.shape[2]
        if self.state is None:
            return functional.pad(values, (0, 0, row_count, 0))
        past = self.state[:, start : self.size].unflatten(1, (row_count, -1))
        extended = torch.cat([past, values], dim=1)
        self._next_parts.append(extended[:, -row_count:].flatten(1))
        return extended

    def stack_with_past(self, values: Tensor, delay: int) -> Tensor:
        """Return (batch, rows, 2 * columns): the row `delay` rows earlier, then the row itself."""
        return torch.cat([self.prepend_past(values, delay)[:, :-delay], values], dim=2)

    def build_next_state(self) -> Tensor:
        """Return the (batch, size) state for the chunk that follows."""
        return torch.cat(self._next_parts, dim=1)


def compute_moving_average(values: Tensor, weights: Tensor, history: History) -> Tensor:
    """Average (batch, steps, columns) `values` over the last `AVERAGE_STEPS` steps.

    `weights` is (batch, steps, 1) and positive. Sums are built by doubling, because differences of
    a cumulative sum would lose quiet steps that follow loud ones.
    """
    sums = history.prepend_past(torch.cat([values * weights, weights], dim=2), AVERAGE_STEPS - 1)
    for level in range(AVERAGE_STEPS.bit_length() - 1):
        sums = sums[:, 2**level :] + sums[:, : -(2**level)]
    return sums[..., :-1] / sums[..., -1:]


class MelFrontend(nn.Module):
    """Log mel energies, less their amplitude-weighted moving average: independent of the gain."""

    feature_count = (FRAMES_PER_STEP + 1) * MEL_COUNT
    dft: Tensor
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        angles = 2 * np.pi * np.array(DFT_BINS) / WINDOW_SAMPLES
        phases = np.outer(np.arange(WINDOW_SAMPLES), angles)
        window = np.hanning(WINDOW_SAMPLES + 1)[:-1, None]
        dft = window * np.hstack([np.cos(phases), np.sin(phases)])
        frequencies = angles * SAMPLE_RATE / (2 * np.pi)
        filters = build_mel_filters(frequencies, frequencies[0], frequencies[-1], MEL_COUNT)
        filters = filters * np.abs(1 - PREEMPHASIS * np.exp(1j * angles))[:, None] ** 2
        filters += RELATIVE_FLOOR * filters.sum(axis=1, keepdims=True)
        self.register_buffer("dft", torch.tensor(dft, dtype=torch.float32))
        self.register_buffer("filters", torch.tensor(filters, dtype=torch.float32))

    def forward(self, samples: Tensor, history: History) -> Tensor:
        """Convert (batch, steps, STEP_SAMPLES) samples to (batch, steps, `feature_count`)."""
        hops = samples.reshape(len(samples), -1, HOP_SAMPLES)
        parts = history.stack_with_past(hops, 1) @ self.dft
        real, imaginary = (parts * parts).chunk(2, dim=2)
        # The ONNX optimizer would remove the addition of so small a floor as an addition of zero.
        energies = ((real + imaginary) @ self.filters).clamp(min=ABSOLUTE_FLOOR)
        energies = energies.reshape(len(samples), -1, FRAMES_PER_STEP * MEL_COUNT)
        first, second = energies.log().chunk(FRAMES_PER_STEP, dim=2)
        amplitudes = energies.sum(dim=2, keepdim=True).sqrt()
        average = compute_moving_average((first + second) / 2, amplitudes, history)
        # The shape of the average spectrum describes the voice and the channel.
        shape = average - average.mean(dim=2, keepdim=True)
        features = torch.cat([first - average, second - average, shape], dim=2)
        return features.clamp(min=MIN_NORMALIZED_LOG_ENERGY) * FEATURE_SCALE


class ConvolutionBlock(nn.Module):
    """A residual block whose first layer is a causal convolution with two taps."""

    def __init__(self, config: CausalNetworkConfig, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(config.width)
        self.convolution = nn.Linear(2 * config.width, config.hidden_units)
        self.dropout = nn.Dropout(config.dropout)
        self.projection = nn.Linear(config.hidden_units, config.width)

    def forward(self, hidden: Tensor, history: History) -> Tensor:
        taps = history.stack_with_past(self.norm(hidden), self.dilation)
        update: Tensor = self.projection(self.dropout(functional.silu(self.convolution(taps))))
        return hidden + update


class SpeakerBlock(nn.Module):
    """A residual block that adds a gated moving average, so that later blocks adapt to a voice."""

    def __init__(self, config: CausalNetworkConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.summary = nn.Linear(config.width, SPEAKER_UNITS + 1)
        self.projection = nn.Linear(SPEAKER_UNITS, config.width)

    def forward(self, hidden: Tensor, history: History) -> Tensor:
        summary = self.summary(self.norm(hidden)).float()
        weights = summary[..., -1:].sigmoid() + 1e-3
        update: Tensor = self.projection(
            compute_moving_average(summary[..., :-1], weights, history)
        )
        return hidden + update


class SpeakerOutputs(nn.Module):
    """A linear output for each speaker. Output 0 serves unnamed speakers.

    The buffers are (outputs, channels). `offsets` and `scales` convert z-scores to mm, and
    `std_factors` calibrates the standard deviations.
    """

    offsets: Tensor
    scales: Tensor
    std_factors: Tensor

    def __init__(self, feature_count: int, output_count: int, channel_count: int) -> None:
        super().__init__()
        # The last row is the bias. Weight decay pulls each speaker towards the shared weights.
        shape = (feature_count + 1, 2 * channel_count)
        self.shared = nn.Parameter(torch.randn(shape) * 0.3 / math.sqrt(feature_count))
        self.differences = nn.Parameter(torch.zeros(output_count, *shape))
        self.register_buffer("offsets", torch.zeros(output_count, channel_count))
        self.register_buffer("scales", torch.ones(output_count, channel_count))
        self.register_buffer("std_factors", torch.ones(output_count, channel_count))

    def predict_normalized(self, features: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, frames, channels) z-scores and their uncalibrated log deviations.

        `features` is (batch, frames, features), and `indices` (batch,) selects the outputs.
        """
        with torch.autocast(features.device.type, enabled=False):
            weights = self.shared + self.differences.index_select(0, indices)
            means, log_stds = (features @ weights[:, :-1] + weights[:, -1:]).chunk(2, dim=2)
        return means, log_stds.clamp(-MAX_LOG_STD, MAX_LOG_STD)

    def forward(self, features: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, frames, channels) positions and standard deviations, in mm."""
        means, log_stds = self.predict_normalized(features, indices)
        offsets, scales, std_scales = (
            table[:, None].index_select(0, indices)
            for table in (self.offsets, self.scales, self.scales * self.std_factors)
        )
        return means * scales + offsets, log_stds.exp() * std_scales


class CausalNetwork(nn.Module):
    """The front end, the residual blocks and the speakers' outputs."""

    def __init__(self, config: CausalNetworkConfig, output_count: int, channel_count: int) -> None:
        super().__init__()
        self.config = config
        self.frontend = MelFrontend()
        self.embedding = nn.Linear(MelFrontend.feature_count, config.width)
        self.blocks = nn.ModuleList(ConvolutionBlock(config, value) for value in config.dilations)
        self.blocks.insert(math.ceil(len(self.blocks) / 3), SpeakerBlock(config))
        self.norm = nn.LayerNorm(config.width)
        self.bottleneck = nn.Linear(config.width, FRAMES_PER_STEP * config.bottleneck)
        self.outputs = SpeakerOutputs(config.bottleneck, output_count, channel_count)

    def forward(self, samples: Tensor, state: Tensor, speaker: Tensor) -> tuple[Tensor, ...]:
        """Process the next (steps, STEP_SAMPLES) samples of one stream. This is the ONNX graph.

        `state` is (state size,) and starts at zero, and `speaker` (1,) selects an output. Returns
        (2 * steps, channels) positions and standard deviations in mm, and the next state.
        """
        history = History(state[None])
        positions, deviations = self.outputs(self.encode_steps(samples[None], history), speaker)
        return positions.squeeze(0), deviations.squeeze(0), history.build_next_state().squeeze(0)

    def encode_steps(self, samples: Tensor, history: History) -> Tensor:
        """Convert (batch, steps, STEP_SAMPLES) samples to (batch, 2 * steps, bottleneck)."""
        # Only the hidden layers tolerate bfloat16.
        with torch.autocast(samples.device.type, enabled=False):
            features = self.frontend(samples.float(), history)
        hidden = self.embedding(features).float()
        for block in self.blocks:
            hidden = block(hidden, history)
        with torch.autocast(samples.device.type, enabled=False):
            frames: Tensor = self.bottleneck(self.norm(hidden))
        frames = history.prepend_past(frames.reshape(len(samples), -1, self.config.bottleneck), 2)
        # This filter removes the 50 Hz ripple that two frames per step would leave. It is part of
        # training, so the network compensates for its delay.
        return (frames[:, :-2] + frames[:, 2:]) * 0.25 + frames[:, 1:-1] * 0.5

    def encode_waveforms(self, waveforms: Tensor) -> Tensor:
        """Convert (batch, samples) `waveforms` to (batch, frames, bottleneck) at 100 Hz."""
        sample_count = waveforms.shape[1]
        padding = timing.LEADING_SAMPLES, timing.count_trailing_samples(sample_count)
        steps = functional.pad(waveforms, padding).unflatten(1, (-1, timing.STEP_SAMPLES))
        frames = self.encode_steps(steps, History())[:, timing.LEADING_FRAMES :]
        return frames[:, : timing.count_frames(sample_count)]

    @torch.no_grad()
    def measure_state_size(self) -> int:
        """Return the number of values that a stream carries from one chunk to the next."""
        history = History()
        self.encode_steps(self.frontend.dft.new_zeros(1, 1, timing.STEP_SAMPLES), history)
        return history.size


class InversionModule(nn.Module):
    """Inverts padded batches with output `output_index` of `network`, differentiably."""

    def __init__(self, network: CausalNetwork, output_index: int) -> None:
        super().__init__()
        self.network, self.output_index = network, output_index

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Invert (batch, samples) `waveforms` at 16 kHz, of which `lengths` (batch,) are valid.

        Returns (batch, frames, channels) positions in mm at 100 Hz, which are zero in the padding,
        and the (batch,) numbers of valid frames.
        """
        batch_size, sample_count = waveforms.shape
        device = waveforms.device
        if lengths is None:
            lengths = torch.full((batch_size,), sample_count)
        lengths = torch.as_tensor(lengths, device=device)
        is_padding = torch.arange(sample_count, device=device) >= lengths[:, None]
        features = self.network.encode_waveforms(waveforms.masked_fill(is_padding, 0))
        indices = torch.full((batch_size,), self.output_index, device=device)
        positions, _ = self.network.outputs(features, indices)
        frame_counts = timing.count_frames(lengths)
        is_padding = torch.arange(positions.shape[1], device=device) >= frame_counts[:, None]
        return positions.masked_fill(is_padding[..., None], 0), frame_counts
