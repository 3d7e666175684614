"""ema-measure, ema-gestures, and ema-clean on directories."""

import csv
import re
import shutil

import numpy as np
import pytest

import pyaai
from pyaai.formats.audio import write_audio
from pyaai.formats.ema import read_track, write_track
from pyaai.formats.labels import Interval, Tier, read_labels, write_textgrid
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir

CHANNELS = tuple(f"{s}_{axis}" for s in ("upper_lip", "lower_lip", "tongue_tip") for axis in "xz")
TIMES = np.arange(101) / 100
PHONES = [(0, 0.2, ""), (0.2, 0.4, "@"), (0.4, 0.6, "p"), (0.6, 0.8, "=SUM(1,2)"), (0.8, 1, "")]
TIERS = [
    Tier("words", (Interval(0.2, 0.6, "up"),)),
    Tier("phones", tuple(Interval(*phone) for phone in PHONES)),
]


@pytest.fixture
def corpus(tmp_path):
    """Two speakers who close their lips at 0.5 s. Speaker B is twice as large as A."""
    closure = np.exp(-(((TIMES - 0.5) / 0.08) ** 2))
    values = np.add([10, 5, 10, -25, -20, 0], np.outer(closure, [0, 0, 0, 10, 1, 4]))
    for speaker, name, scale in [("A", "a1", 1), ("A", "a2", 1), ("B", "b1", 2)]:
        write_track(tmp_path / f"tracks/{name}.csv", Track(TIMES, scale * values, CHANNELS), "csv")
        write_textgrid(tmp_path / f"labels/{speaker}/{name}.TextGrid", TIERS)
    (tmp_path / "labels/A/a1.lab").write_text("the aligner's input transcript\n")
    return tmp_path


@pytest.fixture
def run_table_tool(run_tool, corpus):
    def run(*arguments):
        run_tool(*arguments, "out.csv", cwd=corpus)
        return read_rows(corpus / "out.csv")

    return run


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def get_numbers(rows, column):
    return np.array([float(row[column] or "nan") for row in rows])


def test_measure_writes_a_row_per_token(run_table_tool):
    rows = run_table_tool("ema-measure", "--tract-variables", "tracks", "labels")
    assert list(rows[0])[:4] == ["file", "label", "start_s", "end_s"]
    assert [row["label"] for row in rows] == ["@", "p", "'=SUM(1,2)"] * 3
    row = rows[7]
    assert (row["file"], row["speaker"], row["previous_label"], row["word"]) == (
        "b1",
        "B",
        "@",
        "up",
    )
    np.testing.assert_allclose(get_numbers(rows[1::3], "LA_mid"), [20, 20, 40], atol=1e-4)
    np.testing.assert_allclose(get_numbers(rows[1::3], "lower_lip_z_max"), [-15, -15, -30])
    assert "TTCD_peak_velocity" in row


def test_z_scored_points_are_equal_for_speakers_of_different_size(run_table_tool, corpus):
    (corpus / "utt2spk").write_text("a1 one\na2 one\nb1 two\n")
    options = ["--z-score", "--utt2spk=utt2spk", "--channels=LA", "--labels=p"]
    rows = run_table_tool("ema-measure", *options, "--points=3", "tracks", "labels")
    assert [row["token"] for row in rows[::3]] == ["a1:1", "a2:1", "b1:1"]
    aperture = 30 - 10 * np.exp(-(((TIMES - 0.5) / 0.08) ** 2))
    expected = ((aperture - aperture.mean()) / aperture.std())[[40, 50, 60]]
    np.testing.assert_allclose(get_numbers(rows, "LA"), np.tile(expected, 3), atol=1e-4)
    rows = run_table_tool("ema-measure", *options, "tracks", "labels")
    np.testing.assert_allclose(get_numbers(rows, "LA_min"), expected[1], atol=1e-4)
    assert np.ptp(get_numbers(rows, "LA_peak_velocity")) < 1e-3


def test_two_named_files_need_no_common_stem(run_table_tool, corpus):
    (corpus / "palate.csv").write_text("x,z\n-30,10\n-19,10\n-10,10\n")
    options = ["--tier=words", "--label-regex=u.", "--channels=TTCD", "--palate=palate.csv"]
    files = ["tracks/a1.csv", "labels/B/b1.TextGrid"]
    (row,) = run_table_tool("ema-measure", *options, "--speaker=S", *files)
    assert (row["file"], row["label"], row["speaker"]) == ("a1", "up", "S")
    assert float(row["TTCD_min"]) == pytest.approx(6, abs=0.01)


def test_measure_reads_a_data_directory(run_table_tool, small_corpus):
    data = DataDir(small_corpus / "dev")
    rows = run_table_tool("ema-measure", "--tract-variables", data.path, data.path / "phones.ctm")
    assert len(rows) == sum(map(len, data.phones.values()))
    key, track = next(data.tracks())
    midpoint = (data.phones[key][2].start + data.phones[key][2].end) / 2
    expected = np.interp(midpoint, track.times, track["tongue_tip_z"])
    assert float(rows[2]["tongue_tip_z_mid"]) == pytest.approx(expected, abs=1e-3)
    assert rows[2]["speaker"] == data.utt2spk[key]


