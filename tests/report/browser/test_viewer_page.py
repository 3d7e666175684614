"""The viewer in Chromium."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from pyaai.articulation.tract_variables import compute_tract_variables, fit_reference
from pyaai.formats.audio import Audio
from pyaai.formats.tiers import Interval, Tier
from pyaai.formats.track import Track
from pyaai.report.clip import Clip
from pyaai.report.landmarks import read_gesture_tiers
from pyaai.report.viewer import render_clip_page

PHONE = {"viewport": {"width": 390, "height": 720}, "is_mobile": True, "has_touch": True}
SENSOR_CENTERS = {"upper_lip": 10 + 8j, "lower_lip": 9 - 16j, "jaw": -2 - 20j}
SENSOR_CENTERS |= {"tongue_tip": -15, "tongue_mid": -32 + 6j, "tongue_back": -48 + 5j}
CHANNELS = tuple(f"{sensor}_{axis}" for sensor in SENSOR_CENTERS for axis in "xz")
# The darkness of each pixel of a canvas, as rows.
READ_PIXELS = """canvas => {
    const {width, height} = canvas;
    const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
    const getRow = (y) => Array.from({length: width}, (_, x) => 4 * (y * width + x));
    return Array.from({length: height}, (_, y) => getRow(y).map(i => data[i + 3] * (data[i] < 99)));
}"""


def build_track(duration):
    """Return a 100 Hz track: tongue_tip_z is 5 sin(2 pi t) mm, and the rest is constant."""
    times = np.arange(100 * duration) / 100
    centers = np.array(list(SENSOR_CENTERS.values()), complex).view(float)
    values = np.tile(centers, (len(times), 1))
    values[:, CHANNELS.index("tongue_tip_z")] = 5 * np.sin(2 * np.pi * times)
    return Track(times, values, CHANNELS, np.full_like(values, 0.5))


@pytest.fixture(scope="module")
def write_page(tmp_path_factory):
    def write(clip):
        path = tmp_path_factory.mktemp("viewer") / "page.html"
        path.write_bytes(render_clip_page(clip))
        return path

    return write


@pytest.fixture(scope="module")
def short_page(write_page, gesture_csv, tmp_path_factory):
    """Three seconds, with a 3 kHz tone burst at 0.7 s, labels and one gesture."""
    times = np.arange(3 * 16000) / 16000
    burst = np.sin(2 * np.pi * 3000 * times) * np.exp(-(((times - 0.7) / 0.01) ** 2))
    path = tmp_path_factory.mktemp("gestures") / "gestures.csv"
    path.write_text(gesture_csv.replace("LA", "tongue_tip_z"))
    tier = Tier("words", (Interval(0, 1.2, "one"), Interval(1.2, 1.5, "two"), Interval(1.5, 3, "")))
    clip = Clip("short", build_track(3), Audio(burst.astype(np.float32), 16000), tiers=[tier])
    return write_page(replace(clip, gesture_tiers=read_gesture_tiers(path, "speech")))


@pytest.fixture(scope="module")
def long_page(write_page):
    """Ten minutes."""
    noise = np.random.default_rng(0).normal(0, 0.1, 600 * 4000).astype(np.float32)
    return write_page(Clip("long", build_track(600), Audio(noise, 4000)))


def read_time(page):
    return float(page.inner_text(".time").removesuffix(" s"))


def read_selection(page):
    return [float(time) for time in re.findall(r"\d+\.\d+", page.inner_text(".selection-times"))]


def get_view(page):
    return page.evaluate("(({start, end}) => [start, end])(getViewer().timeline.view)")


def get_lane(page, channel="tongue_tip_z"):
    return page.locator(f".lane[data-channel={channel}]")


def locate_time(page, time, row=".lane"):
    """Return the x and y on the screen of `time` in the first element that matches `row`."""
    box, (start, end) = page.locator(f"{row} .plot").first.bounding_box(), get_view(page)
    return box["x"] + box["width"] * (time - start) / (end - start), box["y"] + box["height"] / 2


def swipe(page, *strokes):
    """Move a finger along each of `strokes`, which are pairs of (x, y) points."""
    session = page.context.new_cdp_session(page)
    for step, fraction in enumerate(np.linspace(0, 1, 8)):
        positions = (np.add(a, fraction * np.subtract(b, a)) for a, b in strokes)
        points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(positions)]
        event_type = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_clicking_a_peak_shows_its_value_and_the_axis_agrees_with_the_curve(open_page, short_page):
    page = open_page(short_page)
    page.mouse.click(*locate_time(page, 1.25))
    lane = get_lane(page)
    assert read_time(page) == 1.25 and lane.locator(".value").inner_text() == "5.00"
    assert get_lane(page, "lower_lip_z").locator(".value").inner_text() == "−16.00"
    cursor_x = page.locator(".cursor").bounding_box()["x"] + 1
    assert cursor_x == pytest.approx(locate_time(page, 1.25)[0], abs=1)

    ticks = lane.locator(".axis span").evaluate_all(
        "spans => spans.map(e => [parseFloat(e.style.top), +e.textContent.replace('−', '-')])"
    )
    assert len(ticks) >= 2
    pixels = np.array(lane.locator("canvas").evaluate(READ_PIXELS))
    for time, expected in (1.25, 5), (1.75, -5):
        column = pixels[:, round(time / 3 * pixels.shape[1])]
        y = np.average(np.arange(len(column)) + 0.5, weights=column * (column > 100))
        assert np.polyval(np.polyfit(*np.transpose(ticks), 1), y) == pytest.approx(
            expected, abs=0.3
        )


def test_spectrogram_peak_is_at_the_time_and_frequency_of_a_tone_burst(open_page, short_page):
    pixels = np.array(open_page(short_page).locator(".spectrogram canvas").evaluate(READ_PIXELS))
    row, column = np.argwhere(pixels > 0.9 * pixels.max()).mean(axis=0) + 0.5
    assert 8 * (1 - row / pixels.shape[0]) == pytest.approx(3, abs=0.1)
    assert 3 * column / pixels.shape[1] == pytest.approx(0.7, abs=0.005)


def test_keys_step_through_frames_and_landmarks(open_page, short_page):
    page = open_page(short_page)
    for key, expected in (
        ("ArrowRight", 0.01),
        ("ArrowRight", 0.02),
        ("ArrowLeft", 0.01),
        (".", 0.41),
    ):
        page.keyboard.press(key)
        assert read_time(page) == expected
    for key in "....,":
        page.keyboard.press(key)
    assert read_time(page) == 0.555
    assert page.inner_text(".gestures .readout") == "max constriction"
    for _ in range(2):
        page.keyboard.press("Shift+ArrowRight")
    assert read_selection(page) == [0.555, 0.57]
    page.keyboard.press("Escape")
    assert read_selection(page) == []
    page.keyboard.press("End")
    page.keyboard.press("ArrowRight")
    assert read_time(page) == 3


def test_selection_plays_exactly_and_loops(open_page, short_page):
    page = open_page(short_page)
    page.mouse.click(*locate_time(page, 1.3, ".tier"))
    assert read_selection(page) == [1.2, 1.5] and page.inner_text(".tier .readout") == "two"
    page.keyboard.press("Space")
    expect(page.locator(".time")).to_have_text("1.500 s")
    page.wait_for_function("() => document.querySelector('audio').ended")
    assert page.locator("audio").evaluate("audio => audio.duration") == pytest.approx(0.3, abs=1e-4)

    page.get_by_label("Repeat").check()
    expect(page.locator(".viewer")).to_be_focused()
    page.keyboard.press("Space")
    times = page.evaluate("""async () => {
        const times = [];
        while (times.filter((time, index) => time < times[index - 1]).length < 3) {
            await new Promise(requestAnimationFrame);
            times.push(getViewer().time);
        }
        return times;
    }""")
    assert 1.2 <= min(times) < max(times) <= 1.5001
    page.keyboard.press("Space")
    expect(page.get_by_label("Play")).to_have_attribute("aria-pressed", "false")


def test_playing_without_audio_moves_the_cursor_and_the_mouth(open_page, write_page):
    page = open_page(write_page(Clip("no audio", build_track(3))))
    tongue = page.locator(".mouth .tongue")
    shape = tongue.get_attribute("d")
    page.get_by_label("Play").click()
    expect(tongue).not_to_have_attribute("d", shape)
    assert read_time(page) > 0 and page.locator(".spectrogram").count() == 0


def test_ten_minutes_can_be_zoomed_scrolled_and_selected(open_page, long_page):
    page = open_page(long_page)
    assert np.ptp(get_view(page)) < 5
    page.keyboard.press("a")
    assert get_view(page) == [0, 600]
    page.mouse.click(*locate_time(page, 450))
    for _ in range(8):
        page.keyboard.press("+")
    start, end = get_view(page)
    assert end - start == pytest.approx(600 / 256) and start < (time := read_time(page)) < end
    page.keyboard.press("ArrowRight")
    assert read_time(page) == pytest.approx(time + 0.01)

    page.mouse.move(*locate_time(page, start + 0.5))
    page.mouse.down()
    page.mouse.move(*locate_time(page, start + 0.9), steps=3)
    assert read_selection(page) == pytest.approx([start + 0.5, start + 0.9], abs=0.005)
    page.mouse.up()
    page.get_by_label("Zoom to selection").click()
    assert get_view(page) == pytest.approx([start + 0.46, start + 0.94], abs=0.006)

    page.mouse.move(*locate_time(page, start + 0.7))
    page.mouse.wheel(200, 0)
    page.wait_for_function("time => getViewer().timeline.view.start > time", arg=start + 0.5)
    page.keyboard.down("Control")
    page.mouse.wheel(0, 100)
    page.wait_for_function("() => getViewer().timeline.view.duration > 0.6")
    page.keyboard.up("Control")
    page.locator(".overview").click()
    assert np.mean(get_view(page)) == pytest.approx(300, abs=1)


def test_dragging_past_the_edge_scrolls_gradually(open_page, long_page):
    page = open_page(long_page)
    x, y = locate_time(page, get_view(page)[1])
    page.evaluate("""() => {
        window.starts = [];
        (function logStart() {
            starts.push(getViewer().timeline.view.start);
            requestAnimationFrame(logStart);
        })();
    }""")
    page.mouse.move(x - 100, y)
    page.mouse.down()
    page.mouse.move(x + 40, y, steps=2)
    page.wait_for_function("() => starts.at(-1) > 0.5")
    page.mouse.up()
    assert np.diff(page.evaluate("starts")).max() < 0.3
    assert read_selection(page)[1] == pytest.approx(get_view(page)[1], abs=0.002)


def test_playback_turns_the_page_and_does_not_redraw_the_lanes_otherwise(open_page, long_page):
    page = open_page(long_page)
    page.evaluate("""() => {
        const viewer = getViewer();
        viewer.seek(viewer.timeline.view.end - 0.5);
        window.redrawCount = 0;
        viewer.timeline.lanes[0].draw = () => redrawCount++;
    }""")
    end = get_view(page)[1]
    page.keyboard.press("Space")
    page.wait_for_function("time => getViewer().time > time", arg=end + 0.3)
    page.keyboard.press("Space")
    assert get_view(page)[0] > end - 0.2 and page.evaluate("redrawCount") <= 2


def test_touch_scrolls_selects_and_zooms(open_page, long_page):
    page = open_page(long_page, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    start, end = get_view(page)
    swipe(page, (locate_time(page, 1.5), locate_time(page, 0.5)))
    assert get_view(page) == pytest.approx([start + 1, end + 1], abs=0.02)
    assert read_selection(page) == []
    page.touchscreen.tap(*locate_time(page, 2.25))
    assert get_lane(page).locator(".value").inner_text() in ("5.00", "4.99")
    swipe(page, (locate_time(page, 1.5, ".ruler"), locate_time(page, 2, ".ruler")))
    assert read_selection(page) == pytest.approx([1.5, 2], abs=0.02)
    swipe(page, *([locate_time(page, time) for time in pair] for pair in ((1.8, 1.6), (2.2, 2.4))))
    assert np.ptp(get_view(page)) == pytest.approx((end - start) / 2, rel=0.05)

    swipe(page, ((200, 650), (200, 350)))
    page.wait_for_function("() => scrollY > 100")


@pytest.mark.parametrize(("width", "height"), [(390, 720), (844, 390)])
def test_phone_shows_the_mouth_together_with_any_lane(width, height, open_page, short_page):
    page = open_page(short_page, **PHONE | {"viewport": {"width": width, "height": height}})
    page.locator(".lane").last.evaluate("lane => lane.scrollIntoView({block: 'end'})")
    for selector in (".mouth", ".play", ".ruler", ".lane:last-child"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.95)


def test_controls_match_the_playback_after_back(open_page, short_page):
    page = open_page(short_page)
    page.get_by_label("Speed").select_option("0.5")
    page.get_by_label("Repeat").check()
    page.get_by_text("Channels").click()
    page.get_by_label("jaw_x").uncheck()
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Speed")).to_have_value("0.5")
    expect(page.get_by_label("Repeat")).to_be_checked()
    expect(get_lane(page, "jaw_x")).to_be_hidden()
    page.get_by_label("Play").click()
    assert page.locator("audio").evaluate("audio => [audio.playbackRate, audio.loop]") == [
        0.5,
        True,
    ]


def test_lips_are_drawn_open_in_a_clip_without_a_closure(open_page, write_page):
    vowel = build_track(1)
    values = vowel.values.copy()
    values[:50, CHANNELS.index("lower_lip_z")] += 7
    reference = fit_reference([closure := replace(vowel, values=values)])
    for track, expected_gap in (vowel, 7), (closure, 0):
        page = open_page(write_page(Clip("x", track, reference=reference)))
        upper, lower = page.locator(".lip").evaluate_all(
            "lips => lips.map(e => e.getBBox()).map(({y, height}) => [y, y + height])"
        )
        assert lower[0] - upper[1] == pytest.approx(expected_gap, abs=1)


def remove_channels(track, *patterns):
    return track.select([name for name in track.channels if not any(p in name for p in patterns)])


def insert_gaps(track):
    values = track.values.copy()
    values[(track.times > 0.3) & (track.times < 0.7)] = values[:, 7] = np.nan
    return replace(track, values=values)


@pytest.mark.parametrize(
    ("convert", "sensor_count"),
    [
        (lambda track: remove_channels(track, "jaw", "mid"), 4),
        (lambda track: remove_channels(track, "tongue"), 3),
        (lambda track: remove_channels(track, "lip"), 0),
        (lambda track: compute_tract_variables(track, fit_reference([track])), 6),
        (insert_gaps, 5),
        (lambda track: Track(track.times[:1], track.values[:1], track.channels), 6),
    ],
    ids=["no jaw", "no tongue", "no lips", "tract variables", "gaps", "one frame"],
)
def test_other_kinds_of_track_are_drawn(convert, sensor_count, open_page, write_page, utterances):
    utterance, _ = utterances[0]
    track = convert(utterance.track)
    page = open_page(write_page(Clip("x", track, utterance.audio, overlay=track)))
    for time in (0.5, 99):
        page.evaluate("time => getViewer().seek(time)", time)
    assert page.locator(".mouth circle.track").count() == sensor_count
    assert page.locator(".lane").count() == len(track.channels)
    assert not re.search("SIMULATED|NaN", page.inner_text("body"))
