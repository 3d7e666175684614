"""Third-party files against expected_values from a reader that shares no code with ours."""

import csv
import json

import numpy as np
import pytest

from pyaai.formats.audio import read_audio
from pyaai.formats.ema import EmaReadOptions, read_ema_file, read_track
from pyaai.formats.labels import read_labels

NAMES = {
    "hprc": {"TT": "tongue_tip", "LL": "lower_lip", "JAW": "jaw"},
    "mocha": {"tt": "tongue_tip", "td": "tongue_back", "ll": "lower_lip"},
    "xrmb": {"UL": "upper_lip", "T1": "tongue_tip", "T4": "tongue_back"},
}


def read_tsv_rows(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert rows
    return rows


def check_audio(audio, row):
    assert (len(audio.samples), audio.rate) == (int(row["frames"]), int(row["rate_hz"]))
    assert audio.samples[int(row["frame"])] * 32768 == int(row["value"])


def check_track(track, row):
    frame, context = int(row["frame"]), f"{row['file']} {row['sensor']}"
    sensor = NAMES.get(row["file"].split("/")[0], {}).get(row["sensor"], row["sensor"])
    assert len(track.times) == int(row["frames"]), context
    assert track.times[frame] == pytest.approx(float(row["time_s"]), abs=1e-6), context
    assert 1 / np.median(np.diff(track.times)) == pytest.approx(float(row["rate_hz"]), rel=5e-3)
    expected_values = {f"{sensor.replace(' ', '_')}_{axis}": row[f"{axis}_mm"] for axis in "xyz"}
    for channel, expected_value in (
        expected_values if row["value"] == "-" else {sensor: row["value"]}
    ).items():
        if expected_value == "-":
            assert channel not in track.channels, context
        else:
            expected = pytest.approx(float(expected_value), abs=1e-3, nan_ok=True)
            assert track[channel][frame] == expected, context
            assert np.isnan(track[channel]).sum() == int(row["missing_frames"]), context


def test_tracks_match_the_expected_values(shared):
    for row in read_tsv_rows(shared / "samples/expected.tsv"):
        path = shared / "samples" / row["file"]
        if row["sensor"] == "audio":
            check_audio(read_audio(path), row)
        else:
            check_track(read_track(path), row)
            if row["axes"] != "as-stored":
                check_track(read_track(path, EmaReadOptions(axes=row["axes"])), row)


def test_labels_match_the_expected_values(shared):
    for row in read_tsv_rows(shared / "samples/expected_labels.tsv"):
        tiers, name = read_labels(shared / "samples" / row["file"]), json.loads(row["tier_name"])
        tier = {t.name: t for t in tiers}[name] if row["tier"] == "-" else tiers[int(row["tier"])]
        item = tier.intervals[int(row["item"])]
        assert (tier.name, tier.points) == (name, row["kind"] == "point"), row
        assert (len(tier.intervals), item.label) == (int(row["items"]), json.loads(row["label"]))
        expected = float(row["start_s"]), float(row["end_s"])
        assert (item.start, item.end) == pytest.approx(expected, abs=1e-6), row


@pytest.mark.parametrize("stem", ["ag500/synthetic", "ag501/synthetic_v002", "ag501/0022"])
def test_text_exports_agree_with_their_files(shared, stem):
    text, binary = (read_track(shared / f"samples/{stem}.{end}") for end in ("txt", "pos"))
    assert text.channels == binary.channels
    frames = len(text.times)
    np.testing.assert_allclose(text.to_matrix(), binary.to_matrix()[:frames], atol=0.0051)


def test_both_forms_of_mocha_agree(shared):
    text = read_track(shared / "samples/mocha/fsew0_001.ema")
    binary = read_track(shared / "samples/mocha/rebuilt/fsew0_001.ema")
    assert text.channels == binary.channels
    np.testing.assert_allclose(text.to_matrix(), binary.to_matrix(), atol=1e-4)


def test_hprc_includes_audio_and_sentence(shared):
    recording = read_ema_file(shared / "samples/hprc/F01_B01_S01_R01_N.mat")
    assert recording.audio.rate == 44100
    assert recording.audio.duration == pytest.approx(2.61, abs=0.02)
    assert "birch" in recording.text.lower()


@pytest.mark.parametrize(
    "name",
    ["vbr.mp3", "cbr.mp3", "piped.flac", "memo.m4a", "browser.webm", "noeos.opus", "plus44.wav"],
)
def test_ordinary_audio_is_read_to_its_end(shared, name):
    assert 3.16 < read_audio(shared / "cases" / name).duration < 3.22


@pytest.mark.parametrize(
    "name", ["write_table.txt", "timetable.csv", "excel_unicode.txt", "workspace.mat", "v73.mat"]
)
def test_ordinary_tables_give_the_same_track(shared, name):
    jaw_x = np.array([10.125, 10.25, 10.5, 10.75, 11])
    track = read_track(shared / "cases" / name, EmaReadOptions(rate=200))
    np.testing.assert_array_equal(track.to_matrix().T, [np.arange(5) / 200, jaw_x, -jaw_x / 2])
