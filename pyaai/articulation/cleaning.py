"""Cleaning tracks: even time steps, filling of short gaps, low-pass filtering and resampling."""

import math
from dataclasses import dataclass

import numpy as np

from pyaai.articulation.sampling import (
    MAX_STEP_PERIODS,
    TIME_TOLERANCE_PERIODS,
    check_times_increase,
    sample_track,
)
from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.signal.smoothing import apply_low_pass
from pyaai.utils.arrays import Mask, Vector
from pyaai.utils.options import check_option_range, option

MAX_VALUE_COUNT = 2**27
MIN_CUTOFF_HZ = 0.1


@dataclass(frozen=True)
class CleaningOptions:
    max_gap: float = option(0.05, "fill gaps of up to this many seconds; longer ones stay missing")
    low_pass: float = option(20.0, "cutoff in Hz of a zero-phase filter; 0 for none")
    resample: float = option(0.0, "new frame rate in Hz; 0 keeps the track's rate")

    def __post_init__(self) -> None:
        check_option_range(self, "max_gap low_pass resample", 0)
        if 0 < self.low_pass < MIN_CUTOFF_HZ:
            raise InputError(
                f"--low-pass must be 0, or {MIN_CUTOFF_HZ} Hz or more, not {self.low_pass}"
            )


def clean_track(track: Track, options: CleaningOptions) -> Track:
    """Return `track` with evenly spaced frames, cleaned according to `options`.

    Nothing is extrapolated, and long gaps stay NaN. Standard deviations are interpolated to the new
    frames.
    """
    check_times_increase(track.times)
    if len(track.times) < 2:
        return track
    cleaned = fill_gaps(track, options.max_gap)
    if options.low_pass:
        rate = 1 / (cleaned.times[1] - cleaned.times[0])
        values = apply_low_pass(cleaned.values, options.low_pass, rate)
        cleaned = Track(cleaned.times, values, track.channels)
    if options.resample:
        cleaned = resample_track(cleaned, options.resample)
    if track.deviations is None:
        return cleaned
    columns = [np.interp(cleaned.times, track.times, column) for column in track.deviations.T]
    deviations = np.where(np.isnan(cleaned.values), np.nan, np.column_stack(columns))
    return Track(cleaned.times, cleaned.values, track.channels, deviations)


def make_evenly_spaced(track: Track) -> Track:
    """Return `track` with a constant time step, in which dropped frames are NaN."""
    check_times_increase(track.times)
    if len(track.times) < 2:
        raise InputError("the track has fewer than two frames, so it has no velocity")
    steps = np.diff(track.times)
    if np.ptp(steps) > TIME_TOLERANCE_PERIODS * steps[0]:
        return fill_gaps(track, 0)
    times = np.linspace(float(track.times[0]), float(track.times[-1]), len(track.times))
    return Track(times, track.values, track.channels)


def fill_gaps(track: Track, max_gap: float) -> Track:
    """Put `track` on an even time grid, interpolating linearly across gaps of up to `max_gap` s.

    The track must have two or more frames. A frame that the device dropped counts as a gap.
    """
    steps = np.diff(track.times)
    with np.errstate(over="ignore"):
        estimated_count = 1 + float(np.round(steps / np.median(steps)).sum())
    _check_size(estimated_count, track)
    frame_count = round(estimated_count)
    grid, period = np.linspace(track.times[0], track.times[-1], frame_count, retstep=True)
    is_even = frame_count == len(track.times) and np.abs(grid - track.times).max() < period / 10
    times = grid if is_even else track.times
    values = np.full((frame_count, len(track.channels)), np.nan)
    for column, source in zip(values.T, track.values.T, strict=True):
        if (is_valid := np.isfinite(source)).any():
            column[:] = np.interp(grid, times[is_valid], source[is_valid])
            column[~_find_covered_frames(grid, times[is_valid], period, max_gap)] = np.nan
    return Track(grid, values, track.channels)


def resample_track(track: Track, rate: float) -> Track:
    """Sample `track` at the multiples of 1 / `rate` s, after an anti-aliasing filter."""
    first_index = math.ceil(track.times[0] * rate - TIME_TOLERANCE_PERIODS)
    frame_count = math.floor(track.times[-1] * rate + TIME_TOLERANCE_PERIODS) + 1 - first_index
    if frame_count < 1:
        raise InputError(f"the track is too short for a frame at {rate:g} Hz")
    _check_size(frame_count, track)
    times = (first_index + np.arange(frame_count)) / rate
    return Track(times, sample_track(track, times), track.channels)


def _find_covered_frames(grid: Vector, valid_times: Vector, period: float, max_gap: float) -> Mask:
    """Mark the `grid` times that are in `valid_times`, or in a gap of at most `max_gap` s."""
    tolerance = TIME_TOLERANCE_PERIODS * period
    edges = np.concatenate([[-np.inf], valid_times, [np.inf]])
    before = edges[np.searchsorted(valid_times, grid + tolerance)]
    after = edges[np.searchsorted(valid_times, grid - tolerance) + 1]
    return after - before <= max(max_gap + period + tolerance, MAX_STEP_PERIODS * period)


def _check_size(frame_count: float, track: Track) -> None:
    if frame_count * len(track.channels) > MAX_VALUE_COUNT:
        raise InputError(
            f"the result would have {frame_count:.0f} frames, and the limit is {MAX_VALUE_COUNT} "
            "values; check the frame rate, and check the times for a jump"
        )
