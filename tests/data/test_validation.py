import numpy as np
import pytest

from pyaai.data.repair import repair_data_dir
from pyaai.data.validation import validate_data_dir
from pyaai.data.validation.position_steps import find_position_steps
from pyaai.data.validation.tracks import find_axis_error
from pyaai.errors import InputError
from pyaai.formats.audio import Audio, write_audio
from pyaai.formats.sensors import build_sensor_track
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.tables.writer import TableWriter

POSITIONS = {
    "upper_lip": (12, 0, 4),
    "lower_lip": (9, 0, -22),
    "tongue_back": (-48, 1, 6),
    "ref_nose": (5, 0, 60),
}
CHANNELS = tuple(f"{sensor}_{axis}" for sensor in POSITIONS for axis in "xyz")
KEYS = [f"{speaker}-{number}" for speaker in "ab" for number in (1, 2, 3)]


def write_test_data(path, change=lambda positions: positions, keys=()):
    """Write 1 s utterances, passing the (frames, sensor, axis) positions of `keys` to `change`."""
    rng = np.random.default_rng(0)
    utterances = []
    for key in KEYS:
        movement = rng.normal(size=(100, 4, 3)) * [[2], [3], [3], [0.2]]
        positions = np.array(list(POSITIONS.values())) + movement + 100 * (key[0] == "b")
        values = (change(positions) if key in keys else positions).reshape(-1, len(CHANNELS))
        track = Track(np.arange(len(values)) / 100, values, CHANNELS)
        utterances.append(Utterance(key, key[0], Audio(np.zeros(8000), 8000), track, "ma"))
    return write_data_dir(path, utterances).path


def make_assignment(index, value):
    def change(positions):
        positions[index] = value
        return positions

    return change


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def list_issues(path):
    return [line.replace(f"{path}/", "") for line in validate_data_dir(path).format_lines()]


def test_valid_data_passes_with_gaps_and_any_origin(tmp_path):
    assert (
        list_issues(write_test_data(tmp_path, make_assignment(np.s_[10:50, 2], np.nan), KEYS)) == []
    )


@pytest.mark.parametrize("keys", [["b-2"], KEYS[3:]], ids=["utterance", "speaker"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p / 10, "look like cm"),
        (lambda p: p * [[100], [100], [100], [1]], "smaller unit"),
        (lambda p: p * [-1, 1, 1], "not in front of"),
        (lambda p: p * [1, 1, -1], "not above"),
        (lambda p: p[..., [2, 1, 0]], "swapped"),
        (lambda p: p[..., [1, 0, 2]], "swapped"),
        (lambda p: p[..., [0, 2, 1]], "swapped"),
        (make_assignment(np.s_[:, 2], 0), "tongue_back is dead"),
        (lambda p: p + np.linspace(-3, 3, 100)[:, None, None], "ref_nose moves"),
        (lambda p: p[:45], "the EMA ends at 0.44 s"),
        (make_assignment(np.s_[3, 0], np.inf), "infinite"),
        (make_assignment(np.s_[:], np.nan), "no data"),
    ],
)
def test_implausible_ema_is_located(tmp_path, change, cause, keys):
    first = f"ema.scp:{KEYS.index(keys[0]) + 1}: {keys[0]}: "
    assert any(
        x.startswith(first) and cause in x
        for x in list_issues(write_test_data(tmp_path, change, keys))
    )
    assert all(issue.line > 3 for issue in validate_data_dir(tmp_path).errors)


@pytest.mark.parametrize(
    ("locations", "expected"),
    [
        ({"jaw": (-5, 0, -25), "tongue_tip": (-10, 0, -5)}, ""),
        (
            {"lower_lip": (9, 0, -9), "tongue_tip": (-45, 0, 0), "tongue_back": (-12, 0, 0)},
            "tongue_tip",
        ),
    ],
)
def test_axes_are_checked_with_few_sensors(locations, expected):
    track = build_sensor_track(np.zeros(1), np.array([list(locations.values())]), locations)
    assert find_axis_error(track).partition(" ")[0] == expected


def test_head_movement_between_utterances_is_reported(tmp_path):
    (line,) = list_issues(write_test_data(tmp_path, lambda positions: positions + 3, ["a-2"]))
    assert line.startswith("ema.scp:2: a-2: the reference sensor ref_nose moves by 5.")


