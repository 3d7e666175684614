"""Sampling a track at other times, such as the centres of acoustic frames."""

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.signal.smoothing import apply_low_pass
from pyaai.utils.arrays import Matrix, Vector

# A fraction of the new frame rate. The filter's stop band then starts at the Nyquist frequency.
CUTOFF_FRACTION = 0.4
# A longer step between two frames means that frames were dropped.
MAX_STEP_PERIODS = 1.5
# Times that differ by less are equal, because tables store them in single precision.
TIME_TOLERANCE_PERIODS = 0.01
MAX_MISMATCH_SECONDS = 0.5


def sample_track(track: Track, times: Vector) -> Matrix:
    """Return the (len(times), channels) values of `track` at evenly spaced `times` in s.

    An anti-aliasing filter precedes downsampling. Times outside the track or in a gap give NaN.
    """
    return sample_columns(track.times, track.values, times)


def sample_columns(track_times: Vector, track_values: Matrix, times: Vector) -> Matrix:
    """Apply `sample_track` to (frames,) `track_times` and (frames, columns) `track_values`."""
    result = np.full((len(times), track_values.shape[1]), np.nan)
    check_times_increase(track_times)
    if not len(steps := np.diff(track_times)):
        return result
    period = float(np.median(steps))
    new_period = float(np.median(np.diff(times))) if len(times) > 1 else period
    tolerance = TIME_TOLERANCE_PERIODS * period

    gaps = np.flatnonzero(steps > MAX_STEP_PERIODS * period) + 1
    segments = zip(np.split(track_times, gaps), np.split(track_values, gaps), strict=True)
    for segment_times, values in segments:
        if new_period > period + tolerance:
            values = apply_low_pass(values, CUTOFF_FRACTION / new_period, 1 / period)
        bounds = [segment_times[0] - tolerance, segment_times[-1] + tolerance]
        rows = slice(*np.searchsorted(times, bounds))
        positions = np.interp(times[rows], segment_times, np.arange(len(segment_times)))
        before = values[np.floor(positions + TIME_TOLERANCE_PERIODS).astype(int)]
        after = values[np.ceil(positions - TIME_TOLERANCE_PERIODS).astype(int)]
        result[rows] = before + (positions % 1)[:, None] * (after - before)
    return result


def check_times_increase(times: Vector) -> None:
    """Raise InputError unless the (frames,) `times` are finite and strictly increasing."""
    if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        raise InputError("the track's times do not increase; column 0 must be time in seconds")


def check_same_length(track_times: Vector, frame_times: Vector) -> None:
    """Raise InputError unless `track_times` and the audio's `frame_times` end together."""
    if not len(track_times) or not len(frame_times):
        raise InputError("the EMA or the audio is empty")
    if abs(track_times[-1] - frame_times[-1]) > MAX_MISMATCH_SECONDS:
        raise InputError(
            f"the EMA ends at {track_times[-1]:.2f} s, but the audio at {frame_times[-1]:.2f} s; "
            "check that they belong together and that the rates and the frame shift are right"
        )
