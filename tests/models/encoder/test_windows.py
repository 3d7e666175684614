import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyaai.models.encoder.extractor import run_in_windows
from pyaai.models.encoder.options import HOP
from pyaai.models.encoder.windows import (
    MARGIN_FRAMES,
    MAX_WINDOW_FRAMES,
    find_cuts,
    interpolate_frames,
)


@given(lengths=st.lists(st.integers(1, 70 * 16000), max_size=3), is_silent=st.booleans())
def test_windows_cover_every_frame_once_and_are_bounded(lengths, is_silent):
    recordings = [np.random.default_rng(n).random(n, "f") * (not is_silent) for n in lengths]

    def select_first_samples(windows):
        assert max(map(len, windows)) <= (MAX_WINDOW_FRAMES + 2 * MARGIN_FRAMES) * HOP
        return [window[::HOP, None] for window in windows]

    outputs = run_in_windows(select_first_samples, recordings)
    for samples, actual in zip(recordings, outputs, strict=True):
        np.testing.assert_allclose(actual[:, 0], np.append(samples, 0)[::HOP], atol=1e-6)


def test_windows_that_disagree_are_cross_faded():
    counter = itertools.count()

    def fill_with_index(windows):
        return [np.full((len(window) // HOP, 1), next(counter), "f") for window in windows]

    (joined,) = run_in_windows(fill_with_index, [np.random.default_rng(0).random(20 * 16000)])
    assert joined[-1] >= 3
    assert np.abs(np.diff(joined[:, 0])).max() < 1 / (2 * MARGIN_FRAMES)


def test_cuts_fall_in_the_pauses():
    frames = np.ones((600, HOP))
    frames[190:210] = frames[420:440] = 0
    start, first, second, end = find_cuts(frames.ravel())
    assert (start, end) == (0, 600)
    assert 190 < first < 210
    assert 420 < second < 440


def test_short_sentences_of_a_long_recording_get_a_window_each():
    sentence = np.pad(np.ones(60 * HOP), 20 * HOP)
    assert find_cuts(np.tile(sentence, 6)) == list(range(0, 700, 100))
    assert find_cuts(np.tile(sentence, 2)) == [0, 200]


def test_frames_are_interpolated_like_numpy():
    values, times = np.random.default_rng(0).random((9, 2)), np.linspace(-0.1, 0.3, 50)
    expected = [np.interp(times, np.arange(9) * 0.02, column) for column in values.T]
    np.testing.assert_allclose(interpolate_frames(values, times).T, expected)
