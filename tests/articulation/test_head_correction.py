import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pyaai.articulation.head_correction import (
    compute_bite_plane_pose,
    compute_mean_pose,
    correct_head,
    fit_rigid_transform,
    measure_reference_motion,
)
from pyaai.errors import InputError
from pyaai.formats.ema import EmaReadOptions, read_track
from pyaai.formats.sensors import build_sensor_track

FRAME_COUNT = 40
HEAD = {"ref_nose": (5, 0, 70), "ref_left": (-110, 70, 20), "ref_right": (-105, -72, 25)}
PLATES = [
    {"bite_front": (0, 0, 0), "bite_left": (-35, 22, 0), "bite_right": (-35, -22, 0)},
    {"bite_front": (0, 0, 0), "bite_back": (-40, 0, 0)},
]
TONGUE = {"tongue_tip": np.linspace((-10, 0, -8), (-20, 2, 6), FRAME_COUNT)}


def make_recording(sensors, seed=None):
    """Return `sensors` in the head's frame or, with a `seed`, under random head movement."""
    points = np.stack([np.broadcast_to(p, (FRAME_COUNT, 3)) for p in sensors.values()], 1).astype(
        float
    )
    if seed is not None:
        rng = np.random.default_rng(seed)
        rotations = Rotation.from_rotvec(rng.normal(0, 2, 3)) * Rotation.from_rotvec(
            rng.normal(0, 0.2, (FRAME_COUNT, 3))
        )
        points = points @ rotations.as_matrix() + rng.normal(100, 8, (FRAME_COUNT, 1, 3))
    return build_sensor_track(np.arange(FRAME_COUNT) / 100, points, sensors)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from(PLATES))
def test_head_frame_is_recovered(seed, plate):
    moving = make_recording(HEAD | TONGUE, seed)
    corrected = correct_head(
        moving, compute_bite_plane_pose(make_recording(plate | HEAD, seed + 1))
    )
    np.testing.assert_allclose(corrected.values, make_recording(HEAD | TONGUE).values, atol=1e-8)
    assert (
        min(measure_reference_motion(moving).values())
        > 5
        > 1e-8
        > max(measure_reference_motion(corrected).values())
    )


def test_rigid_transform_matches_scipy():
    points, target = np.random.default_rng(0).normal(size=(2, 5, 3))
    rotation, _ = Rotation.align_vectors(target - target.mean(0), points - points.mean(0))
    np.testing.assert_allclose(
        fit_rigid_transform(points[None], target)[0][0], rotation.as_matrix().T
    )


def test_missing_and_mistracked_references():
    sensors = HEAD | {"ref_incisor": (0, 0, 5)} | TONGUE
    moving, expected = make_recording(sensors, 0), make_recording(sensors)["tongue_tip_z"]
    moving.values[3, :3] = moving.values[4, :6] = np.nan
    moving.values[5, :3] += 30
    expected[4:6] = np.nan
    corrected = correct_head(moving, compute_mean_pose(make_recording(sensors)))
    np.testing.assert_allclose(corrected["tongue_tip_z"], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ({"ref_a": (0, 0, 0), "ref_b": (50, 0, 0)}, "needs 3 sensors"),
        ({"ref_a": (0, 0, 0), "ref_b": (50, 1, 0), "ref_c": (99, 0, 0)}, "one line"),
        (HEAD | {"ref_nose": (np.nan,) * 3}, "no frame has all"),
        (HEAD | {"ref_nose": np.linspace((0, 0, 0), (0, 0, 200), FRAME_COUNT)}, "loose"),
        (HEAD, "needs bite_front"),
        (HEAD | PLATES[1] | {"bite_back": (np.nan,) * 3}, "bite_back has no data"),
        (HEAD | PLATES[0] | {"bite_left": (-35, -22, 0), "bite_right": (-35, 22, 0)}, "swapped"),
    ],
)
def test_invalid_sensors_are_rejected(sensors, message):
    with pytest.raises(InputError, match=message):
        compute_bite_plane_pose(make_recording(sensors, 0))


def test_a_real_bite_plane_recording(shared):
    # The sockets are those in the notebook that comes with the recording.
    sensors = {"10": "ref_right", "9": "ref_left", "11": "ref_nose", "4": "incisor"}
    sensors |= {"5": "lower_lip", "7": "bite_front", "1": "bite_left", "8": "bite_right"}
    raw = read_track(
        shared / "samples/ndi/knight_occlusal_001.tsv", EmaReadOptions(sensors=sensors)
    )
    corrected = correct_head(raw, compute_bite_plane_pose(raw))
    assert (
        max(measure_reference_motion(corrected).values())
        < max(measure_reference_motion(raw).values()) / 2
    )
    right, left, nose, incisor, lip, *plate = np.median(corrected.values, axis=0).reshape(-1, 3)
    np.testing.assert_allclose([*plate[0], plate[1][2], plate[2][2]], 0, atol=0.2)
    assert left[1] > 50 and right[1] < -50 and max(left[0], right[0]) < incisor[0] - 80
    assert nose[2] > 50 > incisor[2] > 0 > lip[2]