def test_a_sensor_missing_from_one_utterance_is_only_a_warning(tmp_path):
    (line,) = list_issues(write_test_data(tmp_path, make_assignment(np.s_[:, 2], np.nan), ["a-2"]))
    assert "ema.scp:2: warning" in line and not validate_data_dir(tmp_path).errors
    assert validate_data_dir(
        write_test_data(tmp_path, make_assignment(np.s_[:, 2], np.nan), KEYS[:3])
    ).errors


@pytest.fixture
def invalid_data(tmp_path):
    write_test_data(tmp_path)
    replace_text(tmp_path / "utt2spk", "a-1 a\na-2 a\n", "a-2 a\na-1 a\na-1 a\n")
    replace_text(tmp_path / "text", "b-3 ma", "c-1 ma")
    replace_text(tmp_path / "spk2utt", " a-3", "")
    (tmp_path / "wav/a-3.wav").unlink()
    (tmp_path / "phones.ctm").write_text("a-1 1 0 0.5 m\nb-1 1 0.5 -0.25 a\n")
    return tmp_path


def test_all_errors_are_reported_in_one_pass(invalid_data):
    write_audio(invalid_data / "wav/a-1.wav", Audio(np.zeros(16000), 16000))
    expected = [
        "phones.ctm:2: b-1: the interval 0.5 to 0.25 s is reversed",
        "spk2utt:1: a: the line disagrees with utt2spk on a-3",
        "text:6: c-1: the key is not in utt2spk",
        "utt2spk:2: a-1: the key is not sorted",
        "utt2spk:3: a-1: the key is a duplicate of line 2",
        "utt2spk:7: b-3: the key is missing from text",
        "wav.scp:1: a-1: the audio is 16000 Hz, but most of a's is 8000 Hz",
        "wav.scp:3: a-3: wav/a-3.wav: No such file",
    ]
    for line, start in zip(list_issues(invalid_data), expected, strict=True):
        assert line.startswith(start)


def test_label_files_of_every_format_are_checked(tmp_path):
    (write_test_data(tmp_path) / "labels").mkdir()
    grid = '"ooTextFile"\n"TextGrid"\n0 1 <exists> 1\n"IntervalTier" "p" 0 1 1\n0.9 0.1 "a"\n'
    (tmp_path / "labels/a-1.TextGrid").write_text(grid)
    (tmp_path / "labels/a-2.lab").write_text("0.3 0.2 a\n0.3 0.4 b\n0.6 0.5 c\n")
    (tmp_path / "all.mlf").write_text('#!MLF!#\n"*/b-1.lab"\nword\n.\n')
    (tmp_path / "words.ctm").write_text("b-2 1 0 9 ma\n")
    locations = ["all.mlf", "labels/a-1.TextGrid:5", "labels/a-2.lab:1", "labels/a-2.lab:3"]
    assert [line.split(": ")[0] for line in list_issues(tmp_path)] == [*locations, "words.ctm:1"]
    assert len(validate_data_dir(tmp_path).errors) == 4


def test_repair_lists_what_it_removes_and_keeps_a_backup(invalid_data):
    before = {path.name: path.read_bytes() for path in invalid_data.iterdir() if path.is_file()}
    result = repair_data_dir(invalid_data)
    assert list_issues(invalid_data) == [] and list(DataDir(invalid_data).utt2spk) == [
        "a-1",
        "a-2",
        "b-2",
    ]
    assert [line.split()[2].split("/")[-1] for line in result.removals] == [
        *("a-3", "b-1", "b-3", "utt2spk:3:", "text:6:")
    ]
    for name, data in before.items():
        assert data in [
            p.read_bytes() for p in (invalid_data / name, result.backup / name) if p.exists()
        ]
    assert repair_data_dir(invalid_data).backup is None and (invalid_data / "wav/b-1.wav").exists()


def test_repair_removes_conflicts_but_never_all_utterances(tmp_path):
    write_test_data(tmp_path, lambda positions: positions / 10, KEYS)
    replace_text(tmp_path / "text", "a-1 ma\n", "a-1 ma\na-1 ba\n")
    assert repair_data_dir(tmp_path).utterance_count == 5 and "a-1" not in DataDir(tmp_path).text
    replace_text(tmp_path / "wav.scp", "/wav/", "/unmounted/")
    with pytest.raises(InputError, match="nothing was changed"):
        repair_data_dir(tmp_path)
    assert len(DataDir(tmp_path).utt2spk) == 5


