"""Resampling with a delay of 2 ms, for causal models.

soxr works in blocks of tens of milliseconds, which would use up the latency of a stream. Files go
through this resampler too, so that they give the same tracks as streams.
"""

import functools
import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyaai.signal.framing import check_rate
from pyaai.utils.arrays import Matrix, Vector

# A Kaiser window of 4 ms gives 70 dB of attenuation, and a transition band of 1.1 kHz.
HALF_WIDTH_S = 0.002
KAISER_BETA = 7.0
# Upsampling cuts off this far below the source's Nyquist frequency, to attenuate its image.
IMAGE_MARGIN_HZ = 300
# Unusual ratios of rates round the output times to this many positions between source samples.
MAX_PHASE_COUNT = 1024
GATHERED_ROW_COUNT = 512
MIN_OUTPUTS_PER_PHASE = 32


class StreamResampler:
    """A polyphase windowed-sinc resampler from `source_rate` to `rate`, both in Hz.

    Output sample n is at n / `rate` seconds, and does not depend on how the input is chunked.
    """

    def __init__(self, source_rate: int, rate: int) -> None:
        check_rate(source_rate)
        divisor = math.gcd(source_rate, rate)
        self._up, self._down = rate // divisor, source_rate // divisor
        self._filters = _design_filters(source_rate, rate, min(self._up, MAX_PHASE_COUNT))
        self._half_width = self._filters.shape[1] // 2
        # The buffer starts at the first source sample that the next output needs.
        self._buffer: Vector = np.zeros(self._half_width - 1, np.float32)
        self._input_count = self._output_count = 0

    def push(self, samples: Vector) -> Vector:
        """Append (samples,) float32 audio, and return the output samples that it completes."""
        if self._up == self._down:
            return samples
        self._input_count += len(samples)
        # The outputs before this source position have all of their inputs.
        position = self._input_count - self._half_width
        return self._resample(samples, -(-position * self._up // self._down))

    def finish(self) -> Vector:
        """Return the remaining output samples, as if silence followed the audio."""
        end = (2 * self._input_count * self._up + self._down) // (2 * self._down)
        return self._resample(np.zeros(self._half_width, np.float32), end)

    def _resample(self, samples: Vector, end: int) -> Vector:
        """Append `samples` to the buffer, and return the outputs before index `end`."""
        self._buffer = np.concatenate([self._buffer, samples])
        output = np.empty(max(end - self._output_count, 0), np.float32)
        if not len(output):
            return output
        windows = sliding_window_view(self._buffer, self._filters.shape[1])
        remainder = self._output_count * self._down % self._up
        # Both branches compute the same sums. Outputs `_up` apart share a filter, and need no copy.
        if len(output) >= MIN_OUTPUTS_PER_PHASE * self._up:
            for index in range(self._up):
                start, fraction = divmod(remainder + index * self._down, self._up)
                rows = windows[start :: self._down][: len(output[index :: self._up])]
                taps = self._filters[fraction * len(self._filters) // self._up]
                output[index :: self._up] = np.vecdot(rows, taps)
        else:
            for first in range(0, len(output), GATHERED_ROW_COUNT):
                indices = np.arange(first, min(first + GATHERED_ROW_COUNT, len(output)))
                starts, fractions = np.divmod(remainder + indices * self._down, self._up)
                taps = self._filters[fractions * len(self._filters) // self._up]
                output[indices] = np.vecdot(windows[starts], taps)
        self._buffer = self._buffer[(remainder + len(output) * self._down) // self._up :].copy()
        self._output_count = end
        return output


def resample_blocks_causally(
    blocks: Iterable[Vector], source_rate: int, rate: int
) -> Iterator[Vector]:
    """Resample consecutive float32 `blocks` from `source_rate` to `rate` Hz, as a stream does."""
    resampler = StreamResampler(source_rate, rate)
    yield from map(resampler.push, blocks)
    yield resampler.finish()


@functools.lru_cache(maxsize=8)
def _design_filters(source_rate: int, rate: int, phase_count: int) -> Matrix:
    """Return (phase_count, taps) low-pass filters. Row p is delayed by p / phase_count samples."""
    half_width = math.floor(HALF_WIDTH_S * source_rate)
    cutoff_hz = min(rate / 2, source_rate / 2 - IMAGE_MARGIN_HZ)
    phases = np.arange(phase_count)[:, None] / phase_count
    offsets = np.arange(1 - half_width, half_width + 1) - phases
    window = np.i0(KAISER_BETA * np.sqrt(1 - (offsets / half_width) ** 2))
    filters = np.sinc(2 * cutoff_hz / source_rate * offsets) * window
    return np.divide(filters, filters.sum(axis=1, keepdims=True)).astype(np.float32)