@pytest.mark.filterwarnings("ignore:.*simulated data")
def test_inverted_tracks_use_the_palate_of_their_model(
    run_tool, run_table_tool, corpus, small_corpus, tiny_streaming_model
):
    write_audio(corpus / "a1.wav", next(DataDir(small_corpus / "dev").waves())[1])
    run_tool("aai-invert", "--out-dir=inverted", tiny_streaming_model, "a1.wav", cwd=corpus)
    rows = run_table_tool("ema-measure", "--channels=TTCD", "inverted", "labels")
    model = pyaai.load_model(tiny_streaming_model)
    expected = model.tract_variables(model.invert(corpus / "a1.wav"))["TTCD"][[30, 50, 70]]
    np.testing.assert_allclose(get_numbers(rows, "TTCD_mid"), expected, atol=1e-3)


def test_gestures_writes_a_table_and_textgrids(run_table_tool, corpus):
    rows = run_table_tool("ema-gestures", "--channel=LA", "--textgrid=grids", "tracks", "labels")
    assert list(rows[0])[:11] == [
        *("file", "label", "start_s", "end_s", "gesture_onset_s", "peak_velocity_s"),
        *("nucleus_onset_s", "max_constriction_s", "nucleus_offset_s"),
        *("release_peak_velocity_s", "gesture_offset_s"),
    ]
    assert [row["max_constriction_s"] for row in rows] == ["", "0.500000", ""] * 3
    assert [bool(row["reason"]) for row in rows] == [True, False, True] * 3
    tiers = {tier.name: tier for tier in read_labels(corpus / "grids/b1.TextGrid")}
    assert list(tiers) == ["words", "phones", "LA gestures", "LA nuclei", "LA landmarks"]
    assert tiers["LA landmarks"].intervals[3] == Interval(0.5, 0.5, "MAXC")
    command = ["ema-gestures", "--channel=tongue_tip", "--textgrid=grids", "tracks", "labels"]
    with pytest.raises(AssertionError, match="may have been edited"):
        run_table_tool(*command)
    run_table_tool(*command, "--overwrite")
    assert read_labels(corpus / "grids/b1.TextGrid")[-1].name == "tongue_tip landmarks"


def test_unmatched_files_are_reported_and_an_earlier_table_is_not_a_track(run_tool, corpus):
    shutil.copy(corpus / "tracks/a1.csv", corpus / "tracks/extra.csv")
    (corpus / "tracks/a2.csv").unlink()
    for _ in range(2):
        arguments = ["--labels=p,k", "tracks", "labels", "tracks/table.csv"]
        messages = run_tool("ema-measure", *arguments, cwd=corpus).stderr
    assert re.findall(r"(?m)warning: .* (\w+)$", messages) == ["extra", "a2", "k"]
    assert len(read_rows(corpus / "tracks/table.csv")) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ema-measure tracks labels tracks/a1.csv", "input"),
        ("ema-measure --labels=P tracks labels out.csv", "no token is selected"),
        ("ema-measure --z-score tracks labels/A out.csv", "needs the speaker"),
        ("ema-measure --channels=velum_z tracks labels out.csv", "velum_z"),
        ("ema-measure tracks/b1.csv labels/A out.csv", "has the stem"),
        ("ema-gestures --channel=LA --textgrid=labels/A tracks labels/A out.csv", "input labels"),
        ("ema-clean tracks tracks", "also the input directory"),
    ],
)
def test_invalid_command_changes_no_file(run_tool, corpus, command, message):
    def read_files():
        return {path: path.read_bytes() for path in corpus.rglob("*") if path.is_file()}

    expected = read_files()
    result = run_tool(*command.split(), cwd=corpus, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert read_files() == expected


def test_clean_filters_a_directory_tree_and_keeps_deviations(run_tool, tmp_path):
    slow, fast = np.sin(2 * np.pi * np.outer([2, 30], TIMES))
    track = Track(TIMES, (slow + fast)[:, None], ("jaw_z",), np.full((len(TIMES), 1), 0.5))
    write_track(tmp_path / "A/x.1.csv", track, "csv")
    command = ["ema-clean", "--to=npz", tmp_path, tmp_path / "clean"]
    run_tool(*command)
    assert "x.1.npz exists" in run_tool(*command, check=False).stderr
    run_tool(*command, "--low-pass=10", "--overwrite")
    assert list(tmp_path.rglob("*.npz")) == [tmp_path / "clean/A/x.1.npz"]
    cleaned = read_track(tmp_path / "clean/A/x.1.npz")
    np.testing.assert_allclose(cleaned["jaw_z"], slow, atol=0.01)
    np.testing.assert_allclose(cleaned.deviations, 0.5)
