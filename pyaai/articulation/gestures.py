"""Gesture landmarks by a velocity threshold, in the manner of MVIEW.

A gesture is a closing movement, a constriction and a release. Its onset and the onset of its
nucleus are where the closing velocity rises above and falls below a fraction of its peak. The
release gives the nucleus offset and the gesture offset in the same way.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyaai.articulation.cleaning import make_evenly_spaced
from pyaai.articulation.options import DIRECTION_SIGNS, GestureOptions
from pyaai.articulation.token_tables import Table, build_context_columns, build_token_columns
from pyaai.articulation.tokens import Token
from pyaai.errors import InputError
from pyaai.formats.sensors import TONGUE, group_sensor_columns
from pyaai.formats.track import Track
from pyaai.signal.smoothing import apply_low_pass, find_true_runs
from pyaai.utils.arrays import Matrix, Vector

# Whether a constriction is a maximum (1) or a minimum (-1) of a channel.
CONSTRICTION_SIGNS = {
    **dict.fromkeys(("LA", "JA", "TTCD", "TMCD", "TBCD", "upper_lip_z"), -1),
    **dict.fromkeys(("LP", *(f"{name}_z" for name in ("lower_lip", "jaw", *TONGUE))), 1),
}
# On a plateau, the maximum constriction is the centre of the span that is within this fraction of
# the amplitude from the extreme. Otherwise noise would decide where on the plateau it falls.
PLATEAU_FRACTION = 0.005
# A dip in tangential velocity separates two movements only if it is this deep, in mm/s.
MIN_SPEED_DIP = 10.0
# A hold of this length ends a movement, even if the next one continues in the same direction.
MIN_HOLD_S = 0.08

NO_GESTURE = "no constriction within the token"
OUTSIDE_TRACK = "the token is outside the track"
MISSING_DATA = "samples are missing"
INCOMPLETE = "the movement is cut off by the end of the track or by missing samples"


class Gesture(NamedTuple):
    """The measurements of one gesture, named as their columns. The first seven are landmarks."""

    gesture_onset_s: float
    peak_velocity_s: float
    nucleus_onset_s: float
    max_constriction_s: float
    nucleus_offset_s: float
    release_peak_velocity_s: float
    gesture_offset_s: float
    amplitude_mm: float
    peak_velocity_mm_per_s: float
    stiffness_hz: float
    release_amplitude_mm: float
    release_peak_velocity_mm_per_s: float
    release_stiffness_hz: float
    constriction_mm: float


LANDMARK_COLUMNS = Gesture._fields[:7]


class _Candidate(NamedTuple):
    """A constriction. `gesture` is None if one of its movements is cut off."""

    time: float
    rank: float
    direction: str
    gesture: Gesture | None


class _Movement(NamedTuple):
    """A closing movement or a release, in fractional frames away from the constriction."""

    inner_crossing: float
    peak: float
    outer_crossing: float
    peak_velocity: float


def find_gestures(
    track: Track, tokens: Sequence[Token], channel: str, options: GestureOptions | None = None
) -> Table:
    """Return a row for each of `tokens`, with the landmarks of its gesture.

    `channel` is a channel of `track`, or a sensor, whose tangential velocity is then used. The
    columns include the fields of `Gesture`. For a token without a clear gesture these are NaN,
    and the column `reason` says why.
    """
    options = options or GestureOptions()
    is_tangential = channel not in track.channels
    track = make_evenly_spaced(track.select(list_gesture_channels(track.channels, channel)))
    period = (track.times[-1] - track.times[0]) / (len(track.times) - 1)
    values: Matrix = track.values.astype(np.float64)
    if options.low_pass:
        values = apply_low_pass(values, options.low_pass, 1 / period)
    # For a sensor, the direction applies to its last axis, which is z if it has one.
    signs = DIRECTION_SIGNS.get(options.direction, DIRECTION_SIGNS["either"])
    if options.direction == "auto" and track.channels[-1] in CONSTRICTION_SIGNS:
        signs = (CONSTRICTION_SIGNS[track.channels[-1]],)

    is_valid = np.isfinite(values.sum(axis=1))
    candidates: list[_Candidate] = []
    for run in find_true_runs(is_valid):
        if run.stop - run.start > 2:
            finder = _GestureFinder(values[run], track.times[run.start], period, options)
            candidates += (
                finder.find_speed_minima(signs) if is_tangential else finder.find_extrema(signs)
            )
    candidates.sort(key=lambda candidate: candidate.time)

    matrix = np.full((len(tokens), len(Gesture._fields)), np.nan)
    directions, reasons = [""] * len(tokens), [""] * len(tokens)
    times = np.array([candidate.time for candidate in candidates])
    spans = np.array([(token.start, token.end) for token in tokens]).reshape(-1, 2)
    spans += -options.margin, options.margin
    candidate_ranges = times.searchsorted(spans).tolist()
    missing_counts = np.diff(track.times[~is_valid].searchsorted(spans)).ravel()
    for row, (token, (first, stop)) in enumerate(zip(tokens, candidate_ranges, strict=True)):
        best = _select_candidate(candidates[max(first - 1, 0) : stop + 1], token, options.margin)
        if best and best.gesture:
            matrix[row], directions[row] = best.gesture, best.direction
        elif token.end < track.times[0] or token.start > track.times[-1]:
            reasons[row] = OUTSIDE_TRACK
        else:
            reasons[row] = (
                MISSING_DATA if missing_counts[row] else INCOMPLETE if best else NO_GESTURE
            )
    return (
        build_token_columns(tokens)
        | dict(zip(Gesture._fields, matrix.T, strict=True))
        | {"channel": [channel] * len(tokens), "direction": directions, "reason": reasons}
        | build_context_columns(tokens)
    )


def list_gesture_channels(channels: Sequence[str], name: str) -> list[str]:
    """Return `[name]` if it is one of `channels`, or else the channels of the sensor `name`."""
    if name in channels:
        return [name]
    if axes := group_sensor_columns(channels).get(name):
        return [channels[axes[axis]] for axis in sorted(axes)]
    raise InputError(
        f"the track has no channel or sensor {name!r}; its channels are {', '.join(channels)}"
    )


def _select_candidate(
    candidates: Sequence[_Candidate], token: Token, margin: float
) -> _Candidate | None:
    """Return the best-ranked constriction inside `token`, or else the nearest eligible one."""
    if inside := [item for item in candidates if token.start <= item.time <= token.end]:
        return max(inside, key=lambda item: item.rank)
    midpoint = (token.start + token.end) / 2
    # In a cluster such as /nt/, one long nucleus serves two tokens.
    nearby = [
        item
        for item in candidates
        if token.start - margin <= item.time <= token.end + margin
        or (
            item.gesture
            and item.gesture.nucleus_onset_s <= midpoint <= item.gesture.nucleus_offset_s
        )
    ]
    return min(nearby, key=lambda item: abs(item.time - midpoint), default=None)


class _GestureFinder:
    """Finds all gestures in (frames, axes) `values` in mm, of which none is missing."""

    def __init__(
        self, values: Matrix, start_time: float, period: float, options: GestureOptions
    ) -> None:
        self.start_time, self.period, self.options = float(start_time), float(period), options
        # The loops below visit a few frames each, for which lists are faster than arrays.
        self.points: list[list[float]] = values.tolist()
        self.values, self.velocities = values, np.gradient(values, period, axis=0)

    def find_extrema(self, signs: Sequence[int]) -> list[_Candidate]:
        """Find the maxima (sign 1) and minima (sign -1) of a single channel."""
        candidates = []
        for sign in signs:
            heights: list[float] = (sign * self.values[:, 0]).tolist()
            rising: list[float] = (sign * self.velocities[:, 0]).tolist()
            falling = [-value for value in rising]
            for before, top, after in _find_peaks(heights, self.options.min_amplitude):
                amplitude = heights[top] - max(heights[before], heights[after])
                level = heights[top] - PLATEAU_FRACTION * amplitude
                # The velocity has changed its sign one frame beyond a trough.
                closing_velocities = rising[max(before - 1, 0) : top + 1][::-1]
                closing = self._measure_movement(closing_velocities, top - before)
                release = self._measure_movement(falling[top : after + 2], after - top)
                rank = heights[top] if len(signs) == 1 else amplitude
                centre = _locate_plateau(heights, top, level)
                candidates.append(self._build_candidate(top, centre, closing, release, rank, sign))
        return candidates

    def find_speed_minima(self, signs: Sequence[int]) -> list[_Candidate]:
        """Find the minima of the tangential velocity between two movements."""
        speed_array: Vector = np.linalg.norm(self.velocities, axis=1)
        speeds: list[float] = speed_array.tolist()
        # The squared speed is smooth where the speed itself has a corner.
        negated_squares: list[float] = (-(speed_array**2)).tolist()
        dips = _find_peaks((-speed_array).tolist(), MIN_SPEED_DIP)
        candidates = []
        for index, (before, dip, after) in enumerate(dips):
            # Each movement extends to the neighbouring dip.
            first = dips[index - 1][1] if index else 0
            last = dips[index + 1][1] if index + 1 < len(dips) else len(speeds) - 1
            closing = self._measure_movement(speeds[first : dip + 1][::-1], dip - first, True)
            release = self._measure_movement(speeds[dip : last + 1], last - dip, True)
            height, *neighbours = (self.points[frame][-1] for frame in (dip, before, after))
            sign = 1 if 2 * height > sum(neighbours) else -1
            level = (
                negated_squares[dip] - PLATEAU_FRACTION * min(speeds[before], speeds[after]) ** 2
            )
            centre = _locate_plateau(negated_squares, dip, level)
            rank = sign * height if len(signs) == 1 else min(speeds[before], speeds[after])
            candidate = self._build_candidate(dip, centre, closing, release, rank, sign)
            gesture, minimum = candidate.gesture, self.options.min_amplitude
            is_small = gesture and min(gesture.amplitude_mm, gesture.release_amplitude_mm) < minimum
            if sign in signs and not is_small:
                unpositioned = gesture and gesture._replace(constriction_mm=math.nan)
                candidates.append(candidate._replace(gesture=unpositioned))
        return candidates

    def _measure_movement(
        self, velocities: list[float], length: int, is_speed: bool = False
    ) -> _Movement | None:
        """Measure the movement in the `length` frames after `velocities[0]`, the constriction.

        A tangential speed need not fall to zero, so its threshold starts from the adjacent minimum.
        """
        peak = max(range(length + 1), key=velocities.__getitem__)
        if not 0 < peak < len(velocities) - 1:
            return None
        offset, peak_velocity = _fit_parabola(*velocities[peak - 1 : peak + 2])
        fraction = self.options.threshold
        inner_floor, outer_floor = (velocities[0], min(velocities[peak:])) if is_speed else (0, 0)
        inner_level = inner_floor + fraction * (peak_velocity - inner_floor)
        outer_level = outer_floor + fraction * (peak_velocity - outer_floor)
        inner = next((i for i in range(peak + 1) if velocities[i] >= inner_level), peak)
        if hold := self._find_hold(velocities, inner, peak, inner_level):
            return self._measure_movement(velocities, hold, is_speed)
        outer = next((i for i in range(peak, len(velocities)) if velocities[i] < outer_level), None)
        if outer is None or outer == peak:
            return None
        return _Movement(
            _interpolate_crossing(velocities, inner, inner_level) if inner else 0.0,
            peak + offset,
            _interpolate_crossing(velocities, outer, outer_level),
            peak_velocity,
        )

    def _find_hold(self, velocities: list[float], first: int, stop: int, level: float) -> int:
        """Return the frame in [first, stop) where a hold below `level` follows a movement, or 0."""
        start = first
        for frame in range(first, stop):
            if velocities[frame] >= level:
                start = frame + 1
            elif (frame + 1 - start) * self.period >= MIN_HOLD_S:
                amplitude = sum(velocities[:start]) * self.period
                return start if amplitude >= self.options.min_amplitude else 0
        return 0

    def _build_candidate(
        self,
        frame: int,
        centre: float,
        closing: _Movement | None,
        release: _Movement | None,
        rank: float,
        sign: int,
    ) -> _Candidate:
        """Combine the movements around `frame`. `centre` is the fractional frame of the maximum."""
        direction = "max" if sign > 0 else "min"
        if not closing or not release:
            return _Candidate(self.start_time + centre * self.period, rank, direction, None)
        before = [frame - distance for distance in reversed(closing[:3])]
        after = [frame + distance for distance in release[:3]]
        centre = min(max(centre, before[-1]), after[0])
        times = [self.start_time + index * self.period for index in (*before, centre, *after)]
        constriction = self._interpolate_point(centre)
        measurements = []
        for movement, end in (closing, before[0]), (release, after[-1]):
            amplitude = math.dist(constriction, self._interpolate_point(end))
            stiffness = movement.peak_velocity / amplitude if amplitude else math.nan
            measurements += [amplitude, movement.peak_velocity, stiffness]
        gesture = Gesture._make([*times, *measurements, constriction[0]])
        return _Candidate(gesture.max_constriction_s, rank, direction, gesture)

    def _interpolate_point(self, position: float) -> list[float]:
        before, after = self.points[math.floor(position)], self.points[math.ceil(position)]
        return [a + position % 1 * (b - a) for a, b in zip(before, after, strict=True)]


def _find_peaks(heights: Sequence[float], min_change: float) -> list[tuple[int, int, int]]:
    """Return the frames (trough, peak, trough) of each peak that rises and falls by `min_change`.

    Smaller reversals are ignored, so that noise does not split a movement.
    """
    turns = []
    extreme, sign = 0, -1
    for frame, height in enumerate(heights):
        change = sign * (height - heights[extreme])
        if change > 0:
            extreme = frame
        elif change <= -min_change:
            turns.append(extreme)
            extreme, sign = frame, -sign
    turns.append(extreme)
    return list(zip(turns[::2], turns[1::2], turns[2::2], strict=False))


def _locate_plateau(heights: Sequence[float], top: int, level: float) -> float:
    """Return the fractional frame at the centre of the span around `top` that is above `level`."""
    first = last = top
    while heights[first - 1] >= level:
        first -= 1
    while heights[last + 1] >= level:
        last += 1
    if last - first < 2:
        return top + _fit_parabola(*heights[top - 1 : top + 2])[0]
    edges = (_interpolate_crossing(heights, frame, level) for frame in (first, last + 1))
    return sum(edges) / 2


def _interpolate_crossing(values: Sequence[float], frame: int, level: float) -> float:
    """Return the fractional frame between `frame` - 1 and `frame` at which `values` is `level`."""
    step = values[frame] - values[frame - 1]
    return frame - min(max((values[frame] - level) / step, 0), 1) if step else frame


def _fit_parabola(before: float, peak: float, after: float) -> tuple[float, float]:
    """Return the offset in frames and the height of the vertex of three samples around a `peak`."""
    curvature = before - 2 * peak + after
    if curvature >= 0 or max(before, after) > peak:
        return 0.0, peak
    offset = (before - after) / (2 * curvature)
    return offset, peak - (before - after) * offset / 4
