"""The page of aai-live in Chromium, with a WAV file as the microphone."""

import re
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import correlate

import pyaai
from pyaai.formats.audio import read_audio
from pyaai.formats.ema import read_track
from pyaai.signal.resample import resample

ALLOWED = {"permissions": ["microphone"]}


@contextmanager
def start_server(model):
    command = ["aai-live", "--port", "0", "--speaker", "sim2", model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def url(tiny_streaming_model):
    with start_server(tiny_streaming_model) as (_, url):
        yield url


def wait_until_time(page, time):
    page.wait_for_function("t => getViewer().clip.isStreaming && getViewer().time > t", arg=time)


def save_file(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value


@pytest.mark.filterwarnings("ignore:the model was trained on simulated data")
def test_recording_is_shown_replayed_and_saved(
    open_page, url, microphone_wav, tiny_streaming_model
):
    page = open_page(url, **ALLOWED)
    expect(page.locator(".details")).to_contain_text("training speaker sim2")
    tongue = page.locator(".mouth .tongue")
    rest_shape = tongue.get_attribute("d")
    page.get_by_role("button", name="Record").click()
    wait_until_time(page, 2)
    assert tongue.get_attribute("d") != rest_shape
    assert np.isfinite(float(page.inner_text(".lane .value").replace("−", "-")))
    page.get_by_role("button", name="Stop").click()

    wav, csv = save_file(page, "Save WAV"), save_file(page, "Save CSV")
    assert wav.suggested_filename.replace(".wav", ".csv") == csv.suggested_filename
    audio, track = read_audio(wav.path()), read_track(csv.path())
    expected = pyaai.load_model(tiny_streaming_model).invert(wav.path(), speaker="sim2")
    assert track.channels == expected.channels and track.times == pytest.approx(expected.times)
    assert np.abs(track.to_matrix() - expected.to_matrix()).max() < 0.02
    # On a busy machine the fake device drops blocks, so only one of the excerpts must match.
    source = resample(read_audio(microphone_wav), audio.rate).samples
    excerpts = source[: 2 * audio.rate].reshape(20, -1)
    energies = (excerpts**2).sum(axis=1)
    loud_excerpts = excerpts[energies > 0.1 * energies.max()]
    gains = [correlate(audio.samples, e).max() / (e**2).sum() for e in loud_excerpts]
    assert np.abs(np.subtract(gains, 1)).min() < 0.05

    page.get_by_label("Play").click()
    page.wait_for_function("() => getViewer().time > 0.3")
    origin = url.removeprefix("http://")
    assert all(origin in requested for requested in page.requested_urls)


def test_listening_scrolls_discards_old_frames_and_keeps_earlier_recordings(open_page, url):
    page = open_page(url, viewport={"width": 390, "height": 720}, **ALLOWED)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Listen").click()
    wait_until_time(page, 0.1)
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#record")).to_have_text("Stop")
    wait_until_time(page, 0.2)
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Listen").click()
    wait_until_time(page, 2.2)
    assert page.evaluate("getViewer().timeline.view.start") > 0.1

    first_time, audio_start, audio_end = page.evaluate("""() => {
        const {track, waveform} = getViewer().clip;
        livePage.capture.addSamples(new Int16Array(10 * waveform.rate));
        livePage.capture.historySeconds = 5;
        livePage.capture.addSamples(new Int16Array(1));
        return [track.frameCount ? track.getTime(0) : Infinity, waveform.start, waveform.end];
    }""")
    assert audio_end - audio_start == pytest.approx(5, abs=0.001) and first_time >= audio_start
    wait_until_time(page, 12)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Save CSV")).to_be_enabled()
    assert page.locator("#recordings option").all_inner_texts() == ["Recording 1"]


def test_reference_is_overlaid_delayed_and_removed(open_page, url, microphone_wav, tmp_path):
    page = open_page(url, **ALLOWED)
    (tmp_path / "notes.txt").write_text("not audio")
    page.get_by_label("Reference recording").set_input_files(tmp_path / "notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt: ")
    page.errors.clear()  # The browser logs the status 400.

    page.get_by_label("Reference recording").set_input_files(microphone_wav)
    expect(page.locator("#recordings")).to_contain_text("Reference: speech.wav")
    page.evaluate("getViewer().seek(0.5)")
    expected = page.locator(".lane .value").all_inner_texts()
    page.get_by_role("button", name="Record").click()
    wait_until_time(page, 0.8)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Save CSV")).to_be_enabled()
    page.get_by_label("Delay").fill("0.2")
    page.evaluate("getViewer().seek(0.7)")
    assert page.locator(".lane .overlay-value").all_inner_texts() == expected
    expect(page.locator(".mouth circle.overlay").first).to_be_visible()
    page.get_by_role("button", name="Remove").click()
    expect(page.locator(".mouth circle.overlay").first).to_be_hidden()


def test_denied_microphone_gets_a_message(open_page, url):
    page = open_page(url, permissions=[])
    page.get_by_role("button", name="Record").click()
    expect(page.get_by_role("alert")).to_contain_text("microphone was denied")
    expect(page.get_by_role("button", name="Record")).to_be_enabled()


def test_missing_microphone_gets_a_message(open_page, url):
    page = open_page(url, **ALLOWED)
    # No flag of Chromium hides the microphones of the machine that runs this test.
    page.evaluate("""() => {
        const error = new DOMException("Requested device not found", "NotFoundError");
        navigator.mediaDevices.getUserMedia = () => Promise.reject(error);
    }""")
    page.get_by_role("button", name="Listen").click()
    expect(page.get_by_role("alert")).to_contain_text("No microphone was found")


def test_audio_can_be_saved_after_the_server_has_stopped(open_page, tiny_streaming_model):
    with start_server(tiny_streaming_model) as (process, url):
        page = open_page(url, **ALLOWED)
        page.get_by_role("button", name="Record").click()
        wait_until_time(page, 0.5)
        process.terminate()
        expect(page.get_by_role("alert")).to_contain_text("connection to aai-live was lost")
    assert read_audio(save_file(page, "Save WAV").path()).duration > 0.5
    page.errors.clear()  # The browser may log the closed WebSocket.


def test_page_of_another_origin_cannot_connect(open_page, url, tmp_path):
    (path := tmp_path / "other.html").write_text("<!doctype html><title>Other</title>")
    page = open_page(path)
    event_type = page.evaluate(
        """url => new Promise(resolve => {
            const socket = new WebSocket(`${url}stream?rate=16000`);
            socket.onopen = socket.onerror = (event) => resolve(event.type);
        })""",
        url.replace("http", "ws"),
    )
    assert event_type == "error" and "403" in page.errors.pop()
