"""ema-convert, ema-head-correct, ema-clean, label-convert and the tract-variable tool and step."""

import numpy as np
import pytest
import scipy.io

from pyaai.formats.audio import Audio
from pyaai.formats.ema import read_track, write_track
from pyaai.formats.palate import write_palate
from pyaai.formats.sensors import build_sensor_track
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir


def test_convert_with_a_map_and_axes(run_tool, tmp_path):
    np.arange(1, 169, dtype="<f4").tofile(tmp_path / "a b.pos")
    (tmp_path / "map").write_text("2 jaw\n")
    options = "--sensor-map", tmp_path / "map", "--axes", "-y,x,z"
    result = run_tool("ema-convert", *options, tmp_path / "a b.pos", "-")
    assert result.stdout == b"time_s,jaw_x,jaw_y,jaw_z\n0.000000,-9,8,10\n0.005000,-93,92,94\n"
    assert "2 frames, 3 channels, 200 Hz" in result.stderr


def test_uneven_frames_reach_htk_by_resampling(run_tool, tmp_path):
    (source := tmp_path / "a.csv").write_text("time_s,a\n0,0\n0.1,1\n0.24,2.4\n0.3,3\n0.4,4\n")
    assert "--resample" in run_tool("ema-convert", source, tmp_path / "a.htk", check=False).stderr
    run_tool("ema-convert", "--resample", 10, source, tmp_path / "a.htk")
    np.testing.assert_allclose(read_track(tmp_path / "a.htk")["col0"], range(5), atol=1e-5)


@pytest.mark.parametrize(("output", "message"), [("a.csv", "would be lost"), ("a.pos", "set --to")])
def test_convert_overwrites_no_recording(run_tool, tmp_path, output, message):
    (tmp_path / "a.csv").write_text("time_s,a\n0,1\n")
    result = run_tool("ema-convert", tmp_path / "a.csv", tmp_path / output, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["time_s,a\n0,1\n"]


def test_head_correction_with_two_maps(run_tool, tmp_path):
    head = np.array([[5, 0, 70], [-99, 70, 20], [-99, -70, 20], [0, 0, 0], [-40, 0, 0.0]])
    moving = (head + np.arange(4)[:, None, None] * 10)[:, :, [1, 2, 0]]
    track = build_sensor_track(np.arange(4) / 100, moving, [f"ch{n}" for n in range(1, 6)])
    write_track(tmp_path / "in.csv", track, "csv")
    references = "1 ref_nose\n2 ref_left\n3 ref_right\n"
    (tmp_path / "map").write_text(references + "5 tongue_back\n")
    (tmp_path / "bite").write_text(references + "4 bite_front\n5 bite_back\n")
    options = "--sensor-map map --bite-plane in.csv --bite-map bite --audio-offset 0.5"
    run_tool("ema-head-correct", *options.split(), "in.csv", "out.csv", cwd=tmp_path)
    still = read_track(tmp_path / "out.csv")
    np.testing.assert_allclose(still.values[:, -3:], [[-40, 0, 0]] * 4, atol=1e-6)
    assert still.times[0] == 0.5


def test_clean(run_tool):
    table = b"a [\n0 0 nan\n0.01 nan nan\n0.02 2 nan\n0.03 3 nan\n0.05 5 nan ]\n"
    result = run_tool("ema-clean", "ark:-", "ark,t:-", stdin=table)
    values = np.array(result.stdout.split()[2:-1], float).reshape(-1, 3)
    np.testing.assert_allclose(values[:, 1], range(6), atol=1e-5)
    assert "1 of them still have missing samples" in result.stderr


def test_clean_one_file(run_tool, tmp_path):
    (tmp_path / "a.csv").write_text("time_s,a\n0,0\n0.01,\n0.02,2\n")
    result = run_tool("ema-clean", "--low-pass", 0, tmp_path / "a.csv", "-")
    assert result.stdout == b"time_s,a\n0.000000,0\n0.010000,1\n0.020000,2\n"


def test_convert_options_for_files_that_lack_metadata(run_tool, tmp_path):
    np.arange(1, 113, dtype="<f4").tofile(tmp_path / "a.pos")
    options = "--from=ag500", "--sockets=8", "--rate=50", "--audio-offset=1", "--to=npz"
    run_tool("ema-convert", *options, tmp_path / "a.pos", tmp_path / "a.out")
    track = read_track(tmp_path / "a.out")
    assert (track.times.tolist(), track["ch8_z"].tolist()) == ([1, 1.02], [52, 108])
    scipy.io.savemat(tmp_path / "a.mat", {"raw": np.zeros((2, 2)), "clean": np.eye(2)})
    result = run_tool("ema-convert", "--variable=clean", "--rate=2", tmp_path / "a.mat", "-")
    assert result.stdout == b"time_s,col0,col1\n0.000000,1,0\n0.500000,0,1\n"


def test_label_times_in_samples_at_another_rate(run_tool, tmp_path):
    (tmp_path / "a.txt").write_text("2000 8000 yes\n")
    result = run_tool(
        "label-convert", "--from=timit", "--sample-rate=8000", tmp_path / "a.txt", "-"
    )
    assert result.stdout == b"0.250000 1.000000 yes\n"


def test_labels_to_a_textgrid_and_on(run_tool, tmp_path):
    (tmp_path / "a.lab").write_text("0.5 1 x\n")
    run_tool("label-convert", tmp_path / "a.lab", tmp_path / "a.TextGrid")
    result = run_tool("label-convert", "--tier", "a", "--to", "htk", tmp_path / "a.TextGrid", "-")
    assert result.stdout == b"5000000 10000000 x\n"


def tongue_at(path, positions):
    utterances = [
        Utterance(
            f"{speaker}-1",
            speaker,
            Audio(np.zeros(1600, np.float32), 16000),
            Track(np.arange(10) / 100, np.tile(xz, (10, 1)), ("tongue_tip_x", "tongue_tip_z")),
        )
        for speaker, xz in positions.items()
    ]
    return write_data_dir(path, utterances).path


def test_dev_takes_its_reference_from_train(run_tool, root, tmp_path):
    train = tongue_at(tmp_path / "the train", {"a": (-10.0, 0), "b": (-10.0, 0)})
    dev = tongue_at(tmp_path / "the dev", {"a": (-13.0, -4), "b": (-13.0, -4), "c": (5.0, 5)})
    write_palate(train / "palate/b.csv", np.array([[-13, 6], [-40, 9]]))
    step = root / "steps/make_tract_variables.sh"
    result = run_tool(step, "--train", train, dev, tmp_path / "the output")
    assert "left out LA: there is no upper_lip_x" in result.stderr
    assert "lacks c" in result.stderr
    made = DataDir(tmp_path / "the output")
    assert made.channels == ("TTCL", "TTCD")
    assert [track.values[0].tolist() for _, track in made.tracks()] == [[3, 5], [3, 10], [0, 0]]
    assert "would be lost" in run_tool(step, dev, dev, check=False).stderr
