"""Options of ema-head-correct and ema-tract-variables that no recipe uses."""

import numpy as np

from pyaai.formats.ema import read_track, write_track
from pyaai.formats.palate import write_palate
from pyaai.formats.sensors import build_sensor_track

POSITIONS = {
    "ref_nose": (5, 0, 70),
    "ref_left": (-99, 70, 20),
    "ref_right": (-99, -70, 20),
    "bite_front": (0, 0, 0),
    "bite_back": (-40, 0, 0),
    "tongue_tip": (-10, 0, -5),
}


def write_recording(path, offsets):
    """Write `POSITIONS`, translated by one of `offsets` in each frame."""
    points = np.array(list(POSITIONS.values()), float) + np.reshape(offsets, (-1, 1, 1))
    write_track(path, build_sensor_track(np.arange(len(points)) / 100, points, POSITIONS), "csv")


def test_pose_gives_the_head_position_of_another_recording(run_tool, tmp_path):
    write_recording(tmp_path / "pose.csv", [7, 7])
    write_recording(tmp_path / "moving.csv", [0, 10, 20])
    run_tool("ema-head-correct", "--pose=pose.csv", "moving.csv", "out.csv", cwd=tmp_path)
    np.testing.assert_allclose(read_track(tmp_path / "out.csv")["tongue_tip_z"], 2, atol=1e-4)


def test_head_corrected_data_is_only_moved_to_the_bite_plane(run_tool, tmp_path):
    write_recording(tmp_path / "stationary.csv", [7, 7])
    write_recording(tmp_path / "moving.csv", [0, 10, 20])
    command = ["ema-head-correct", "--head-corrected", "--bite-plane=stationary.csv"]
    run_tool(*command, "stationary.csv", "out.csv", cwd=tmp_path)
    np.testing.assert_allclose(read_track(tmp_path / "out.csv")["tongue_tip_z"], -5, atol=1e-4)
    result = run_tool(*command, "moving.csv", "out.csv", cwd=tmp_path, check=False)
    assert "ref_nose moves by" in result.stderr


def test_tract_variables_of_one_file_use_its_palate(run_tool, tmp_path):
    write_recording(tmp_path / "in.csv", [0, 0])
    write_palate(tmp_path / "palate.csv", np.array([[-40, 9], [-10, 3]]))
    run_tool("ema-tract-variables", "--palate=palate.csv", "in.csv", "out.csv", cwd=tmp_path)
    np.testing.assert_allclose(read_track(tmp_path / "out.csv")["TTCD"], 8, atol=1e-4)
