"""The comparison of one predicted track with one measured track, channel by channel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyaai.errors import InputError
from pyaai.evaluation.frame_selection import TimeRanges
from pyaai.formats.track import Track
from pyaai.utils.arrays import Indices, Matrix, Vector

# Half the width of a Gaussian's central 90% interval, in standard deviations.
BAND_DEVIATIONS = 1.645
VELOCITY_STEP_S = 0.01
# Analysis windows leave up to this much of either end of a recording without a frame.
EDGE_S = 0.06
# Audio may outlast its EMA. A track that is much longer than that has the wrong time scale.
MAX_DURATION_RATIO, MAX_EXCESS_S = 1.1, 1.5
MAX_UNCOVERED_S = 0.5
MAX_FRAME_STEP_S = 0.1
MAX_STEP_TO_MEDIAN_RATIO = 3


class ChannelMetrics(NamedTuple):
    """(channels,) metrics of one utterance, which are NaN where they are undefined."""

    frames: Indices
    rmse_mm: Vector
    pcc: Vector
    coverage: Vector
    velocity_pcc: Vector
    measured_mean_mm: Vector
    measured_sd_mm: Vector
    predicted_mean_mm: Vector
    predicted_sd_mm: Vector


@dataclass(frozen=True)
class PairedFrames:
    """(frames, channels) measured and predicted values at (frames,) `times`, in s."""

    times: Vector
    measured: Matrix
    predicted: Matrix
    deviations: Matrix | None = None

    def select(self, ranges: TimeRanges | None) -> "PairedFrames":
        """Return the frames within `ranges`, or all frames if it is None."""
        if ranges is None:
            return self
        rows = ranges.contains(self.times)
        deviations = None if self.deviations is None else self.deviations[rows]
        return PairedFrames(self.times[rows], self.measured[rows], self.predicted[rows], deviations)


@dataclass(frozen=True)
class TrackPair:
    """The positions and the velocities of a measured and a predicted track, on common frames."""

    positions: PairedFrames
    velocities: PairedFrames

    def compute_metrics(
        self, ranges: TimeRanges | None = None, offsets: Vector | float = 0.0
    ) -> ChannelMetrics:
        """Compare the frames within `ranges`, less those whose measurement is NaN.

        The (channels,) `offsets`, in mm, are subtracted from the prediction first.
        """
        positions, velocities = self.positions.select(ranges), self.velocities.select(ranges)
        predicted = positions.predicted - offsets
        errors = predicted - positions.measured
        frame_counts = np.isfinite(errors).sum(axis=0)
        with np.errstate(invalid="ignore"):
            rmse = np.sqrt(np.nansum(errors**2, axis=0) / frame_counts)
            coverage = np.full(len(frame_counts), np.nan)
            if positions.deviations is not None:
                is_covered = np.abs(errors) <= BAND_DEVIATIONS * positions.deviations
                coverage = is_covered.sum(axis=0) / frame_counts
        pcc, *moments = _compute_moments(positions.measured, predicted)
        velocity_pcc = _compute_moments(velocities.measured, velocities.predicted)[0]
        return ChannelMetrics(frame_counts, rmse, pcc, coverage, velocity_pcc, *moments)


def pair_tracks(measured: Track, predicted: Track) -> TrackPair:
    """Sample the channels of `predicted`, and the same channels of `measured`, on common frames.

    Positions are compared at the measured times, so that the prediction's frame rate does not
    matter. Velocities are central differences on a 10 ms grid that starts at the prediction's first
    frame, so that interpolation does not smooth a prediction at 100 frames a second.
    """
    _check_prediction(measured.times, predicted)
    values = measured.select(predicted.channels).values.astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    first, last = predicted.times[0], predicted.times[-1]

    rows = (measured.times >= first - EDGE_S) & (measured.times <= last + EDGE_S)
    times, deviations = measured.times[rows], predicted.deviations
    positions = PairedFrames(
        times,
        values[rows],
        interpolate_columns(times, predicted.times, predicted.values),
        None if deviations is None else interpolate_columns(times, predicted.times, deviations),
    )
    grid = np.arange(first, min(last, measured.times[-1]), VELOCITY_STEP_S)
    grid = grid[grid >= measured.times[0]]
    velocities = PairedFrames(
        grid[1:-1],
        compute_velocities(grid, measured.times, values),
        compute_velocities(grid, predicted.times, predicted.values),
    )
    return TrackPair(positions, velocities)


def compute_velocities(grid: Vector, times: Vector, values: Matrix) -> Matrix:
    """Return the central differences of (frames, channels) `values` at `grid[1:-1]`, per second."""
    positions = interpolate_columns(grid, times, values)
    return (positions[2:] - positions[:-2]) / (grid[2:] - grid[:-2])[:, None]


def interpolate_columns(times: Vector, source_times: Vector, values: Matrix) -> Matrix:
    """Interpolate (frames, channels) `values` linearly at `times`, holding the end frames."""
    return np.column_stack([np.interp(times, source_times, column) for column in values.T])


def _compute_moments(measured: Matrix, predicted: Matrix) -> tuple[Vector, ...]:
    """Return the (channels,) PCC, then the mean and the standard deviation of each argument."""
    is_present = np.isfinite(measured)
    values, frame_counts = np.stack([measured, predicted]), is_present.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.where(is_present, values, 0).sum(axis=1) / frame_counts
        centred = np.where(is_present, values - means[:, None], 0)
        stds = np.sqrt((centred**2).sum(axis=1) / frame_counts)
        pcc = (centred[0] * centred[1]).sum(axis=0) / (frame_counts * stds[0] * stds[1])
    # Rounding leaves a constant column with a standard deviation slightly above zero.
    is_constant = stds <= 1e-9 * (1 + np.abs(means))
    # Omitting a constant prediction would reward a system for it, so its PCC is 0.
    pcc[is_constant[1]] = 0
    pcc[is_constant[0]] = np.nan
    stds[is_constant] = 0
    return pcc, means[0], stds[0], means[1], stds[1]


def _check_prediction(measured_times: Vector, predicted: Track) -> None:
    times = predicted.times
    if not len(times) or not len(measured_times):
        raise InputError("the predicted or the measured track is empty")
    if not np.isfinite(predicted.to_matrix()).all():
        raise InputError("the predicted track has NaN or infinite values")
    if predicted.deviations is not None and (predicted.deviations < 0).any():
        raise InputError(
            "the columns after the predicted channels have negative values, so they are not "
            "standard deviations; if they are deltas, remove them with feat-select"
        )
    _check_frame_steps(times)
    start, end = max(measured_times[0], 0), measured_times[-1]
    is_too_long = times[-1] > MAX_DURATION_RATIO * end + MAX_EXCESS_S
    if is_too_long or max(times[0] - start, end - times[-1]) > MAX_UNCOVERED_S:
        raise InputError(
            f"the predicted track covers {times[0]:.2f} to {times[-1]:.2f} s, "
            f"but the EMA runs from {start:.2f} to {end:.2f} s"
        )


def _check_frame_steps(times: Vector) -> None:
    if not len(steps := np.diff(times)):
        return
    if (steps <= 0).any():
        raise InputError("the predicted track's first column, its times in s, does not increase")
    if (median_step := np.median(steps)) > MAX_FRAME_STEP_S * 1.01:
        raise InputError(
            f"the predicted frames are {median_step:g} s apart, and the limit is "
            f"{MAX_FRAME_STEP_S:g} s; the first column must be times in s, not frame indices or ms"
        )
    if steps[index := steps.argmax()] > MAX_STEP_TO_MEDIAN_RATIO * median_step:
        raise InputError(
            f"the predicted track has no frames from {times[index]:.3f} to {times[index + 1]:.3f} s"
        )
