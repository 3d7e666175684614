import itertools
import re

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pyaai.data.splits import split_prompts
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed

REFERENCES = "1 ref_right\n2 ref_left\n3 ref_nose\n"
SENSORS = "4 upper_lip\n5 lower_lip\n6 jaw\n7 tongue_tip\n8 tongue_mid\n9 tongue_back\n"
PLATE = "4 bite_front\n5 bite_left\n6 bite_right\n"
SETTINGS = """\
--sensor-map=sensors.txt
--bite-plane=pos/0001.pos
--bite-map=bite.txt
--prompts=prompts.csv
--exclude=2
"""
PROMPTS = ["Good morning!", "Why not?", "你好", "seven", "Café"]


@pytest.fixture
def write_session(write_miniature):
    def write(directory="anna", speaker_number=1, settings=""):
        root = write_miniature("ag501", directory, speaker_number=speaker_number)
        (root / "sensors.txt").write_text(REFERENCES + SENSORS)
        (root / "bite.txt").write_text(REFERENCES + PLATE)
        (root / "session.conf").write_text(SETTINGS + settings)
        texts = [*PROMPTS, *(prompt.upper().rstrip("!?") for prompt in PROMPTS)]
        lines = "".join(f"{number},{prompt}\r\n" for number, prompt in enumerate(texts, 3))
        (root / "prompts.csv").write_text("sweep,prompt\r\n" + lines, encoding="utf-8-sig")
        return root

    return write


@pytest.fixture
def run_import(run_tool, tmp_path):
    def run(*args, check=True):
        result = run_tool("corpus-import-folder", *args, tmp_path / "data", check=check)
        assert check or result.returncode == 1
        return DataDir(tmp_path / "data/all") if check else result.stderr

    return run


def test_head_movement_is_removed_and_audio_offset_is_applied(write_session, run_import, get_truth):
    data = run_import("--low-pass", 0, "--audio-offset", 0.1, write_session())
    assert list(data.utt2spk) == [f"anna-{number:04}" for number in range(3, 13)]
    assert len(data.channels) == 12
    for key, track in data.tracks():
        expected = get_truth(int(key[-2:])).track.select(data.channels)
        np.testing.assert_allclose(track.values, expected.values[: len(track.times)], atol=0.01)
        assert track.times[0] == pytest.approx(0.1)


def test_sessions_and_speakers_share_one_split(write_session, run_import, tmp_path):
    write_session("lab/anna day 1", settings="--speaker=Anna Li")
    write_session("lab/anna day 2", settings="--speaker=Anna Li")
    write_session("lab/ben", speaker_number=2, settings="--audio-offset=0.2")
    data = run_import("--audio-offset", 0.1, tmp_path / "lab")
    assert data.speakers == ["Anna_Li", "ben"] and "Anna_Li-anna_day_2-0003" in data.utt2spk
    assert {round(track.times[0], 3) for _, track in data.tracks()} == {0.1, 0.2}
    splits = [
        read_keyed(tmp_path / "data" / name / "utt2prompt") for name in ("train", "dev", "test")
    ]
    assert [len(part) for part in splits] == [18, 6, 6]
    assert [len(set(part.values())) for part in splits] == [3, 1, 1]
    assert len({prompt for part in splits for prompt in part.values()}) == 5


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("session.conf", "--exclude=1,2", "give --sensor-map"),
        ("session.conf", SETTINGS + "--exclude=99", "no recording 99 to exclude"),
        ("session.conf", SETTINGS + "--exclude=", "prompts.csv has no text for 0002"),
        ("session.conf", SETTINGS + "--lexicon=x", "session.conf:6: --lexicon applies to all"),
        ("session.conf", SETTINGS + "--low-pass=x", "session.conf:6: argument --low-pass"),
        ("session.conf", SETTINGS + "--head-corrected", "0001.pos: the reference sensor ref_"),
        ("session.conf", SETTINGS + "--ema-files=*.pos", "has the same stem as"),
        ("session.conf", SETTINGS + "--transcripts=prompts.csv", "no pronunciation for 'Good'"),
        # Without a bite plane, the device's own axes are left.
        ("session.conf", "--sensor-map=sensors.txt\n--exclude=1,2", "look swapped"),
        ("bite.txt", REFERENCES + SENSORS, "0001.pos: a bite plane needs"),
    ],
)
def test_invalid_session_options_give_error_messages(
    write_session, run_import, file, text, message
):
    root = write_session()
    (root / file).write_text(text)
    assert message in run_import(root, check=False)


