"""The fixed anatomy around the sensors in the midsagittal view, which page/mouth.js draws.

The display frame is in mm, with x forward, z up and the head upright. Its origin is at the upper
incisors, on the line where the lips meet. Points in the x-z plane are complex numbers, x + iz.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyaai.articulation.palate import select_highest_points
from pyaai.articulation.tract_variables import REQUIRED_SENSORS, TractReference, fit_reference
from pyaai.formats.sensors import TONGUE, build_sensor_track, group_sensor_columns
from pyaai.formats.tiers import Tier
from pyaai.formats.track import Track
from pyaai.simulator.vocal_tract import compute_palate_height, compute_palate_outline
from pyaai.utils.arrays import Matrix, Vector

LIPS = ("upper_lip", "lower_lip")
DRAWN_SENSORS = (*LIPS, "jaw", *TONGUE, "velum")
UPPER_LIP_X = 12.0
# The upper lip's part of the distance between the lip sensors at closure.
UPPER_LIP_FRACTION = 0.45
# In an upright head, the direction from the lower to the upper lip sensor, and from the tongue
# sensors to the lips. Both are typical of the speakers of MOCHA-TIMIT and USC-TIMIT.
UPRIGHT_LIP_DIRECTION = np.exp(1j * np.radians(87))
UPRIGHT_TONGUE_DIRECTION = np.exp(1j * np.radians(-12))
PALATE_X = np.linspace(-8, -62, 10)
# An estimated palate is at most this far below that of the standard mouth, in mm.
MAX_PALATE_DROP = 3.0
# The jaw sensor's height at closure above its median, in mm.
JAW_CLOSURE_RISE = 3.0

# Used only if no reference gives the lip distance at closure.
TYPICAL_CLOSED_LIP_DISTANCE = 16.0
MIN_UNCONFIRMED_LIP_GAP = 2.0
BILABIAL_LABELS = frozenset({"p", "b", "m", "pʰ"})
CONNECTED_SPEECH_SECONDS = 10.0
CONNECTED_SPEECH_LIP_RANGE = 8.0

# The rest positions on the standard mouth that tract variables are shown on.
STANDARD_UPPER_LIP_Z = 8.0
STANDARD_JAW_SETBACK = 13.0
STANDARD_TONGUE_X = dict(zip(TONGUE, (-14.0, -30.0, -48.0), strict=True))
STANDARD_VARIABLES = {"LA": 22.0, "TTCD": 8.0, "TMCD": 7.0, "TBCD": 7.0}


@dataclass(frozen=True)
class Anatomy:
    """The transform to the display frame, and the dimensions of the head in that frame.

    Attributes:
        rotation: The anticlockwise rotation from the track's frame, in radians.
        translation: The translation that follows it, in mm.
        rest_pose: The median position of each sensor that is drawn.
        closed_lip_distance: The vertical distance between the lip sensors at closure, in mm.
        palate_z: The (points,) heights of the palate at PALATE_X, in mm.
        description: Where these values came from, for the reader of the page.
    """

    rotation: float
    translation: complex
    rest_pose: Mapping[str, complex]
    closed_lip_distance: float
    palate_z: Vector
    description: str

    def serialize(self) -> dict[str, Any]:
        """Return the JSON object that the Mouth class of page/mouth.js takes."""
        rear_x = min((self.rest_pose[s].real for s in TONGUE if s in self.rest_pose), default=-45)
        jaw = self.rest_pose.get("jaw")
        return {
            "rotation": self.rotation,
            "translation": _to_pair(self.translation),
            "sensors": list(self.rest_pose),
            "restPose": {sensor: _to_pair(point) for sensor, point in self.rest_pose.items()},
            "upperLipThickness": UPPER_LIP_FRACTION * self.closed_lip_distance,
            "lowerLipThickness": (1 - UPPER_LIP_FRACTION) * self.closed_lip_distance,
            "closedJaw": None if jaw is None else _to_pair(jaw + 1j * JAW_CLOSURE_RISE),
            "tongueRootX": min(-54, rear_x - 17),
            "palate": [_to_pair(point) for point in PALATE_X + 1j * self.palate_z],
        }


def build_anatomy(
    tracks: Sequence[Track], reference: TractReference | None, tiers: Sequence[Tier] = ()
) -> Anatomy | None:
    """Return the anatomy for `tracks`, or None if they have neither both lips nor LA.

    Args:
        tracks: The tracks that will be drawn; the first one decides which sensors are. They may
            have no frames if `reference` is complete.
        reference: The speaker's anatomy in the tracks' frame. What it lacks is estimated from
            `tracks`.
        tiers: Labels, in which a bilabial consonant shows that the lips close in `tracks`.
    """
    is_posed = _needs_posed_sensors(tracks[0].channels)
    closed_distance = reference.closed_lip_distance if reference else None
    if is_posed:
        medians = _build_standard_pose(tracks[0])
    elif reference and set(LIPS) <= reference.median_positions.keys():
        medians = {s: complex(*position) for s, position in reference.median_positions.items()}
    else:
        medians = _measure_median_positions(tracks)
    tracks = [add_posed_sensors(track) for track in tracks]
    sensors = _get_sensor_paths(tracks[0])
    medians = {sensor: point for sensor, point in medians.items() if sensor in sensors}
    if not set(LIPS) <= medians.keys():
        return None

    description = "The dots are sensors, to scale; the outlines around them are schematic. "
    if is_posed:
        description = "The mouth is a standard one, posed to have these tract variables. "
    if closed_distance is None:
        closed_distance, source = _estimate_closed_lip_distance(tracks, tiers)
        description += source
    rotation = 0.0 if is_posed else _estimate_rotation(medians)
    rotor = np.exp(1j * rotation)
    lip_offset = (medians["upper_lip"] - medians["lower_lip"]) * rotor
    # A lip that protrudes beyond the other adds to the sensors' distance but not to the opening.
    closed_distance = max(closed_distance**2 - lip_offset.real**2, 0.25 * closed_distance**2) ** 0.5
    translation = complex(UPPER_LIP_X, UPPER_LIP_FRACTION * closed_distance)
    translation -= medians["upper_lip"] * rotor

    if is_posed:
        palate, is_measured = compute_palate_outline(), True
    else:
        reference = reference or fit_reference(tracks)
        palate, is_measured = reference.palate, reference.is_measured
    palate_z = _fit_palate((palate @ [1, 1j]) * rotor + translation, is_measured)
    rest_pose = {sensor: point * rotor + translation for sensor, point in medians.items()}
    return Anatomy(rotation, translation, rest_pose, closed_distance, palate_z, description.strip())


def add_posed_sensors(track: Track) -> Track:
    """Append sensor positions on a standard mouth to a `track` of tract variables.

    A track that has lip sensors, or has no LA, is returned unchanged. The appended channels have
    NaN deviations.
    """
    if not _needs_posed_sensors(track.channels):
        return track
    zeros = np.zeros(len(track.times))

    def get_variable(name: str) -> Vector:
        return track[name] if name in track.channels else zeros

    upper_x, upper_z = UPPER_LIP_X + 0.5 * get_variable("LP"), STANDARD_UPPER_LIP_Z + zeros
    positions = {
        "upper_lip": (upper_x, upper_z),
        "lower_lip": (UPPER_LIP_X - 1 + get_variable("LP"), upper_z - get_variable("LA")),
    }
    if "JA" in track.channels:
        drop = np.sqrt(np.maximum(track["JA"] ** 2 - STANDARD_JAW_SETBACK**2, 0))
        positions["jaw"] = (upper_x - STANDARD_JAW_SETBACK, upper_z - drop)
    for name in track.channels:
        if name in REQUIRED_SENSORS and name.endswith("CD"):
            (sensor,) = REQUIRED_SENSORS[name]
            x = STANDARD_TONGUE_X[sensor] - get_variable(name.replace("CD", "CL"))
            positions[sensor] = (x, compute_palate_height(x) - track[name])
    stacked = np.array(list(positions.values())).transpose(2, 0, 1)
    return append_channels(track, build_sensor_track(track.times, stacked, positions, "xz"))


def append_channels(track: Track, other: Track) -> Track:
    """Return `track` followed by the channels of `other` that it lacks. Their times are equal."""
    other = other.select([name for name in other.channels if name not in track.channels])
    values = np.hstack([track.values, other.values])
    joined = Track(track.times, values, track.channels + other.channels)
    if track.deviations is None:
        return joined
    added = np.full_like(other.values, np.nan) if other.deviations is None else other.deviations
    return replace(joined, deviations=np.hstack([track.deviations, added]))


def _needs_posed_sensors(channels: Sequence[str]) -> bool:
    return "LA" in channels and not {f"{lip}_{a}" for lip in LIPS for a in "xz"} <= set(channels)


def _build_standard_pose(track: Track) -> dict[str, complex]:
    """Return the rest position of each sensor that the tract variables of `track` determine."""
    variables = {n: value for n, value in STANDARD_VARIABLES.items() if n in track.channels}
    # JA depends on where the sensors were glued, so it has no standard value.
    if "JA" in track.channels and np.isfinite(track["JA"]).any():
        variables["JA"] = float(np.nanmedian(track["JA"]))
    rest = Track(np.zeros(1), np.array([list(variables.values())]), tuple(variables))
    return _measure_median_positions([add_posed_sensors(rest)])


def _get_sensor_paths(track: Track) -> dict[str, Matrix]:
    """Return the (frames,) complex positions of each sensor that can be drawn."""
    return {
        sensor: track.values[:, columns["x"]] + 1j * track.values[:, columns["z"]]
        for sensor, columns in group_sensor_columns(track.channels).items()
        if sensor in DRAWN_SENSORS and {"x", "z"} <= columns.keys()
    }


def _measure_median_positions(tracks: Sequence[Track]) -> dict[str, complex]:
    """Return each sensor's median in the last of `tracks` where it is not always missing."""
    return {
        sensor: complex(np.median(points.real), np.median(points.imag))
        for track in tracks
        for sensor, path in _get_sensor_paths(track).items()
        if len(points := path[np.isfinite(path)])
    }


