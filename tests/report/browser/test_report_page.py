"""A recipe's report in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def report(work, run_tool, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    run_tool("report-html", "--title", "<s>Mine", work, path)
    return path


def test_page_is_self_contained_and_escapes_text(open_page, report, markup_key):
    page = open_page(report)
    fetched = [url for url in page.requested_urls if not url.startswith(("data:", "blob:"))]
    assert fetched == [report.as_uri()]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    assert page.locator(".name").all_text_contents() == ["a-1", markup_key, "a-2"]
    text = page.inner_text("body")
    assert all(part in text for part in ("SIMULATED", "<s>Mine", "</script><i>", "_<u>$a_{$"))
    assert page.locator("b, i, s, u").count() == 0

    expect(page.locator("tr.best")).to_contain_text("best audio-only")
    assert page.locator(".results [data-verdict=better]").count() == 3
    assert page.locator(".chart-data").count() == 5
    page.locator(".chart-data summary").nth(1).click()
    expect(page.locator(".chart-data").nth(1).get_by_text("3081")).to_be_visible()


def test_seeking_shows_the_sensors_and_the_phone_at_that_time(open_page, report, utterances):
    page = open_page(report)
    utterance, phones = utterances[0]
    track = utterance.track

    def get_marker(kind, sensor):
        marker = page.locator(f".mouth circle.{kind}[data-sensor={sensor}]").first
        return complex(*marker.evaluate("e => (m => [m.e, m.f])(e.transform.baseVal[0].matrix)"))

    def get_position(sensor, time):
        return np.interp(time, track.times, track[f"{sensor}_x"] + 1j * track[f"{sensor}_z"])

    for time in (0.52, 1.13):
        page.evaluate("time => getViewer().seek(time)", time)
        tip, lip = get_marker("overlay", "tongue_tip"), get_marker("overlay", "lower_lip")
        expected = abs(get_position("tongue_tip", time) - get_position("lower_lip", time))
        assert abs(tip - lip) == pytest.approx(expected, abs=0.03)
        assert tip.real < lip.real and tip.imag < lip.imag  # Left of and above it, on the screen.
        assert abs(get_marker("track", "tongue_tip") - tip) == pytest.approx(0.141, abs=0.02)
        (phone,) = [label for label, start, duration in phones if start <= time < start + duration]
        expect(page.locator(".tier .readout").first).to_have_text(phone)


def test_space_plays_the_viewer_in_focus_and_pauses_the_others(open_page, report):
    page = open_page(report)
    first, second = page.locator(".viewer").nth(0), page.locator(".viewer").nth(1)
    for viewer in (first, second):
        viewer.get_by_label("Repeat").check()
        expect(viewer).to_be_focused()
        page.keyboard.press("Space")
        expect(viewer.get_by_label("Play")).to_have_attribute("aria-pressed", "true")
    expect(first.get_by_label("Play")).to_have_attribute("aria-pressed", "false")


def test_narrow_window_does_not_scroll_sideways(open_page, report):
    page = open_page(report, viewport={"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator(".plot-area").first.bounding_box()["width"] > 250