def test_a_moving_head_is_refused_if_it_cannot_be_corrected(write_session, run_import):
    root = write_session()
    (root / "session.conf").write_text("--sensor-map=sensors.txt\n--exclude=1,2")
    (root / "sensors.txt").write_text("3 ref_nose\n" + SENSORS)
    assert "0003.pos: the reference sensor ref_nose moves" in run_import(root, check=False)


def test_mview_files_provide_their_audio(write_miniature, run_import):
    data = run_import("--exclude", "F01_palate", write_miniature("hprc") / "F01")
    assert len(data.utt2spk) == 8 and next(data.waves())[1].rate == 44100


@given(st.lists(st.text(min_size=1, max_size=3), min_size=3, max_size=60, unique=True))
def test_any_prompts_fill_all_sets_whatever_their_order(prompts):
    splits = split_prompts({"a": prompts}, 0.1, 0.1)
    assert splits == split_prompts({"b": prompts[::-1] * 2, "c": prompts}, 0.1, 0.1)
    assert splits.keys() == set(prompts)
    for name, fraction in (("train", 0.8), ("dev", 0.1), ("test", 0.1)):
        count = list(splits.values()).count(name)
        assert count >= 1 and abs(count - fraction * len(prompts)) < 1.5


def test_speakers_with_other_prompts_each_get_all_three_sets():
    texts = {"a": list("abcd"), "b": list("efgh"), "c": list("abcdefghijklmnop")}
    splits = split_prompts(texts, 0.1, 0.1)
    assert all(
        {splits[p] for p in prompts} == {"train", "dev", "test"} for prompts in texts.values()
    )


