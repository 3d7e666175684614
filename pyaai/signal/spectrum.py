"""Power spectra of pre-emphasized, windowed frames, computed in batches that fit the CPU cache."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio.base import INT16_SCALE
from pyaai.signal.framing import Framing, view_frames
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.options import option

PSF = "python_speech_features"
PSF_MIN_FFT_SIZE = 512
MAX_BATCH_SAMPLES = 2**18
# With a buffer shorter than a frame, NumPy's ufuncs work on overlapping frames without copying.
UFUNC_BUFFER_SIZE = 128

WINDOWS: dict[str, Callable[[int], Vector]] = {
    "povey": lambda length: np.hanning(length) ** 0.85,
    "hamming": np.hamming,
    "hanning": np.hanning,
    "blackman": np.blackman,
    "rectangular": np.ones,
}


@dataclass(frozen=True)
class SpectrumOptions:
    """Options for framing, pre-emphasis and windowing."""

    preset: str = option("kaldi", "whose conventions and defaults to follow", ("kaldi", PSF))
    frame_length: float = option(25.0, "length of a frame, in ms")
    frame_shift: float = option(10.0, "time between frames, in ms")
    snip_edges: bool = option(True, "keep frames inside the audio; false reflects it at the ends")
    preemphasis_coefficient: float = option(0.97, "fraction of the previous sample to subtract")
    window_type: str = option("povey", "window function", tuple(WINDOWS))


@dataclass(frozen=True)
class SpectrumAnalyser:
    """Kaldi's analysis, which removes the mean of each frame and pre-emphasizes it separately.

    `length`, `shift` and `fft_size` are in samples.
    """

    options: SpectrumOptions
    length: int
    shift: int
    fft_size: int

    def count_frames(self, sample_count: int) -> int:
        """Return the number of frames in `sample_count` samples; raise InputError if it is 0."""
        required = self.length if self.options.snip_edges else (self.shift + 1) // 2
        if sample_count < required:
            raise InputError(
                f"the audio has {sample_count} samples, but one frame needs {required}"
            )
        return 1 + (sample_count - required) // self.shift

    def iter_batches(self, samples: Vector) -> Iterator[tuple[Matrix, Vector]]:
        """Yield the (frames, fft_size / 2 + 1) power and (frames,) energy of batches of frames.

        `samples` has a full scale of 1. The results are in squared 16-bit steps, as in Kaldi.
        """
        frame_count = self.count_frames(len(samples))
        samples = self._pad(np.ascontiguousarray(samples, dtype=np.float32), frame_count)
        batch_count = math.ceil(frame_count * self.fft_size / MAX_BATCH_SAMPLES)
        batch_size = math.ceil(frame_count / batch_count)
        buffer = np.zeros((batch_size, self.fft_size), np.float32)
        for start in range(0, frame_count, batch_size):
            frames = buffer[: frame_count - start]
            size = (len(frames) - 1) * self.shift + self.length
            yield self._analyse(samples[start * self.shift :][:size], frames)

    def compute_white_noise_power(self) -> Vector:
        """Return the (frequencies,) mean power of white noise with an RMS of one 16-bit step."""
        emphasis = np.fft.rfft([1, -self.options.preemphasis_coefficient], self.fft_size)
        return np.abs(emphasis) ** 2 * np.sum((self._window / self.fft_size / INT16_SCALE) ** 2)

    @functools.cached_property
    def _window(self) -> Vector:
        """The window, scaled to 16-bit steps and to cancel the FFT's division by its size."""
        window = WINDOWS[self.options.window_type](self.length)
        return (window * INT16_SCALE * self.fft_size).astype(np.float32)

    @functools.cached_property
    def _ones(self) -> Vector:
        return np.ones(self.length)

    def _pad(self, samples: Vector, frame_count: int) -> Vector:
        """Return samples that start with the first frame and contain every frame."""
        if self.options.snip_edges:
            return samples
        start = self.length + self.shift // 2 - self.length // 2
        return np.pad(samples, self.length, "symmetric")[start:]

    def _analyse(self, samples: Vector, buffer: Matrix) -> tuple[Matrix, Vector]:
        """Return the power and energy of each frame of `samples`. `buffer` is zero-padded."""
        # In float64, subtracting the mean's energy is accurate even with a large DC offset.
        precise = view_frames(samples.astype(np.float64), self.length, self.shift)
        means = np.vecdot(precise, self._ones) / self.length
        energy = (np.vecdot(precise, precise) - self.length * means**2) * INT16_SCALE**2

        # Frames overlap, so the signal is pre-emphasized once, and each frame is then corrected
        # for its mean and its first sample. In this form, a constant frame becomes exactly zero.
        dc_gain = np.float32(1 - self.options.preemphasis_coefficient)
        scaled = dc_gain * samples
        emphasized = np.empty_like(samples)
        emphasized[0] = 0
        np.subtract(samples[1:], samples[:-1], out=emphasized[1:])
        emphasized[1:] += scaled[:-1]
        offsets = dc_gain * means.astype(np.float32)
        frames = buffer[:, : self.length]
        with np.errstate():
            np.setbufsize(UFUNC_BUFFER_SIZE)
            np.subtract(view_frames(emphasized, self.length, self.shift), offsets[:, None], frames)
            frames[:, 0] = scaled[:: self.shift][: len(frames)] - offsets
            frames *= self._window
        return _compute_power(buffer), energy.astype(np.float32)


