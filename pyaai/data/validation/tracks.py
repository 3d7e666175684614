"""Plausibility checks of EMA: dead sensors, units, axes, head movement and position steps.

The checks use only differences between positions, so each speaker may have their own origin.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.articulation.head_correction import REFERENCE_TOLERANCE_MM, measure_reference_motion
from pyaai.data.validation.position_steps import find_position_steps
from pyaai.data.validation.report import ValidationReport
from pyaai.errors import InputError
from pyaai.formats.sensors import AXES, TONGUE, group_sensor_columns, split_channel
from pyaai.formats.track import Track
from pyaai.tables.keyed import Line
from pyaai.utils.arrays import Vector

EMA_SCRIPT = "ema.scp"
FRONT_SENSORS = ("upper_lip", "lower_lip", "jaw", "left_corner", "right_corner")
# The largest distance between two sensors is 15 to 80 mm for any speaker.
MIN_SPAN_MM, MAX_SPAN_MM = 9.0, 200.0
# The component of an offset along its expected axis, as a fraction of its largest component.
MIN_AXIS_FRACTION = 0.6
# A sensor counts as constant only in a track with at least this many frames.
MIN_CONSTANT_FRAMES = 20


@dataclass(frozen=True)
class SensorSummary:
    """One sensor in one utterance. `mean` is its (3,) x, y and z in mm, NaN where unknown."""

    mean: Vector
    is_missing: bool
    is_constant: bool

    @property
    def is_dead(self) -> bool:
        """Whether the sensor is NaN or constant throughout the utterance."""
        return self.is_missing or self.is_constant


@dataclass(frozen=True)
class TrackSummary:
    """Statistics of the track at `line` of ema.scp: `rate` in Hz, `reference_motion` in mm."""

    line: Line
    rate: float
    sensors: dict[str, SensorSummary]
    reference_motion: dict[str, float]


def summarize_track(line: Line, track: Track) -> TrackSummary:
    """Return the statistics of `track`, read from `line`; raise InputError if it is unusable."""
    periods = np.diff(track.times)
    if not len(periods):
        raise InputError("the track has fewer than two frames")
    if not (np.isfinite(track.times).all() and (periods > 0).all()):
        raise InputError("the track's times do not increase; column 0 must be time in s")
    if np.isinf(track.values).any():
        raise InputError("the track has infinite values; mark missing samples as NaN")
    if np.isnan(track.values).all():
        raise InputError("the track has no data: every value is NaN")
    rate = 1 / float(np.median(periods))
    return TrackSummary(line, rate, _summarize_sensors(track), measure_reference_motion(track))


def find_axis_error(track: Track) -> str:
    """Return a message if the sensors of `track` contradict the standard axes, and else ""."""
    return _find_axis_error(_get_live_means(_summarize_sensors(track)))


def check_speaker_tracks(
    report: ValidationReport,
    speaker: str,
    summaries: Sequence[TrackSummary],
    channels: Collection[str],
    reference_sensors: Collection[str],
) -> None:
    """Add the issues of `speaker`'s track `summaries` to `report`.

    `channels` are those measured for this speaker. `reference_sensors` must not move.
    """
    for sensor in dict.fromkeys(split_channel(channel)[0] for channel in channels):
        if sensor in reference_sensors:
            _check_reference_sensor(report, sensor, summaries)
        else:
            _check_dead_sensor(report, speaker, sensor, summaries)
    for kind, find_error in (("wrong units", _find_unit_error), ("wrong axes", _find_axis_error)):
        messages = ((item.line, find_error(_get_live_means(item.sensors))) for item in summaries)
        _add_speaker_errors(report, kind, [pair for pair in messages if pair[1]], len(summaries))
    speech_sensors = [
        name for name in group_sensor_columns(channels) if name not in reference_sensors
    ]
    _check_position_steps(report, speaker, speech_sensors, summaries)


def _summarize_sensors(track: Track) -> dict[str, SensorSummary]:
    columns: dict[str, dict[str, int]] = {}
    for column, channel in enumerate(track.channels):
        # A channel without an axis, such as a tract variable, is treated as its own sensor.
        sensor, axis = split_channel(channel)
        columns.setdefault(sensor, {})[axis or "x"] = column
    return {sensor: _summarize_sensor(track, axes) for sensor, axes in columns.items()}


def _get_live_means(sensors: Mapping[str, SensorSummary]) -> dict[str, Vector]:
    return {name: sensor.mean for name, sensor in sensors.items() if not sensor.is_dead}


def _summarize_sensor(track: Track, columns_by_axis: Mapping[str, int]) -> SensorSummary:
    values = track.values[:, list(columns_by_axis.values())].astype(np.float64)
    # An axis that the device did not record does not invalidate the other axes.
    is_recorded = ~np.isnan(values).all(axis=0)
    values = values[:, is_recorded]
    values = values[~np.isnan(values).any(axis=1)]
    mean = np.full(len(AXES), np.nan)
    if not values.size:
        return SensorSummary(mean, is_missing=True, is_constant=False)
    axis_indices = np.array([AXES.index(axis) for axis in columns_by_axis])
    mean[axis_indices[is_recorded]] = values.mean(axis=0)
    is_constant = len(values) >= MIN_CONSTANT_FRAMES and bool((values == values[0]).all())
    return SensorSummary(mean, is_missing=False, is_constant=is_constant)


def _check_dead_sensor(
    report: ValidationReport, speaker: str, sensor: str, summaries: Sequence[TrackSummary]
) -> None:
    dead = [summary for summary in summaries if summary.sensors[sensor].is_dead]
    if len(dead) == len(summaries):
        message = (
            f"the sensor {sensor} is dead (NaN or constant) in every utterance of {speaker}; "
            "prepare the data without that sensor or that speaker"
        )
        report.add_issue(EMA_SCRIPT, dead[0].line, "a dead sensor", message)
        return
    for summary in dead:
        if summary.sensors[sensor].is_constant:
            message = f"the sensor {sensor} is dead (constant); mark missing samples as NaN"
            report.add_issue(
                EMA_SCRIPT, summary.line, "a dead sensor", message, invalidates_key=True
            )
        else:
            message = f"the sensor {sensor} is dead (NaN), so it is masked in this utterance"
            report.add_issue(EMA_SCRIPT, summary.line, "a missing sensor", message, is_warning=True)


def _check_reference_sensor(
    report: ValidationReport, sensor: str, summaries: Sequence[TrackSummary]
) -> None:
    present = [summary for summary in summaries if not summary.sensors[sensor].is_missing]
    if not present:
        return
    means = np.nan_to_num([summary.sensors[sensor].mean for summary in present])
    shifts = np.linalg.norm(means - np.median(means, axis=0), axis=1)
    errors = []
    for summary, shift in zip(present, shifts, strict=True):
        movement = max(summary.reference_motion.get(sensor, 0), shift)
        if movement > REFERENCE_TOLERANCE_MM:
            message = (
                f"the reference sensor {sensor} moves by {movement:.1f} mm, over the limit of "
                f"{REFERENCE_TOLERANCE_MM:g} mm; correct for head movement first"
            )
            errors.append((summary.line, message))
    _add_speaker_errors(report, "a moving reference sensor", errors, len(summaries))


def _check_position_steps(
    report: ValidationReport,
    speaker: str,
    sensors: Sequence[str],
    summaries: Sequence[TrackSummary],
) -> None:
    """Report steps as warnings, because the order of the keys may not be that of recording."""
    shifts_by_line: dict[Line, list[str]] = {}
    for sensor in sensors:
        if not (live := [summary for summary in summaries if not summary.sensors[sensor].is_dead]):
            continue
        means = np.array([summary.sensors[sensor].mean for summary in live])
        for step in find_position_steps(means[:, np.isfinite(means).all(axis=0)]):
            description = f"{sensor} by {step.size_mm:.1f} mm"
            shifts_by_line.setdefault(live[step.index].line, []).append(description)
    for line, shifts in shifts_by_line.items():
        message = (
            f"there is a step in {speaker}'s sensor positions from this utterance on "
            f"({', '.join(shifts)}), as after a change of coordinate frame or a reattached "
            "sensor; align the two parts, exclude one, or give them different speaker names"
        )
        report.add_issue(EMA_SCRIPT, line, "a step in sensor positions", message, is_warning=True)


def _add_speaker_errors(
    report: ValidationReport, kind: str, errors: Sequence[tuple[Line, str]], utterance_count: int
) -> None:
    """Report an error of most of a speaker's utterances once, as an error of the preparation."""
    if 2 * len(errors) > utterance_count:
        line, message = errors[0]
        message += f" ({len(errors)} of this speaker's {utterance_count} utterances)"
        report.add_issue(EMA_SCRIPT, line, kind, message)
        return
    for line, message in errors:
        report.add_issue(EMA_SCRIPT, line, kind, message, invalidates_key=True)


