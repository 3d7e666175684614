"""Tract variables: constrictions of the vocal tract, computed from sensors in the x-z plane.

    LA    lip aperture             distance from upper_lip to lower_lip
    LP    lip protrusion           lower_lip x, minus the speaker's median
    JA    jaw opening              distance from upper_lip to jaw
    T?CL  constriction location    the speaker's median x, minus the sensor's: positive is backwards
    T?CD  constriction degree      minimum distance from the sensor to the palate

TT is tongue_tip, TM is tongue_mid and TB is tongue_back. All variables are in mm.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyaai.articulation.palate import (
    compute_palate_offsets,
    compute_upper_hull,
    remove_spikes,
    select_highest_points,
)
from pyaai.errors import InputError
from pyaai.formats.sensors import TONGUE
from pyaai.formats.track import Track
from pyaai.utils.arrays import Matrix, Vector

REQUIRED_SENSORS = {
    "LA": ("upper_lip", "lower_lip"),
    "LP": ("lower_lip",),
    "JA": ("upper_lip", "jaw"),
    "TTCL": ("tongue_tip",),
    "TTCD": ("tongue_tip",),
    "TMCL": ("tongue_mid",),
    "TMCD": ("tongue_mid",),
    "TBCL": ("tongue_back",),
    "TBCD": ("tongue_back",),
}
CENTRED_SENSORS = ("lower_lip", *TONGUE)
MAX_PALATE_GAP_MM = 20
# The lips are closed in about 5% of the frames of running speech.
CLOSED_LIP_PERCENTILE = 2


@dataclass(frozen=True)
class TractReference:
    """The anatomy of one speaker, in mm.

    Attributes:
        centres: The median x of the lower lip and of each tongue sensor.
        palate: (points, 2) x and z. It is empty if the speaker has no tongue sensor.
        is_measured: Whether `palate` is a trace, rather than an estimate from tongue positions.
        median_positions: The (2,) median x and z of each sensor.
        closed_lip_distance: The distance between the lip sensors when the lips are closed, or None
            if it is unknown.
    """

    centres: dict[str, float]
    palate: Matrix
    is_measured: bool
    median_positions: dict[str, Vector] = field(default_factory=dict)
    closed_lip_distance: float | None = None


def list_available_variables(channels: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the tract variables that can be computed from `channels`."""
    missing = find_missing_variables(channels)
    return tuple(name for name in REQUIRED_SENSORS if name not in missing)


def find_missing_variables(channels: Sequence[str]) -> dict[str, list[str]]:
    """Map each tract variable that `channels` do not provide to the channels that it lacks."""
    missing = {
        name: [channel for channel in _list_required_channels(name) if channel not in channels]
        for name in REQUIRED_SENSORS
    }
    return {name: absent for name, absent in missing.items() if absent}


