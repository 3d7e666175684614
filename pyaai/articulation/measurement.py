"""Measuring tracks at tokens: midpoints, extremes, peak velocities and time-normalized points."""

from collections.abc import Sequence

import numpy as np

from pyaai.articulation.cleaning import make_evenly_spaced
from pyaai.articulation.token_tables import Table, build_context_columns, build_token_columns
from pyaai.articulation.tokens import Token
from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.utils.arrays import Indices, Matrix, Vector

POSITION_SUFFIXES = ("_mid", "_min", "_max")
VELOCITY_SUFFIX = "_peak_velocity"
MAX_POINT_COUNT = 1000
# Times that are this many frames apart count as equal, since files store them rounded.
FRAME_TOLERANCE = 1e-3


def measure_tokens(track: Track, tokens: Sequence[Token]) -> Table:
    """Return a row for each of `tokens`, with four measurements of each channel of `track`.

    `<channel>_mid` is the value at the token's midpoint, and `<channel>_min` and `<channel>_max`
    are its extremes within the token, in mm. `<channel>_peak_velocity` is the largest absolute
    velocity, in mm/s. A measurement that would need a missing sample is NaN.
    """
    track = make_evenly_spaced(track)
    table = build_token_columns(tokens)
    times = [table["start_s"], table["end_s"], (table["start_s"] + table["end_s"]) / 2]
    positions = _convert_to_frames(track, np.stack(times))
    period = track.times[1] - track.times[0]
    # Velocities are extra columns, so that each step below is one call.
    values = np.hstack([track.values, np.gradient(track.values, period, axis=0)], dtype=float)
    at_start, at_end, at_midpoint = _interpolate(values, positions)
    # The frames inside each token. A token may have none, and then only its boundaries count.
    first, last = np.ceil(np.nan_to_num(positions[0])), np.floor(np.nan_to_num(positions[1]))
    bounds = np.column_stack([first, last + 1]).astype(np.intp)
    minima, maxima = (
        function(function(at_start, at_end), _reduce_spans(function, values, bounds, at_start))
        for function in (np.minimum, np.maximum)
    )
    count = len(track.channels)
    peak_velocities = np.maximum(-minima, maxima)[:, count:]
    table |= build_context_columns(tokens)
    for index, channel in enumerate(track.channels):
        for suffix, matrix in zip(POSITION_SUFFIXES, (at_midpoint, minima, maxima), strict=True):
            table[channel + suffix] = matrix[:, index]
        table[channel + VELOCITY_SUFFIX] = np.abs(peak_velocities[:, index])
    return table


def sample_tokens(track: Track, tokens: Sequence[Token], point_count: int) -> Table:
    """Return `point_count` rows for each of `tokens`, evenly spaced from its start to its end.

    The columns are those of the token, `point` from 1, `normalized_time` from 0 to 1, `time_s`,
    and each channel of `track` in mm.
    """
    if not 2 <= point_count <= MAX_POINT_COUNT:
        raise InputError(f"--points must be from 2 to {MAX_POINT_COUNT}, not {point_count}")
    track = make_evenly_spaced(track)
    repeated = [token for token in tokens for _ in range(point_count)]
    table = build_token_columns(repeated) | build_context_columns(repeated)
    table["point"] = np.tile(np.arange(1, point_count + 1), len(tokens))
    table["normalized_time"] = (table["point"] - 1) / (point_count - 1)
    table["time_s"] = table["start_s"] + table["normalized_time"] * table["duration_s"]
    if conflicts := set(table) & set(track.channels):
        raise InputError(f"the channel {min(conflicts)} has the name of a column; rename it")
    values = _interpolate(track.values, _convert_to_frames(track, table["time_s"]))
    return table | dict(zip(track.channels, values.T, strict=True))


def _convert_to_frames(track: Track, times: Vector) -> Vector:
    """Return the fractional frame index of each of `times`, or NaN outside the track.

    The first and last frames also stand for one frame period beyond them, because labels end
    with the audio, which may be that much longer.
    """
    last_index = len(track.times) - 1
    positions = (times - track.times[0]) * (last_index / (track.times[-1] - track.times[0]))
    rounded = np.round(positions)
    positions = np.where(np.abs(positions - rounded) < FRAME_TOLERANCE, rounded, positions)
    is_inside = (positions >= -1) & (positions <= last_index + 1)
    return np.where(is_inside, positions.clip(0, last_index), np.nan)


def _interpolate(values: Matrix, positions: Vector) -> Matrix:
    """Interpolate the rows of (frames, columns) `values` linearly, at `positions` of any shape."""
    valid_positions = np.nan_to_num(positions)
    before = values[np.floor(valid_positions).astype(np.intp)]
    after = values[np.ceil(valid_positions).astype(np.intp)]
    return before + (positions % 1)[..., None] * (after - before)


def _reduce_spans(function: np.ufunc, values: Matrix, bounds: Indices, default: Matrix) -> Matrix:
    """Reduce `values[start:stop]` for each row of `bounds`. An empty span gives its `default`."""
    # reduceat needs every index, a stop included, to be that of a row.
    reduced = function.reduceat(np.vstack([values, values[-1:]]), bounds.ravel())[::2]
    return np.where(bounds[:, :1] < bounds[:, 1:], reduced, default)
