"""Pooling of per-utterance scores into the metrics of a system, with bootstrap intervals.

`pcc` and `velocity_pcc` are computed per channel and utterance. The other metrics are computed per
channel over all of a speaker's frames. All are averaged over channels, and then over speakers.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pyaai.evaluation.scores import Score
from pyaai.utils.arrays import Matrix, Vector

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

METRICS = ("rmse_mm", "pcc", "coverage", "pooled_pcc", "velocity_pcc", "nrmse", "amplitude_ratio")
RESAMPLE_COUNT = 2000
# Bounds the memory of the (resamples, utterances) matrix of draws.
RESAMPLES_PER_BLOCK = 250
# A variance below this, in mm², is the rounding error of a constant channel.
MIN_VARIANCE = 1e-9


class Estimate(NamedTuple):
    """The `value` of a metric, and its (resamples,) bootstrap `replicates`."""

    value: float
    replicates: Vector

    @property
    def interval(self) -> tuple[float, float]:
        """The central 95% of the replicates; NaN if there are none."""
        replicates = self.replicates[np.isfinite(self.replicates)]
        low, high = np.percentile(replicates, [2.5, 97.5]) if len(replicates) else [np.nan] * 2
        return float(low), float(high)

    def subtract(self, other: "Estimate") -> "Estimate":
        """Return the paired difference from `other`, which has the same utterances and seed."""
        return Estimate(self.value - other.value, self.replicates - other.replicates)


@dataclass(frozen=True)
class Summary:
    """An estimate of each of `METRICS` in `figures`, and the material that they cover.

    `selections` holds the values of `Score.selection`, and `is_offset_removed` says whether the
    mean error of any speaker was subtracted.
    """

    figures: dict[str, Estimate]
    speakers: frozenset[str]
    utterances: frozenset[str]
    channels: frozenset[str]
    selections: frozenset[str] = frozenset({"all"})
    is_offset_removed: bool = False


def summarise(scores: Sequence[Score], resamples: int = RESAMPLE_COUNT, seed: int = 0) -> Summary:
    """Pool `scores`, with `resamples` bootstrap replicates that draw utterances within speakers.

    An utterance that was scored in several conditions is drawn as one unit. The draws depend only
    on `seed` and the utterances, so summaries of the same utterances are paired.
    """
    by_speaker = group_by(scores, lambda score: score.speaker)
    utterances = frozenset(score.utterance for score in scores)
    if len(utterances) == len(by_speaker):
        resamples = 0  # Every draw would be the same, which would give an interval of zero width.
    rng = np.random.default_rng(seed)
    speakers = [_pool_speaker(by_speaker[name], resamples, rng) for name in sorted(by_speaker)]
    pooled = _compute_finite_mean(np.array(speakers), axis=0)
    return Summary(
        {name: Estimate(float(row[0]), row[1:]) for name, row in zip(METRICS, pooled, strict=True)},
        frozenset(by_speaker),
        utterances,
        frozenset(score.channel for score in scores if score.frames),
        frozenset(score.selection for score in scores),
        bool(np.isfinite([score.offset_mm for score in scores]).any()),
    )


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group `items` by `key`, in the order in which the keys first appear."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _pool_speaker(scores: list[Score], resamples: int, rng: "np.random.Generator") -> Matrix:
    """Return (metrics, 1 + `resamples`) values; the first column is of the sample itself."""
    sums = _sum_by_utterance(scores)
    utterance_count = len(sums)
    probabilities = np.full(utterance_count, 1 / utterance_count)
    totals = [sums.sum(axis=0, keepdims=True)]
    for start in range(0, resamples, RESAMPLES_PER_BLOCK):
        size = min(RESAMPLES_PER_BLOCK, resamples - start)
        totals.append(np.tensordot(rng.multinomial(utterance_count, probabilities, size), sums, 1))
    weighted_sums, weights = np.concatenate(totals).transpose(2, 3, 0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return _compute_finite_mean(_compute_channel_metrics(weighted_sums / weights), axis=2)


def _sum_by_utterance(scores: list[Score]) -> Matrix:
    """Return the (utterances, channels, 2, statistics) weighted sums and their weights."""
    column = dict(zip(Score._fields, map(np.array, zip(*scores, strict=True)), strict=True))
    measured_mean, measured_sd = column["measured_mean_mm"], column["measured_sd_mm"]
    predicted_mean, predicted_sd = column["predicted_mean_mm"], column["predicted_sd_mm"]
    covariance = np.nan_to_num(column["pcc"]) * measured_sd * predicted_sd
    per_utterance = [column["pcc"], column["velocity_pcc"]]
    per_frame = [
        column["rmse_mm"] ** 2,
        column["coverage"],
        measured_mean,
        predicted_mean,
        measured_sd**2 + measured_mean**2,
        predicted_sd**2 + predicted_mean**2,
        covariance + measured_mean * predicted_mean,
    ]
    values = np.column_stack(per_utterance + per_frame)
    weights = np.isfinite(values).astype(float)
    weights[:, len(per_utterance) :] *= column["frames"][:, None]
    rows, columns = (np.unique(column[n], return_inverse=True)[1] for n in ("utterance", "channel"))
    sums = np.zeros((rows.max() + 1, columns.max() + 1, 2, values.shape[1]))
    np.add.at(sums, (rows, columns), np.stack([np.nan_to_num(values) * weights, weights], axis=1))
    return sums


def _compute_channel_metrics(means: Matrix) -> Matrix:
    """Map the (statistics, ...) means of `_sum_by_utterance` to the (metrics, ...) `METRICS`."""
    pcc, velocity_pcc, squared_error, coverage, measured, predicted, *second_moments = means
    measured_variance = second_moments[0] - measured**2
    predicted_variance = second_moments[1] - predicted**2
    measured_variance[measured_variance < MIN_VARIANCE] = np.nan
    is_constant = predicted_variance < MIN_VARIANCE
    predicted_variance[is_constant] = 0
    covariance = second_moments[2] - measured * predicted
    correlation = covariance / np.sqrt(measured_variance * (predicted_variance + is_constant))
    pooled_pcc = np.clip(correlation * ~is_constant, -1, 1)
    # The mean squared difference of two z-scored signals; a constant prediction z-scores to 0.
    nrmse = np.sqrt(1 + ~is_constant - 2 * pooled_pcc)
    amplitude_ratio = np.sqrt(predicted_variance / measured_variance)
    return np.array(
        [np.sqrt(squared_error), pcc, coverage, pooled_pcc, velocity_pcc, nrmse, amplitude_ratio]
    )


def _compute_finite_mean(values: Matrix, axis: int) -> Matrix:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)
