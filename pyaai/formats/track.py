"""Tracks: named channels over time, the content of EMA files and the result of inversion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix, Vector

DEVIATION_SUFFIX = "_sd"


@dataclass(frozen=True)
class Track:
    """(frames,) `times` in s, relative to the audio, and (frames, `channels`) `values` in mm.

    Missing samples are NaN. `deviations`, if present, are standard deviations of the values.
    """

    times: Vector
    values: Matrix
    channels: tuple[str, ...]
    deviations: Matrix | None = None

    def __getitem__(self, channel: str) -> Vector:
        """Return the (frames,) values of `channel`."""
        return self.select([channel]).values[:, 0]

    def select(self, channels: Sequence[str]) -> "Track":
        """Return a track with only `channels`, in that order."""
        if missing := [name for name in channels if name not in self.channels]:
            raise InputError(
                f"the track has no channel {', '.join(missing)}, only {', '.join(self.channels)}"
            )
        columns = [self.channels.index(name) for name in channels]
        deviations = None if self.deviations is None else self.deviations[:, columns]
        return Track(self.times, self.values[:, columns], tuple(channels), deviations)

    @property
    def column_names(self) -> list[str]:
        """The names of the columns of `to_matrix`."""
        with_deviations = () if self.deviations is None else self.channels
        return ["time_s", *self.channels, *(name + DEVIATION_SUFFIX for name in with_deviations)]

    def to_matrix(self) -> Matrix:
        """Return (frames, columns): the time, then the channels, then any deviations."""
        deviations = [] if self.deviations is None else [self.deviations]
        return np.column_stack([self.times, self.values, *deviations])

    @classmethod
    def from_matrix(cls, matrix: Matrix, channels: Sequence[str]) -> "Track":
        """Build a track with `channels` from a `matrix` in the layout of `to_matrix`."""
        end = 1 + len(channels)
        if matrix.shape[1] not in (end, end + len(channels)):
            raise InputError(
                f"the matrix has {matrix.shape[1]} columns, "
                f"but time and {len(channels)} channels make {end}"
            )
        deviations = matrix[:, end:] if matrix.shape[1] > end else None
        return cls(matrix[:, 0].astype(np.float64), matrix[:, 1:end], tuple(channels), deviations)