class PsfAnalyser(SpectrumAnalyser):
    """python_speech_features' analysis: pre-emphasis first, and a zero-padded last frame."""

    def count_frames(self, sample_count: int) -> int:
        """Return the number of frames in `sample_count` samples, which is at least 1."""
        return 1 + max(math.ceil((sample_count - self.length) / self.shift), 0)

    @functools.cached_property
    def _window(self) -> Vector:
        return super()._window / self.fft_size**0.5

    def _pad(self, samples: Vector, frame_count: int) -> Vector:
        padded = np.pad(samples, (0, (frame_count - 1) * self.shift + self.length - len(samples)))
        padded[1 : len(samples)] -= self.options.preemphasis_coefficient * samples[:-1]
        return padded

    def _analyse(self, samples: Vector, buffer: Matrix) -> tuple[Matrix, Vector]:
        frames = view_frames(samples, self.length, self.shift)
        np.multiply(frames, self._window, out=buffer[:, : self.length])
        power = _compute_power(buffer)
        return power, power.sum(axis=1)


def _compute_power(frames: Matrix) -> Matrix:
    # NumPy keeps single precision, and vectorizes over frames, only with this normalization.
    parts = np.fft.rfft(frames, norm="forward").view(np.float32).reshape(-1)
    np.square(parts, out=parts)
    return (parts[::2] + parts[1::2]).reshape(len(frames), -1)


def create_analyser(options: SpectrumOptions, rate: int) -> SpectrumAnalyser:
    """Return the analyser that `options` describes, for audio at `rate` Hz."""
    framing = Framing(rate, options.frame_length, options.frame_shift)
    if not 0 <= (coefficient := options.preemphasis_coefficient) <= 1:
        raise InputError(f"--preemphasis-coefficient must be 0 to 1, not {coefficient}")
    if options.preset != PSF:
        fft_size = 2 ** (framing.length - 1).bit_length()
        return SpectrumAnalyser(options, framing.length, framing.shift, fft_size)
    if not options.snip_edges:
        raise InputError(f"--snip-edges=false conflicts with --preset={PSF}")
    length, shift = (
        int(ms / 1000 * rate + 0.5) for ms in (options.frame_length, options.frame_shift)
    )
    fft_size = max(2 ** (length - 1).bit_length(), PSF_MIN_FFT_SIZE)
    return PsfAnalyser(options, length, shift, fft_size)