def test_ndi_repetitions_are_grouped_by_prompt_pattern(run_import, get_truth, tmp_path):
    """The Wave has corrected these files, so that they need only be rotated to the bite plane."""
    directory, rotation = tmp_path / "wave", Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
    directory.mkdir()

    def write(stem, times, points):
        block = "\tU-P0{}-CH{}\tFrame\tState\tQ0\tQx\tQy\tQz\tTx\tTy\tTz"
        lines = ["Wav Time" + "".join(block.format(1 + i // 2, i % 2) for i in range(6))]
        for time, frame in zip(times, points @ rotation + 50, strict=True):
            cells = (f"\tU\t1\tOK\t1\t0\t0\t0\t{x}\t{y}\t{z}" for x, y, z in frame)
            lines.append(f"{time}{''.join(cells)}")
        (directory / f"{stem}.tsv").write_text("\n".join(lines))

    write("bite", [0, 0.01], np.tile([[0, 0, 0], [-35, 20, 0], [-35, -20, 0]], (2, 2, 1)))
    for number, repetition in itertools.product(range(3), "ab"):
        write(f"S{number} repetition {repetition}", *get_truth(number).sample_ema(100))
        soundfile.write(
            directory / f"S{number} repetition {repetition}.wav",
            get_truth(number).sample_audio(16000),
            16000,
        )
    (directory / "S1 repetition a.lab").write_text("0 0.5 m\n")
    (directory / "S2 repetition a.PHN").write_text("0 4000 b\n4000 9600 a\n")
    (tmp_path / "map").write_text(re.sub(r"\d", lambda n: str(int(n[0]) - 3), SENSORS))
    (tmp_path / "bite").write_text("1 bite_front\n2 bite_left\n3 bite_right\n")
    options = ["--sensor-map", tmp_path / "map", "--bite-map", tmp_path / "bite", "--low-pass", 0]
    options += ["--bite-plane", directory / "bite.tsv", "--prompt-pattern", "^S[0-9]+", directory]
    assert "set --head-corrected" in run_import(*options, check=False)
    data = run_import("--head-corrected", *options)
    np.testing.assert_allclose(
        dict(data.tracks())["wave-S2_repetition_b"]["jaw_z"],
        get_truth(2).sample_ema(100)[1][:, 2, 2],
        atol=1e-4,
    )
    assert list(read_keyed(tmp_path / "data/dev/utt2prompt").values()) in [
        [f"s{n}"] * 2 for n in range(3)
    ]
    assert (data.path / "phones.ctm").read_text().splitlines() == [
        "wave-S1_repetition_a 1 0.0000 0.5000 m",
        "wave-S2_repetition_a 1 0.0000 0.2500 b",
        "wave-S2_repetition_a 1 0.2500 0.3500 a",
    ]


def test_real_ag501_sweep_is_nearly_unchanged(shared, run_import, tmp_path):
    for kind in ("pos", "wav"):
        (tmp_path / "real" / kind).mkdir(parents=True)
        for number in (1, 2, 3):
            path = tmp_path / f"real/{kind}/{number:04}.{kind}"
            path.symlink_to(shared / f"samples/ag501/0023.{kind}")
    sensors = "4 jaw\n5 tongue_back\n6 tongue_mid\n7 tongue_tip\n8 upper_lip\n9 lower_lip\n"
    (tmp_path / "map").write_text(REFERENCES + sensors)
    _, track = next(run_import("--sensor-map", tmp_path / "map", tmp_path / "real").tracks())
    # The file was corrected by Carstens's software already, so little may change.
    stored = np.fromfile(shared / "samples/ag501/0023.pos", "<f4")
    stored = stored[-len(track.times) * 16 * 7 :].reshape(-1, 16, 7)
    assert np.sqrt(np.mean((track["tongue_tip_z"] - stored[:, 6, 2]) ** 2)) < 0.3


@pytest.fixture
def write_csv_session(get_truth, tmp_path):
    """Write CSV files as labs export them: y is up, and the frames are numbered."""

    def write(directory, numbers=range(3)):
        (directory := tmp_path / directory).mkdir(parents=True)
        names = ",".join(f"{sensor}_{axis}" for sensor in SENSORS.split()[1::2] for axis in "xy")
        for number in numbers:
            times, points = get_truth(number).sample_ema(100)
            rows = np.c_[times, np.arange(len(times)), points[..., ::2].reshape(len(times), -1)]
            header = f"time,frame,{names}"
            np.savetxt(
                directory / f"t{number}.csv", rows, delimiter=",", header=header, comments=""
            )
            soundfile.write(
                directory / f"t{number}.wav", get_truth(number).sample_audio(16000), 16000
            )
        return directory

    return write


def test_vertical_y_requires_axes_and_frame_counter_is_excluded(write_csv_session, run_import):
    directory = write_csv_session("anna")
    assert "give --axes=x,-,y" in run_import(directory, check=False)
    channels = run_import("--axes=x,-,y", directory).channels
    assert channels == tuple(f"{s}_{axis}" for s in SENSORS.split()[1::2] for axis in "xz")


def test_shared_prompt_file_and_ambiguous_sessions_give_warnings(
    write_csv_session, run_tool, tmp_path
):
    write_csv_session("lab/one/a", [0, 1])
    write_csv_session("lab/one/b", [2])
    for directory in write_csv_session("lab/two", [3, 4]), tmp_path / "lab/one":
        (directory / "session.conf").write_text("--speaker=anna")
    (prompts := tmp_path / "prompts").write_text("".join(f"t{n} say {n}\n" for n in range(5)))
    options = ["--axes=x,-,y", "--prompts", prompts, tmp_path / "lab", tmp_path / "data"]
    messages = run_tool("corpus-import-folder", *options).stderr
    assert len(DataDir(tmp_path / "data/all").utt2spk) == 5
    assert "skipping the lines of t3, t4, because" in messages
    assert "one/b are treated as one session" in messages
    assert "two has no --bite-plane" in messages


def test_split_fractions_are_options(write_csv_session, run_import, tmp_path):
    directory = write_csv_session("anna", range(10))
    (directory / "t0.mp4").write_bytes(b"a video, which the WAV file takes precedence over")
    run_import("--axes=x,-,y", "--dev-share=0.2", "--test-share=0.3", directory)
    counts = [len(DataDir(tmp_path / "data" / name).utt2spk) for name in ("train", "dev", "test")]
    assert counts == [5, 2, 3]
    assert "sum to less than 1" in run_import("--test-share=0.95", directory, check=False)
