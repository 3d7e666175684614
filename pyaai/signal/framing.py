"""The positions of acoustic frames in a recording."""

from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.options import option

MIN_RATE, MAX_RATE = 1000, 768_000
MAX_FRAME_MS = 1000


@dataclass(frozen=True)
class Framing:
    """Kaldi's frames: the first starts at the first sample, and the last is complete."""

    sample_rate: int = option(16000, "rate of the audio that is framed, in Hz")
    frame_length: float = option(25.0, "length of a frame, in ms")
    frame_shift: float = option(10.0, "time between frames, in ms")

    def __post_init__(self) -> None:
        check_rate(self.sample_rate)
        for name, value in (("length", self.frame_length), ("shift", self.frame_shift)):
            if not 1 <= value <= MAX_FRAME_MS:
                raise InputError(f"--frame-{name} must be 1 to {MAX_FRAME_MS} ms, not {value}")

    @property
    def length(self) -> int:
        """The number of samples in a frame."""
        return int(self.sample_rate * self.frame_length / 1000)

    @property
    def shift(self) -> int:
        """The number of samples between the starts of consecutive frames."""
        return int(self.sample_rate * self.frame_shift / 1000)

    def get_frame_times(self, frame_count: int) -> Vector:
        """Return the (frames,) centres of the first `frame_count` frames, in s."""
        return (np.arange(frame_count) * self.shift + self.length / 2) / self.sample_rate


def view_frames(values: Vector, length: int, shift: int) -> Matrix:
    """Return a (frames, `length`) view of the contiguous `values`, with frames `shift` apart.

    This has a tenth of the call overhead of `sliding_window_view`.
    """
    shape = 1 + (len(values) - length) // shift, length
    return np.ndarray(shape, values.dtype, values, 0, (shift * values.itemsize, values.itemsize))


def check_rate(rate: float) -> None:
    """Raise InputError unless `rate`, in Hz, is a supported sample rate."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"the sample rate must be {MIN_RATE} to {MAX_RATE} Hz, not {rate}")
