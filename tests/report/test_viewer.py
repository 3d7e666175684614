"""What ema-view and aai-invert --view write. tests/report/browser tests how it is displayed."""

import base64
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.formats.audio import Audio, encode_wav, read_audio, write_audio
from pyaai.formats.ema import write_track
from pyaai.formats.labels import Interval, Tier, write_textgrid
from pyaai.formats.track import Track
from pyaai.report import viewer
from pyaai.report.clip import MAX_CLIP_SECONDS, Clip
from pyaai.report.landmarks import read_gesture_tiers
from pyaai.report.options import ViewOptions
from pyaai.report.recording import render_recording_page
from pyaai.report.view_inputs import read_clip
from pyaai.report.viewer import build_viewer_content


@pytest.fixture
def files(utterances, gesture_csv, tmp_path, monkeypatch):
    """Change to a directory with speech.csv, speech.wav, speech.TextGrid and gestures.csv."""
    utterance, _ = utterances[0]
    monkeypatch.chdir(tmp_path)
    write_track("speech.csv", utterance.track, "csv")
    write_audio("speech.wav", utterance.audio)
    tiers = [Tier(name, (Interval(0, 1, f"{name}-label"),)) for name in ("words", "phones")]
    write_textgrid("speech.TextGrid", tiers)
    (tmp_path / "gestures.csv").write_text(gesture_csv)
    return tmp_path


def parse_json(page, name):
    return json.loads(re.search(f'class="{name}-data"[^>]*>(.*?)</script>', page)[1])


def decode_array(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


def decode_audio(page):
    return read_audio(base64.b64decode(re.search(r"audio/wav;base64,([^\"]+)", page)[1]))


def test_tool_embeds_the_chosen_interval_channels_tier_and_gestures(files, utterances, run_tool):
    options = ["--audio", "speech.wav", "--audio-channel", 0, "--labels", "speech.TextGrid"]
    options += ["--tier", "phones", "--gestures", "gestures.csv", "--measured", "speech.csv"]
    options += ["--select", "jaw_z,LA", "--start", 0.3, "--end", 1.3, "--audio-offset", 0.1]
    run_tool("ema-view", *options, "speech.csv", "page.html")

    page = (files / "page.html").read_text()
    clip = parse_json(page, "clip")
    assert [lane["channel"] for lane in parse_json(page, "settings")["lanes"]] == ["jaw_z", "LA"]
    assert (clip["start"], clip["end"]) == pytest.approx((0.3, 1.3), abs=1e-3)
    assert decode_audio(page).duration == pytest.approx(1, abs=1e-3)
    assert [tier["name"] for tier in clip["tiers"]] == ["phones"]
    (gestures,) = clip["gestureTiers"]
    assert gestures["channels"] == ["LA"] and "found for 1 of 2 tokens" in page
    track = utterances[0][0].track
    aperture = np.hypot(*(track[f"upper_lip_{axis}"] - track[f"lower_lip_{axis}"] for axis in "xz"))
    for name, delay in ("track", 0.1), ("overlay", 0):
        times = decode_array(clip[name]["times"], "<f8")
        values = decode_array(clip[name]["values"], "<f4").reshape(-1, len(times))
        expected = np.interp(times - delay, track.times, aperture)
        assert values[clip[name]["channels"].index("LA")] == pytest.approx(expected, abs=1e-3)


def test_omitted_page_argument_does_not_overwrite_a_track(files, run_tool):
    result = run_tool("ema-view", "speech.csv", "gestures.csv", check=False)
    assert result.returncode and "must end in .html" in result.stderr


def test_data_directory_supplies_audio_labels_text_and_anatomy(work):
    clip, simulated = read_clip(str(work / "data/test"), ViewOptions(utterance="b-1"))
    assert simulated and clip.audio and clip.tiers and clip.text == "你好"
    assert clip.details["Millimetres of"] == "speaker b" and clip.track_name == "measured"
    assert clip.reference.closed_lip_distance > 0


def test_mview_file_supplies_its_own_audio(files, utterances):
    utterance, _ = utterances[0]
    write_track("speech.mat", utterance.track, "mat", utterance.audio)
    clip, _ = read_clip("speech.mat", ViewOptions())
    assert clip.audio.duration == pytest.approx(utterance.audio.duration)


def test_inverted_track_names_its_model_and_has_its_anatomy(files, run_tool, tiny_streaming_model):
    options = ["--view", "--speaker", "sim2", "--out-dir", "tracks"]
    run_tool("aai-invert", *options, tiny_streaming_model, "speech.wav")
    run_tool("ema-view", "tracks/speech.csv", "manifest.html")
    (files / "copy.csv").write_bytes((files / "tracks/speech.csv").read_bytes())
    run_tool("ema-view", "--model", tiny_streaming_model, "--speaker", "sim2", "copy.csv", "o.html")

    pages = [(files / n).read_text() for n in ("tracks/speech.html", "manifest.html", "o.html")]
    for page in pages:
        assert tiny_streaming_model.name in page and "training speaker sim2" in page
        assert "SIMULATED" in page and "lip thickness is unknown" not in page
        assert parse_json(page, "settings") == parse_json(pages[0], "settings")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 50}, "no frames from 50"),
        ({"start": 2, "end": 1}, "--start=2 must be"),
        ({"start": float("nan")}, "--start=nan must be"),
        ({"speaker": "a"}, "--model"),
        ({"select": ("velum_z",)}, "speech.csv: .*velum_z"),
        ({"labels": "speech.TextGrid", "tier": ("tones",)}, "no tier 'tones', only .*'words'"),
        ({"audio": "."}, "--utterance must name"),
    ],
)
def test_invalid_options_are_rejected(options, message, files):
    with pytest.raises(InputError, match=message):
        read_clip("speech.csv", ViewOptions(**options))


