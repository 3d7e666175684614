"""Removing head movement with sensors that are fixed to the head, and rotating to the bite plane.

The names of reference sensors start with `ref`. A bite plate carries `bite_front` and either
`bite_left` and `bite_right`, or `bite_back`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.sensors import AXES, build_sensor_track, group_sensor_columns
from pyaai.formats.track import Track
from pyaai.utils.arrays import Matrix, Vector

MIN_REFERENCES = 3
# If the sensors are nearer than this to one line, noise determines the rotation about that line.
MIN_SPREAD_MM = 3.0
# The head is rigid, so a larger residual of the fit means a loose or mistracked sensor.
MAX_RESIDUAL_MM = 3.0
# A sensor that moves farther than this from its median is not stationary.
REFERENCE_TOLERANCE_MM = 2.0


@dataclass(frozen=True)
class HeadPose:
    """The (sensors, 3) positions, in mm, that the reference sensors have in corrected data."""

    sensors: tuple[str, ...]
    positions: Matrix


@dataclass(frozen=True)
class BitePlane:
    """The (3,) position of `bite_front` in mm, and the (3, 3) unit rows forward, left and up."""

    origin: Vector
    axes: Matrix

    def rotate(self, track: Track) -> Track:
        """Convert the head-corrected `track` to this frame, keeping only its position channels."""
        sensors = list(group_sensor_columns(track.channels))
        rotated = (_get_positions(track, sensors) - self.origin) @ self.axes.T
        return build_sensor_track(track.times, rotated, sensors)


def find_reference_sensors(channels: Sequence[str]) -> list[str]:
    """Return the names of the reference sensors among `channels`."""
    return [name for name in group_sensor_columns(channels) if name.lower().startswith("ref")]


def measure_reference_motion(track: Track) -> dict[str, float]:
    """Return the 95th percentile of each reference sensor's distance from its median, in mm."""
    motion = {}
    for sensor in find_reference_sensors(track.channels):
        positions = track.values[:, list(group_sensor_columns(track.channels)[sensor].values())]
        if len(positions := positions[np.isfinite(positions).all(axis=1)]):
            distances = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
            motion[sensor] = float(np.percentile(distances, 95))
    return motion


def is_fixed(sensor: str) -> bool:
    """Return whether `sensor` is on the skull or the bite plate, rather than on an articulator."""
    return sensor.lower().startswith(("ref", "bite_"))


def compute_mean_pose(track: Track) -> HeadPose:
    """Return the typical pose of the head in `track`, in the track's own axes."""
    sensors = tuple(find_reference_sensors(track.channels))
    if len(sensors) < MIN_REFERENCES:
        raise InputError(
            f"head correction needs {MIN_REFERENCES} sensors whose names start with ref, and "
            f"there are {len(sensors)}; name them in the sensor map, or if the device has "
            "removed head movement already, set --head-corrected"
        )
    points = _get_positions(track, sensors)
    if not len(points := points[np.isfinite(points).all(axis=(1, 2))]):
        raise InputError(f"no frame has all of {', '.join(sensors)}; check the sensor map")
    # Averaging a rotating head would shrink it, so all frames are first aligned with a typical one.
    typical_frame = points[np.abs(points - np.median(points, axis=0)).sum(axis=(1, 2)).argmin()]
    rotations, translations = fit_rigid_transform(points, typical_frame)
    positions = np.median(points @ rotations + translations, axis=0)
    if not _spans_plane(positions):
        raise InputError(
            f"the sensors {', '.join(sensors)} lie on one line, so they do not determine the "
            "head's rotation"
        )
    return HeadPose(sensors, positions)


def fit_bite_plane(track: Track) -> BitePlane:
    """Return the bite plane of `track`, a bite-plate recording without head movement."""
    medians = {}
    for name in filter(is_fixed, group_sensor_columns(track.channels)):
        if np.isnan(positions := _get_positions(track, [name])[:, 0]).all():
            raise InputError(f"the sensor {name} has no data; check the sensor map")
        medians[name] = np.nanmedian(positions, axis=0)
    axes = _compute_plate_axes(medians)
    return BitePlane(medians["bite_front"], axes)


def compute_bite_plane_pose(track: Track) -> HeadPose:
    """Return the pose that puts `track`'s `bite_front` at the origin, with x forward and z up."""
    pose = compute_mean_pose(track)
    plane = fit_bite_plane(correct_head(track, pose))
    positions = (pose.positions - plane.origin) @ plane.axes.T
    if positions[:, 2].mean() < 0:
        raise InputError(
            "the reference sensors would be below the bite plane; check whether bite_left and "
            "bite_right, which are the speaker's own left and right, are swapped"
        )
    return HeadPose(pose.sensors, positions)