def _estimate_rotation(medians: Mapping[str, complex]) -> float:
    """Return the mean of the rotations that make the lips and the tongue upright, in radians."""
    upper, lower = (medians[lip] for lip in LIPS)
    directions = [(UPRIGHT_LIP_DIRECTION, upper - lower)]
    if tongue := [medians[sensor] for sensor in TONGUE if sensor in medians]:
        directions.append(
            (UPRIGHT_TONGUE_DIRECTION, (upper + lower) / 2 - sum(tongue) / len(tongue))
        )
    angles = [np.angle(upright * np.conj(actual)) for upright, actual in directions]
    return float(np.angle(np.exp(1j * np.array(angles)).sum()))


def _estimate_closed_lip_distance(
    tracks: Sequence[Track], tiers: Sequence[Tier]
) -> tuple[float, str]:
    """Return the lip sensors' distance at closure in mm, and a sentence on its source.

    The narrowest opening counts as a closure only if there is evidence that the lips close.
    """
    distances = np.empty(0)
    for paths in map(_get_sensor_paths, tracks):
        if set(LIPS) <= paths.keys():
            distances = np.append(distances, np.abs(paths["upper_lip"] - paths["lower_lip"]))
    if np.isfinite(distances).any():
        narrowest, widest = map(float, np.nanpercentile(distances, [1, 99]))
        start, end = tracks[0].times.min(initial=np.inf), tracks[0].times.max(initial=-np.inf)
        intervals = (i for tier in tiers for i in tier.intervals if start <= i.start < i.end <= end)
        is_connected_speech = (
            end - start >= CONNECTED_SPEECH_SECONDS
            and widest - narrowest >= CONNECTED_SPEECH_LIP_RANGE
        )
        if is_connected_speech or any(i.label.lower() in BILABIAL_LABELS for i in intervals):
            return narrowest, "The lips are drawn closed at their narrowest opening."
    else:
        narrowest = np.inf
    distance = min(TYPICAL_CLOSED_LIP_DISTANCE, max(narrowest - MIN_UNCONFIRMED_LIP_GAP, 1))
    return distance, "The speaker's lip thickness is unknown, so the lips are never drawn closed."


def _fit_palate(points: Matrix, is_measured: bool) -> Vector:
    """Return the heights at PALATE_X of a palate through (points,) complex display positions.

    Beyond the ends of `points`, the palate continues parallel to that of the standard mouth.
    """
    x, z = select_highest_points(np.column_stack([points.real, points.imag])).T
    if not len(x):
        return compute_palate_height(PALATE_X)
    heights = z - compute_palate_height(x.clip(PALATE_X[-1], PALATE_X[0]))
    if is_measured:
        return compute_palate_height(PALATE_X) + np.interp(PALATE_X, x, heights)
    # The ends of the tongue's upper hull descend to positions that are far from the palate.
    margin = 0.2 * np.ptp(x)
    offsets = np.interp(PALATE_X.clip(x[0] + margin, x[-1] - margin), x, heights)
    offsets = np.maximum(offsets, np.interp(PALATE_X, x, heights)).clip(min=-MAX_PALATE_DROP)
    smoothed = np.convolve(np.pad(offsets, 1, "edge"), [1 / 3] * 3, "valid")
    return compute_palate_height(PALATE_X) + np.maximum(offsets, smoothed)


def _to_pair(point: complex) -> list[float]:
    return [round(float(point.real), 3), round(float(point.imag), 3)]
