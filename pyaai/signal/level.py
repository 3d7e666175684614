"""Level normalization that is independent of a recording's gain, length and amount of silence.

The local level is the mean power of the surrounding blocks, each weighted by its own power, so
that pauses do not contribute. It is measured during speech and interpolated elsewhere.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pyaai.signal.framing import view_frames
from pyaai.utils.arrays import Mask, Matrix, Vector

SPEECH_RMS = 0.05
BLOCK_SECONDS = 0.02
# The level is averaged over 2 s on each side.
RADIUS_BLOCKS = 100
LEVEL_WINDOW = np.hanning(2 * RADIUS_BLOCKS + 1)
# A median filter of this radius, in blocks, removes clicks.
MEDIAN_RADIUS = 3
# Power ratios that a block of speech must reach: to the recording's overall level, to the
# background, and to the local level.
MIN_OVERALL_RATIO = 1e-3
MIN_BACKGROUND_RATIO = 10.0
MIN_LOCAL_RATIO = 0.1
MIN_POWER = np.finfo(np.float64).tiny
BATCH_BLOCKS = 1000


class Samples(Protocol):
    """Mono samples that can be read by slicing: an array, or a file."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Vector: ...


@dataclass(frozen=True)
class Gain:
    """A recording's DC `offset`, and the (blocks,) gain `factors` of blocks of `block` samples."""

    offset: float
    block: int
    factors: Vector

    def apply(self, samples: Vector, start: int = 0) -> Vector:
        """Normalize `samples`, the part of the recording that begins at sample `start`."""
        scaled = np.subtract(samples, self.offset, dtype=np.float32)
        ramp = np.arange(self.block, dtype=np.float32) / self.block
        batch_size = BATCH_BLOCKS * self.block
        for batch_start in range(0, len(scaled), batch_size):
            batch = scaled[batch_start : batch_start + batch_size]
            # The gain is interpolated linearly between the centres of the blocks.
            first_block, phase = divmod(start + batch_start - self.block // 2, self.block)
            blocks = np.arange(first_block, first_block + len(batch) // self.block + 3)
            knots = self.factors.take(blocks, mode="clip").astype(np.float32)[:, None]
            gains = (knots[1:] - knots[:-1]) * ramp
            gains += knots[:-1]
            batch *= gains.ravel()[phase : phase + len(batch)]
        return scaled


def normalize_level(samples: Vector, rate: int) -> Vector:
    """Remove the DC offset of `samples` at `rate` Hz, and scale speech to an RMS of SPEECH_RMS."""
    return measure_gain(samples, rate).apply(samples)


def measure_gain(samples: Samples, rate: int) -> Gain:
    """Return the slowly varying gain that `normalize_level` applies to `samples` at `rate` Hz."""
    block_size = min(round(BLOCK_SECONDS * rate), len(samples))
    if not block_size:
        return Gain(0.0, 1, np.ones(1))
    means, variances = _compute_block_moments(samples, block_size)
    offset = float(means.sum() / len(means))
    power = np.sort(_view_neighbourhoods(variances, MEDIAN_RADIUS))[:, MEDIAN_RADIUS]
    if not power.any():
        return Gain(offset, block_size, np.ones(1))

    level = _sum_locally(power**2) / np.maximum(_sum_locally(power), MIN_POWER)
    (speech,) = _detect_speech(power, level).nonzero()
    log_level = np.interp(np.arange(len(level)), speech, np.log(level[speech]))
    return Gain(offset, block_size, SPEECH_RMS * np.exp(-log_level / 2))


def iter_block_batches(samples: Samples, block_size: int) -> Iterator[Matrix]:
    """Yield the complete blocks of `samples` as (blocks, `block_size`) batches."""
    end, batch_size = len(samples) // block_size * block_size, BATCH_BLOCKS * block_size
    for start in range(0, end, batch_size):
        yield samples[start : min(start + batch_size, end)].reshape(-1, block_size)


def _compute_block_moments(samples: Samples, block_size: int) -> tuple[Vector, Vector]:
    """Return the (blocks,) means and variances of the complete blocks."""
    means, variances = [], []
    for blocks in iter_block_batches(samples, block_size):
        centred = blocks.astype(np.float64)
        means.append(np.vecdot(centred, np.ones(block_size)) / block_size)
        centred -= means[-1][:, None]
        variances.append(np.vecdot(centred, centred) / block_size)
    return np.concatenate(means), np.concatenate(variances)


def _view_neighbourhoods(values: Vector, radius: int) -> Matrix:
    """Return the (values, 2 * radius + 1) neighbours of each value, reflected at the ends."""
    # For a short utterance, this takes a fraction of the time of np.pad.
    last = len(values) - 1
    indices = last - np.abs(np.arange(-radius, last + radius + 1) % max(2 * last, 1) - last)
    return view_frames(values[indices], 2 * radius + 1, 1)


def _sum_locally(values: Vector) -> Vector:
    return np.convolve(values, LEVEL_WINDOW)[RADIUS_BLOCKS:-RADIUS_BLOCKS]


def _detect_speech(power: Vector, level: Vector) -> Mask:
    """Mark the blocks that are above the background and not far below the overall level."""
    is_prominent = power > MIN_LOCAL_RATIO * level
    weights = np.sqrt(power[is_prominent])
    overall = level[is_prominent] @ weights / weights.sum()
    background = _view_neighbourhoods(power, RADIUS_BLOCKS).min(axis=1)
    # In heavy noise no block is far above the background, so the threshold is capped.
    threshold = np.maximum(MIN_BACKGROUND_RATIO * background, MIN_OVERALL_RATIO * overall)
    return is_prominent & (level >= np.minimum(threshold, overall / 2))