def _find_unit_error(means: Mapping[str, Vector]) -> str:
    positions = [means[name] for name in (*FRONT_SENSORS, *TONGUE) if name in means]
    offsets = [first - second for first, second in itertools.combinations(positions, 2)]
    # Both x and z are required, because two sensors can coincide along a single axis.
    distances = [
        np.sqrt(np.nansum(offset**2)) for offset in offsets if not np.isnan(offset[[0, 2]]).any()
    ]
    if not distances or MIN_SPAN_MM <= (span := max(distances)) <= MAX_SPAN_MM:
        return ""
    cause = "look like cm, or are normalized" if span < MIN_SPAN_MM else "are in a smaller unit"
    return f"the sensors are at most {span:.3g} apart: the values {cause}; they must be in mm"


def _find_axis_error(means: Mapping[str, Vector]) -> str:
    front = next((name for name in FRONT_SENSORS[:3] if name in means), "")
    # The tongue tip may be directly above the jaw sensor, so that pair is not compared.
    tongue = TONGUE[1:] if front == "jaw" else TONGUE
    rearmost = next((name for name in tongue[::-1] if name in means), "")
    tongue_body = "tongue_back" if "tongue_back" in means else "tongue_mid"
    lower = "lower_lip" if "lower_lip" in means else "jaw"
    # A bunched tongue is steep, so if a front sensor verifies the axes, only its order is checked.
    for first, second, axis, min_fraction, relation in (
        (front, rearmost, 0, MIN_AXIS_FRACTION, "in front of"),
        ("tongue_tip", tongue_body, 0, 0 if front else MIN_AXIS_FRACTION, "in front of"),
        ("upper_lip", lower, 2, MIN_AXIS_FRACTION, "above"),
        ("left_corner", "right_corner", 1, MIN_AXIS_FRACTION, "to the left of"),
    ):
        if first not in means or second not in means:
            continue
        offset = means[first] - means[second]
        if offset[axis] < min_fraction * np.abs(np.nan_to_num(offset)).max():
            return (
                f"{first} is not {relation} {second}: the axes or the sensors look swapped; "
                "x must point forward, y left and z up"
            )
    return ""