def test_kaldi_directory_with_segments_and_no_ema_is_checked(tmp_path):
    write_audio(tmp_path / "r.wav", Audio(np.zeros(16000), 8000))
    with TableWriter(f"ark,scp:{tmp_path}/feats.ark,{tmp_path}/feats.scp") as writer:
        for key in ("s-1", "s-2"):
            writer.write(key, np.zeros((98, 13)))
    files = {
        "wav.scp": f"r cat '{tmp_path}/r.wav' |",
        "segments": "s-1 r 0 1\ns-2 r 1 -1",
        "utt2spk": "s-1 s\ns-2 s",
        "spk2utt": "s s-1 s-2",
        "text": "s-1 HELLO\ns-2",
        "spk2gender": "s f",
        "reco2dur": "r 2",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert list_issues(tmp_path) == []
    (tmp_path / "segments").write_text("s-1 r 1 0.5\ns-2 r 1 3\n")
    first, second = list_issues(tmp_path)
    assert first.startswith("segments:1: s-1: ") and "1 to 0.5 s is reversed" in first
    assert second.startswith("segments:2: s-2: ") and "lasts 2.000 s" in second
    (tmp_path / "segments").write_text("s-1 r 0 1 0\ns-2 r 1 2 1\n")
    (line,) = list_issues(tmp_path)
    assert line.startswith("segments:2: s-2: ") and "channel" in line
    (tmp_path / "segments").write_text("s-1 r 0 1\ns-2 q 0 1\n")
    assert "segments:2: s-2: its recording q is missing from wav.scp" in list_issues(tmp_path)
    assert repair_data_dir(tmp_path).utterance_count == 1 and list_issues(tmp_path) == []


def test_windows_files_pass_with_a_warning_and_are_repaired(tmp_path):
    text = (write_test_data(tmp_path) / "utt2spk").read_text()
    (tmp_path / "utt2spk").write_text("\ufeff" + text.replace(" ", "\t"), newline="\r\n")
    assert [issue.is_warning for issue in validate_data_dir(tmp_path).issues] == [True]
    assert (
        not repair_data_dir(tmp_path).removals
        and (tmp_path / "utt2spk").read_bytes() == text.encode()
    )


def test_wrong_rate_is_detected_on_short_utterances(tmp_path):
    (line,) = list_issues(write_test_data(tmp_path, lambda p: p[:81], KEYS[3:]))
    assert "warning: b-1: b's EMA lasts 0.80 times as long as the audio" in line


@pytest.mark.parametrize(("tip_x", "expected"), [(-35, False), (-45, True)])
def test_steep_tongue_is_valid_but_reversed_tongue_is_not(tip_x, expected):
    locations = np.array([[[10.0, 0, 5], [tip_x, 0, -15], [-40, 0, 5]]])
    track = build_sensor_track(np.zeros(1), locations, ["upper_lip", "tongue_tip", "tongue_back"])
    assert bool(find_axis_error(track)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_position_step_is_found_but_drift_is_not(seed):
    rng = np.random.default_rng(seed)
    positions, index = rng.normal(0, 0.6, (200, 2)), rng.integers(10, 190)
    assert not find_position_steps(positions + np.linspace(0, 30, 200)[:, None])
    positions[index:] += [3, 4]
    (step,) = find_position_steps(positions)
    assert step.index == index and step.size_mm == pytest.approx(5, abs=0.6)


def test_position_step_is_reported_at_its_first_utterance(tmp_path):
    rng, utterances = np.random.default_rng(0), []
    for number in range(12):
        positions = np.array([[12, 0, 4], [9, 0, -22]]) + rng.normal(0, 2, (100, 2, 3))
        positions[..., 0] += 8 * (number >= 5)
        track = build_sensor_track(np.arange(100) / 100, positions, ["upper_lip", "lower_lip"])
        utterances.append(Utterance(f"a-{number:02}", "a", Audio(np.zeros(8000), 8000), track))
    (line,) = list_issues(write_data_dir(tmp_path, utterances).path)
    assert line.startswith("ema.scp:6: warning: a-05: there is a step in a's sensor positions")
    assert "upper_lip by " in line and "lower_lip by " in line


def test_unreadable_file_is_reported_with_its_line(tmp_path):
    (write_test_data(tmp_path) / "text").write_bytes(b"a-1 ma\na-2 \xff\n")
    (line,) = list_issues(tmp_path)
    assert line.startswith("text: line 2 ") and "UTF-8" in line
    with pytest.raises(InputError, match="nothing was changed"):
        repair_data_dir(tmp_path)
