"""Affine normalization of a model's inputs and targets. Importing this does not import torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.signal.cmvn import normalize_features
from pyaai.utils.arrays import Matrix, Vector

if TYPE_CHECKING:
    import torch

# A sigmoid reaches 0 and 1 only in the limit, so its targets are kept this far from both.
SIGMOID_MARGIN = 0.1

Array = TypeVar("Array", Matrix, "torch.Tensor")


@dataclass(frozen=True)
class Normalizer:
    """The map `(values - offset) / scale`. Both fields are (columns,), in the values' units."""

    offset: Vector
    scale: Vector

    def normalize(self, values: Array) -> Array:
        """Normalize (..., columns) `values`. A numpy result is float32."""
        normalized: Any = (values - self.offset) / self.scale
        if isinstance(normalized, np.ndarray):
            normalized = normalized.astype(np.float32, copy=False)
        return normalized

    def denormalize(self, values: Array) -> Array:
        """Convert normalized (..., columns) `values` back to their original units."""
        denormalized: Any = values * self.scale + self.offset
        return denormalized

    def to_device(self, device: "torch.device") -> "Normalizer":
        """Return an equivalent normalizer for torch tensors on `device`."""
        import torch

        tensors: list[Any] = [torch.tensor(a, device=device) for a in (self.offset, self.scale)]
        return Normalizer(*tensors)


@dataclass
class ColumnStatistics:
    """Running (columns,) statistics of a sequence of matrices, ignoring NaN values."""

    count: Vector
    total: Vector
    sum_of_squares: Vector
    minimum: Vector
    maximum: Vector

    @classmethod
    def zeros(cls, column_count: int) -> "ColumnStatistics":
        """Return empty statistics for `column_count` columns."""
        count, total, sum_of_squares = np.zeros((3, column_count))
        infinity = np.full(column_count, np.inf)
        return cls(count, total, sum_of_squares, infinity, -infinity)

    def add(self, values: Matrix) -> None:
        """Accumulate (frames, columns) `values`."""
        self.count += (~np.isnan(values)).sum(axis=0)
        self.total += np.nansum(values, axis=0, dtype=np.float64)
        self.sum_of_squares += np.nansum(np.square(values, dtype=np.float64), axis=0)
        self.minimum = np.fmin(self.minimum, np.fmin.reduce(values, axis=0, initial=np.inf))
        self.maximum = np.fmax(self.maximum, np.fmax.reduce(values, axis=0, initial=-np.inf))

    def fit_standard_normalizer(self, allow_missing: bool = False) -> Normalizer:
        """Return the normalizer to zero mean and unit variance. Constant columns get scale 1.

        A column without any value is an error, unless `allow_missing` is true: then its offset
        and its scale are NaN.
        """
        if not allow_missing:
            self._check_no_empty_column()
        count = np.where(self.count > 0, self.count, np.nan)
        mean = self.total / count
        return self._build_normalizer(mean, np.sqrt(np.abs(self.sum_of_squares / count - mean**2)))

    def fit_sigmoid_normalizer(self) -> Normalizer:
        """Return the normalizer of each column's range to [SIGMOID_MARGIN, 1 - SIGMOID_MARGIN]."""
        self._check_no_empty_column()
        scale = (self.maximum - self.minimum) / (1 - 2 * SIGMOID_MARGIN)
        return self._build_normalizer(self.minimum - SIGMOID_MARGIN * scale, scale)

    def _build_normalizer(self, offset: Vector, scale: Vector) -> Normalizer:
        scale = np.where(self.maximum == self.minimum, 1, scale)
        return Normalizer(offset.astype(np.float32), scale.astype(np.float32))

    def _check_no_empty_column(self) -> None:
        if not self.count.all():
            column_number = int(np.argmin(self.count)) + 1
            raise InputError(
                f"column {column_number} is NaN in every frame; remove that channel from the data"
            )


def fit_speaker_normalizers(
    utterances: Iterable[tuple[str, Matrix]],
    *,
    allow_missing: bool = False,
    within_utterance: bool = False,
) -> dict[str, Normalizer]:
    """Return each speaker's mean and standard deviation, sorted by speaker.

    Args:
        utterances: (speaker, values) pairs. The values are (frames, channels), NaN where missing.
        allow_missing: give a channel that a speaker lacks a NaN offset and scale, not an error.
        within_utterance: measure the standard deviation around each utterance's own mean. The
            result then restores targets that were z-scored per utterance, and a constant channel
            has scale 0.
    """
    statistics: dict[str, list[ColumnStatistics]] = {}
    for speaker, values in utterances:
        if speaker not in statistics:
            statistics[speaker] = [ColumnStatistics.zeros(values.shape[1]) for _ in range(2)]
        raw, centered = statistics[speaker]
        raw.add(values)
        if within_utterance:
            centered.add(normalize_features(values))

    normalizers = {}
    for speaker, (raw, centered) in sorted(statistics.items()):
        with error_context(f"speaker {speaker}"):
            normalizer = raw.fit_standard_normalizer(allow_missing)
        if within_utterance:
            scale = centered.fit_standard_normalizer(allow_missing).scale
            normalizer = Normalizer(normalizer.offset, scale * (centered.sum_of_squares > 0))
        normalizers[speaker] = normalizer
    return normalizers


def average_normalizers(normalizers: Iterable[Normalizer]) -> Normalizer:
    """Return the mean offset and scale of `normalizers`, ignoring channels that are NaN."""
    return Normalizer(*np.nanmean([(each.offset, each.scale) for each in normalizers], axis=0))