def correct_head(track: Track, pose: HeadPose) -> Track:
    """Transform each frame of `track` rigidly, so that its reference sensors match `pose`.

    A frame becomes NaN if it has fewer than three reference sensors, or if a residual exceeds
    `MAX_RESIDUAL_MM`. Only position channels are returned.
    """
    references = _get_positions(track, pose.sensors)
    sensors = list(group_sensor_columns(track.channels))
    points = _get_positions(track, sensors)
    corrected = np.full(points.shape, np.nan)
    residuals = np.full(len(points), np.nan)
    # Frames that have the same subset of reference sensors are fitted together.
    masks, mask_indices = np.unique(
        np.isfinite(references).all(axis=2), axis=0, return_inverse=True
    )
    for mask_index, is_present in enumerate(masks):
        if _spans_plane(target := pose.positions[is_present]):
            frames = mask_indices.ravel() == mask_index
            observed = references[frames][:, is_present]
            rotations, translations = fit_rigid_transform(observed, target)
            corrected[frames] = points[frames] @ rotations + translations
            errors = observed @ rotations + translations - target
            residuals[frames] = np.linalg.norm(errors, axis=2).max(axis=1)
    if np.isnan(residuals).all():
        raise InputError(f"no frame has three of {', '.join(pose.sensors)}; check the sensor map")
    if (residual := np.nanmedian(residuals)) > MAX_RESIDUAL_MM:
        raise InputError(
            f"the sensors {', '.join(pose.sensors)} deviate by {residual:.1f} mm from a rigid "
            "body; one of them is loose, was reattached, or is not on the head"
        )
    corrected[residuals > MAX_RESIDUAL_MM] = np.nan
    return build_sensor_track(track.times, corrected, sensors)


def fit_rigid_transform(points: Matrix, target: Matrix) -> tuple[Matrix, Matrix]:
    """Return the R and t for which `points @ R + t` is nearest to `target` (Kabsch's method).

    `points` is (frames, N, 3) and `target` (N, 3); R is (frames, 3, 3) and t (frames, 1, 3).
    """
    centres, target_centre = points.mean(axis=1, keepdims=True), target.mean(axis=0)
    left, _, right = np.linalg.svd((points - centres).mT @ (target - target_centre))
    # Exclude reflections, which fit three points equally well.
    left[:, :, -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    rotations = left @ right
    return rotations, target_centre - centres @ rotations


def compute_head_alignment(
    template: Track, has_plate: bool, is_corrected: bool, /
) -> Callable[[Track], Track]:
    """Return a function that converts the recordings of a session to one coordinate frame.

    Args:
        template: The recording that defines the frame.
        has_plate: Whether `template` is a bite-plate recording. If so, the frame is its bite
            plane, and otherwise its own axes and head position.
        is_corrected: Whether the device has removed head movement. If so, recordings are only
            rotated, after a check that their reference sensors are stationary.
    """
    if not is_corrected:
        pose = compute_bite_plane_pose(template) if has_plate else compute_mean_pose(template)
        return lambda track: correct_head(track, pose)
    _check_stationary(template)
    plane = fit_bite_plane(template) if has_plate else None

    def align_track(track: Track) -> Track:
        _check_stationary(track)
        # Concatenation with the template also reveals a displacement between the recordings.
        shared = [name for name in track.channels if name in template.channels and is_fixed(name)]
        times = np.concatenate([template.times, track.times])
        values = np.vstack([template.select(shared).values, track.select(shared).values])
        _check_stationary(Track(times, values, tuple(shared)))
        return plane.rotate(track) if plane else track

    return align_track


def _check_stationary(track: Track) -> None:
    for sensor, motion in measure_reference_motion(track).items():
        if motion > REFERENCE_TOLERANCE_MM:
            raise InputError(
                f"the reference sensor {sensor} moves by {motion:.1f} mm; removing head "
                f"movement needs {MIN_REFERENCES} sensors named ref* in the sensor map"
            )


def _get_positions(track: Track, sensors: Sequence[str]) -> Matrix:
    """Return the (frames, sensors, 3) positions of `sensors`."""
    columns = group_sensor_columns(track.channels)
    if incomplete := [name for name in sensors if len(columns.get(name, ())) < len(AXES)]:
        raise InputError(f"head correction needs x, y and z of {', '.join(incomplete)}")
    indices = [[columns[name][axis] for axis in AXES] for name in sensors]
    return track.values[:, indices].astype(np.float64)


def _spans_plane(points: Matrix) -> bool:
    if len(points) < MIN_REFERENCES:
        return False
    return bool(np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] >= MIN_SPREAD_MM)


def _compute_plate_axes(positions: dict[str, Vector]) -> Matrix:
    """Return the unit rows forward, left and up, from each sensor's (3,) position."""
    if {"bite_front", "bite_left", "bite_right"} <= set(positions):
        left_corner, right_corner = positions["bite_left"], positions["bite_right"]
        forward = _normalize_vector(positions["bite_front"] - (left_corner + right_corner) / 2)
        up = _normalize_vector(np.cross(forward, left_corner - right_corner))
        return np.array([forward, np.cross(up, forward), up])
    if {"bite_front", "bite_back", "ref_nose"} <= set(positions):
        forward = _normalize_vector(positions["bite_front"] - positions["bite_back"])
        left = _normalize_vector(np.cross(positions["ref_nose"] - positions["bite_front"], forward))
        return np.array([forward, left, np.cross(forward, left)])
    raise InputError(
        "a bite plane needs bite_front with bite_left and bite_right, "
        "or with bite_back and ref_nose; name them in its sensor map"
    )


def _normalize_vector(vector: Vector) -> Vector:
    if (length := np.linalg.norm(vector)) < MIN_SPREAD_MM:
        raise InputError("the bite plate's sensors are too near one line to define a plane")
    return vector / length
