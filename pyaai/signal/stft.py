"""The short-time Fourier transform (STFT), and filtering in the STFT domain."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyaai.errors import InputError
from pyaai.utils.arrays import Indices, Matrix, Vector

MAX_SAMPLES = 2**24
# The number of frames that `Stft.filter` processes at a time. A block fits in the CPU cache.
BLOCK_FRAMES = 128

Spectra: TypeAlias = NDArray[np.complexfloating[Any, Any]]


@dataclass(frozen=True)
class Stft:
    """An STFT with Hann windows of `length` samples, `shift` samples apart.

    One frame is centered on sample `centre`. The first frame is centered before the signal and the
    last one after it, on reflected padding, so that every sample can be reconstructed.
    """

    length: int
    shift: int
    centre: int = 0

    def __post_init__(self) -> None:
        if not 0 < 2 * self.shift <= self.length:
            raise InputError(
                f"the window of {self.length} samples must be at least twice the frame shift of "
                f"{self.shift} samples"
            )

    @property
    def bins(self) -> int:
        """The number of frequency bins."""
        return self.length // 2 + 1

    @property
    def lead(self) -> int:
        """The number of frames before the one at `centre`."""
        return self.centre // self.shift + 1

    def analyse(self, samples: Vector) -> Spectra:
        """Return the (frames, bins) spectra of `samples`. White noise has its variance as power."""
        if len(samples) > MAX_SAMPLES:
            raise InputError(
                f"the audio has {len(samples)} samples, and the limit is {MAX_SAMPLES}; "
                "split long recordings with a segments file"
            )
        head, tail = self._get_padding(samples)
        return self._transform(np.concatenate([head, samples, tail], dtype=np.float32))

    def filter(
        self,
        samples: Vector,
        compute_gains: Callable[[Indices, Spectra], Matrix],
        out: Vector | None = None,
    ) -> Vector:
        """Scale the spectra of `samples`, and return the least-squares inverse transform.

        Args:
            samples: the (samples,) signal, of any length.
            compute_gains: maps the (frames,) indices and the (frames, bins) spectra of a block to
                its amplitude gains. It is called for consecutive blocks.
            out: the array for the result, which may be `samples`. By default it is allocated.
        """
        head, tail = self._get_padding(samples)
        out = np.empty(len(samples), np.float32) if out is None else out
        frame_count = (len(head) + len(samples) + len(tail) - self.length) // self.shift + 1
        # The overlap-added signal and squared window of the current block, `shift` samples per row.
        signal, weights = sums = np.zeros(
            (2, BLOCK_FRAMES + self.length // self.shift, self.shift), np.float32
        )
        for first_frame in range(0, frame_count, BLOCK_FRAMES):
            count = min(BLOCK_FRAMES, frame_count - first_frame)
            start = first_frame * self.shift - len(head)
            stop = start + (count - 1) * self.shift + self.length
            parts = (
                _slice(head, start + len(head), stop + len(head)),
                _slice(samples, start, stop),
                _slice(tail, start - len(samples), stop - len(samples)),
            )
            spectra = self._transform(np.concatenate(parts, dtype=np.float32))
            spectra *= compute_gains(first_frame + np.arange(count), spectra)
            frames = np.fft.irfft(spectra, self.length, norm="ortho") * self._window
            self._overlap_add(signal, frames)
            self._overlap_add(weights, np.broadcast_to(self._window**2, frames.shape))

            # No later frame overlaps these samples, so `out` may overwrite the input there.
            is_last = first_frame + count == frame_count
            finished = _slice(out, start, stop if is_last else start + count * self.shift)
            span = slice(max(-start, 0), max(-start, 0) + len(finished))
            np.divide(signal.ravel()[span], weights.ravel()[span], out=finished)
            sums[:, :-BLOCK_FRAMES] = sums[:, BLOCK_FRAMES:]
            sums[:, -BLOCK_FRAMES:] = 0
        return out

    def _get_padding(self, samples: Vector) -> tuple[Vector, Vector]:
        """Return the reflected samples before and after `samples`."""
        if not len(samples):
            raise InputError("the audio has no samples")
        head_length = self.length // 2 + self.lead * self.shift - self.centre
        tail_length = self.length // 2 + self.shift
        head = np.pad(samples[: head_length + 1], (head_length, 0), "reflect")[:head_length]
        tail = np.pad(samples[-tail_length - 1 :], (0, tail_length), "reflect")[-tail_length:]
        return head, tail

    def _transform(self, padded: Vector) -> Spectra:
        frames = sliding_window_view(padded, self.length)[:: self.shift]
        return np.fft.rfft(frames * self._window, norm="ortho")

    @functools.cached_property
    def _window(self) -> Vector:
        hann = np.hanning(self.length + 1)[:-1]
        return np.divide(hann, np.mean(hann**2) ** 0.5, dtype=np.float32)

    def _overlap_add(self, total: Matrix, frames: Matrix) -> None:
        """Add (frames, length) `frames` to `total`, a signal with `shift` samples per row."""
        for row, start in enumerate(range(0, self.length, self.shift)):
            part = frames[:, start : start + self.shift]
            total[row : row + len(frames), : part.shape[1]] += part


def compute_power(spectra: Spectra) -> Matrix:
    """Return the squared magnitudes of complex `spectra`."""
    return np.square(spectra.real) + np.square(spectra.imag)


def _slice(samples: Vector, start: int, stop: int) -> Vector:
    """Return a view of the samples from `start` to `stop`, with negative indices clipped to 0."""
    return samples[max(start, 0) : max(stop, 0)]