class ReferenceStatistics:
    """Accumulates one speaker's tracks for a `TractReference`."""

    def __init__(self) -> None:
        self._channel_medians: dict[str, list[float]] = {}
        self._lip_distances: list[Vector] = []
        self._tongue_points: Matrix = np.empty((0, 2))

    def add(self, track: Track) -> None:
        """Accumulate one utterance's `track` of sensor positions."""
        for channel, values in zip(track.channels, track.values.T, strict=True):
            if len(valid_values := values[~np.isnan(values)]):
                median = float(np.median(valid_values))
                self._channel_medians.setdefault(channel, []).append(median)
        for sensor in TONGUE:
            if set(channels := [f"{sensor}_x", f"{sensor}_z"]) <= set(track.channels):
                points = np.vstack(
                    [self._tongue_points, remove_spikes(track.select(channels).values)]
                )
                self._tongue_points = select_highest_points(points)
        if set(channels := _list_required_channels("LA")) <= set(track.channels):
            lips = track.select(channels).values
            distances = np.hypot(*(lips[:, :2] - lips[:, 2:]).T)
            self._lip_distances.append(distances[~np.isnan(distances)].astype(np.float32))

    def build_reference(self, palate: Matrix | None) -> TractReference:
        """Return the reference, with the (points, 2) trace `palate` in mm if there is one.

        Without a trace, the palate is estimated by the upper convex hull of all tongue positions.
        """
        medians = {name: float(np.median(values)) for name, values in self._channel_medians.items()}
        centres = {name: medians[f"{name}_x"] for name in CENTRED_SENSORS if f"{name}_x" in medians}
        sensors = [channel.removesuffix("_x") for channel in medians if channel.endswith("_x")]
        positions: dict[str, Vector] = {
            sensor: np.array([medians[f"{sensor}_x"], medians[f"{sensor}_z"]])
            for sensor in sensors
            if f"{sensor}_z" in medians
        }
        closed_distance = None
        if len(distances := np.concatenate([[], *self._lip_distances])):
            closed_distance = float(np.percentile(distances, CLOSED_LIP_PERCENTILE))
        tongue = self._tongue_points
        if palate is None or not len(tongue):
            outline = compute_upper_hull(tongue) if len(tongue) else tongue
            return TractReference(centres, outline, False, positions, closed_distance)
        gap_mm = np.hypot(*compute_palate_offsets(palate, tongue).T).min()
        if gap_mm > MAX_PALATE_GAP_MM:
            raise InputError(
                f"the tongue never comes within {gap_mm:.0f} mm of the palate; "
                "give the trace in the sensors' frame (x forward, z up)"
            )
        return TractReference(centres, palate, True, positions, closed_distance)


def fit_reference(tracks: Iterable[Track], palate: Matrix | None = None) -> TractReference:
    """Measure one speaker from `tracks` and, optionally, the (points, 2) trace `palate` in mm.

    Each median is the median of the tracks' own medians.
    """
    statistics = ReferenceStatistics()
    for track in tracks:
        statistics.add(track)
    return statistics.build_reference(palate)


def compute_tract_variables(
    track: Track, reference: TractReference, names: Sequence[str] = ()
) -> Track:
    """Return the tract variables `names` of `track`, or all that its sensors provide, in mm.

    Missing samples stay missing. Standard deviations are propagated to first order, assuming that
    the errors of the channels are independent.
    """
    if not (names := tuple(names) or list_available_variables(track.channels)):
        raise InputError(
            "no tract variable can be computed: they need lip or tongue sensors under the "
            f"toolkit's names, but the channels are {', '.join(track.channels)}"
        )
    values, deviations = [], []
    for name in names:
        inputs = track.select(_list_required_channels(name))
        value, gradient = _compute_variable(name, inputs.values.astype(np.float64), reference)
        values.append(value)
        if inputs.deviations is not None:
            deviations.append(np.linalg.norm(gradient * inputs.deviations, axis=1))
    deviation_matrix = np.column_stack(deviations) if deviations else None
    return Track(track.times, np.column_stack(values), names, deviation_matrix)


def _list_required_channels(name: str) -> list[str]:
    axes = "x" if name.endswith(("LP", "CL")) else "xz"
    return [f"{sensor}_{axis}" for sensor in REQUIRED_SENSORS[name] for axis in axes]


def _compute_variable(
    name: str, values: Matrix, reference: TractReference
) -> tuple[Vector, Matrix]:
    """Return the (frames,) variable `name` and, up to sign, its gradient in `values`."""
    if values.shape[1] == 1:
        centred_x = values[:, 0] - reference.centres.get(REQUIRED_SENSORS[name][0], np.nan)
        return centred_x if name == "LP" else -centred_x, np.ones_like(values)
    if not name.endswith("CD"):
        offsets: Matrix = values[:, :2] - values[:, 2:]
    elif len(reference.palate):
        offsets = compute_palate_offsets(reference.palate, values)
    else:
        offsets = np.full_like(values, np.nan)
    angle = np.arctan2(offsets[:, 1], offsets[:, 0])
    direction = np.column_stack([np.cos(angle), np.sin(angle)])
    return np.hypot(*offsets.T), np.tile(direction, len(REQUIRED_SENSORS[name]))
