"""The types and range checks that all audio decoders share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix, Vector

INT16_SCALE = 32768
BLOCK_SAMPLES = 2**18
MAX_OVERSHOOT_S = 0.5

Recording: TypeAlias = str | Path | bytes
"""The path of an audio file, or its content."""


@dataclass(frozen=True)
class Audio:
    """Mono audio: (samples,) float32 `samples` with a full scale of 1, and their `rate` in Hz."""

    samples: Vector
    rate: int

    @property
    def duration(self) -> float:
        """The duration in s."""
        return len(self.samples) / self.rate


class Decoder(Protocol):
    """An open audio file."""

    rate: int

    def iter_blocks(self) -> Iterator[Matrix]:
        """Yield the whole file as (samples, channels) float32 blocks."""

    def count_samples(self) -> int:
        """Return the number of samples per channel, verifying that the last one exists."""

    def close(self) -> None:
        """Release the decoding library's handle."""


class SeekableDecoder(ABC):
    """An open audio file of known length, in which any range of samples can be read directly."""

    rate: int
    channel_count: int
    sample_count: int
    is_floating_point = False

    @abstractmethod
    def close(self) -> None:
        """Release any handle of a decoding library."""

    @abstractmethod
    def _decode(self, start: int, stop: int) -> NDArray[np.int16 | np.float32]:
        """Return as many of the (samples, channels) from `start` to `stop` as exist."""

    def read_block(self, start: int, stop: int) -> Matrix:
        """Return samples `start` to `stop` (exclusive) as (samples, channels) float32."""
        if len(block := self._decode(start, stop)) < stop - start:
            raise InputError(
                f"the audio is truncated: {start + len(block)} of {self.sample_count} samples "
                "are present"
            )
        samples = block.astype(np.float32, copy=False)
        if block.dtype == np.int16:
            samples *= 1 / INT16_SCALE
        return samples

    def iter_blocks(self) -> Iterator[Matrix]:
        """Yield the whole file as (samples, channels) float32 blocks."""
        for start in range(0, self.sample_count, BLOCK_SAMPLES):
            yield self.read_block(start, min(start + BLOCK_SAMPLES, self.sample_count))

    def count_samples(self) -> int:
        """Return the number of samples per channel, verifying that the last one exists."""
        self.read_block(self.sample_count - 1, self.sample_count)
        return self.sample_count


def get_sample_range(span: tuple[float, float], sample_count: int, rate: int) -> tuple[int, int]:
    """Convert `span`, (start, end) in s, to a half-open range of `sample_count` samples at `rate`.

    A negative end means the end of the audio. An end up to MAX_OVERSHOOT_S late is clipped.
    """
    start_s, end_s = span
    duration = sample_count / rate
    if end_s > duration + MAX_OVERSHOOT_S or start_s >= duration:
        raise InputError(
            f"the audio lasts {duration:.3f} s, so it has no segment {start_s:g} to {end_s:g} s"
        )
    start = round(start_s * rate)
    stop = sample_count if end_s < 0 else min(sample_count, round(end_s * rate))
    if stop <= start:
        raise InputError(f"the audio has no samples from {start_s:g} to {end_s:g} s")
    return start, stop


def check_finite(samples: Vector) -> None:
    """Raise InputError if `samples` contains NaN or infinity."""
    if not np.isfinite(samples).all():
        raise InputError("the audio has NaN or infinite samples")
