import os
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from pyaai.formats.audio import Audio, write_audio
from pyaai.signal.resample import resample

TIMEOUT_MS = 60_000
DESKTOP = {"viewport": {"width": 1280, "height": 900}}


@pytest.fixture(scope="session")
def microphone_wav(utterances, tmp_path_factory):
    """The speech that Chromium's fake microphone repeats."""
    path = tmp_path_factory.mktemp("microphone") / "speech.wav"
    audio = resample(utterances[0][0].audio, 48000)
    write_audio(path, Audio(0.5 * audio.samples / np.abs(audio.samples).max(), audio.rate))
    return path


@pytest.fixture(scope="module")
def browser(microphone_wav):
    """The system's Chromium, with `microphone_wav` as its microphone.

    The scope is a module, because playwright's event loop prevents `asyncio.run` while it lives.
    """
    if not (program := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        pytest.skip("chromium is not on PATH; set CHROMIUM to its executable")
    expect.set_options(timeout=TIMEOUT_MS)
    arguments = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone_wav}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def open_page(browser):
    """Open a file or URL in a new context. The test fails on any error that the page logs.

    The page's `requested_urls` and `errors` list its requests and those errors.
    """
    pages = []

    def open_location(location, **options):
        context = contexts.enter_context(browser.new_context(**DESKTOP | options))
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.errors, page.requested_urls = [], []
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.on("console", lambda item: item.type == "error" and page.errors.append(item.text))
        page.on("request", lambda request: page.requested_urls.append(request.url))
        page.on("websocket", lambda websocket: page.requested_urls.append(websocket.url))
        page.add_init_script("window.getViewer = () => document.querySelector('.viewer').viewer")
        page.goto(location if isinstance(location, str) else location.as_uri())
        pages.append(page)
        return page

    with ExitStack() as contexts:
        yield open_location
    assert not [error for page in pages for error in page.errors]