def test_inputs_of_another_recording_get_a_notice(files, gesture_csv, caplog):
    write_audio("long.wav", Audio(np.full(80000, 0.1, np.float32), 8000))
    header, *_, row = gesture_csv.splitlines()
    (files / "other.csv").write_text(f"{header}\n{row.replace('LA', 'velum')}\n")
    clip, _ = read_clip("speech.csv", ViewOptions(audio="long.wav"), ["other.csv"])
    expected = ["audio ends at 10.0 s", "on other, not on speech", "velum, which the track lacks"]
    for notice, text in zip(clip.notices, expected, strict=True):
        assert text in notice and text in caplog.text


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: text,
        lambda text: "\ufeffGestures\r\n\r\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",,,,,,,,", ",NA" * 7 + ",").replace(",", "\t"),
        lambda text: text + text.partition("\n")[0],
    ],
    ids=["plain", "title and CRLF", "decimal commas", "R with tabs", "repeated header"],
)
def test_gesture_table_is_read_as_spreadsheets_save_it(convert, gesture_csv, tmp_path):
    (path := tmp_path / "gestures.csv").write_text(convert(gesture_csv))
    (tier,) = read_gesture_tiers(path, "speech")
    (gesture,) = tier.gestures
    assert (tier.channel, tier.token_count, gesture.label) == ("LA", 2, "@")
    assert list(gesture.landmarks.values()) == [0.41, 0.46, 0.52, 0.555, 0.6, 0.66, 0.72]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("speech,", "third,", "no single file named 'speech'"),
        ("nucleus_onset_s", "x", "not a table of ema-gestures"),
        ("0.555", "5 55", "line 2: .*'5_55' is not a number"),
        ("0.555,", "", "line 2: the row has 12 cells, not 13"),
    ],
)
def test_invalid_gesture_table_is_rejected(old, new, message, gesture_csv, tmp_path):
    (path := tmp_path / "gestures.csv").write_text(gesture_csv.replace(old, new))
    with pytest.raises(InputError, match=f"gestures.csv: .*{message}"):
        read_gesture_tiers(path, "speech")


@pytest.mark.parametrize(
    ("span", "duration"), [(None, MAX_CLIP_SECONDS), ((3, 5), 2), ((999, -1), 1)]
)
def test_recording_page_holds_its_span_up_to_the_limit(span, duration, caplog):
    recording = encode_wav(Audio(np.full(1_000_000, 0.01, np.float32), 1000))
    track = Track(np.arange(float(duration)), np.zeros((duration, 1)), ("a",))
    model = {"model_name": "m", "coordinate_frame": "", "reference": None, "simulated": False}
    # pytest-xdist cannot transmit a log record that holds an undecodable name.
    name = "caf\udce9" if span else "cafe"
    page = render_recording_page(name, recording, 0, span, track, **model).decode()
    assert decode_audio(page).duration == duration
    assert ("--start 900" in page) == ("--start 900" in caplog.text) == (span is None)


def test_size_limits_are_stated(monkeypatch):
    track = Track(np.arange(50.0), np.zeros((50, 100)), tuple(f"c{i}" for i in range(100)))
    with pytest.raises(InputError, match=r"100 channels.*at most 96"):
        build_viewer_content(Clip("x", track))
    monkeypatch.setattr(viewer, "MAX_TRACK_VALUES", 1000)
    content = build_viewer_content(Clip("x", track), ["c1"])
    assert "1 frame in 5" in content.notices[0]
    assert decode_array(content.clip_data["track"]["times"], "<f8").tolist() == [*range(0, 50, 5)]


def test_viewer_imports_no_slow_library():
    code = "import sys, pyaai.report.recording, pyaai.report.view_inputs; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy", "numba", "torch", "aiohttp"} & set(modules)
