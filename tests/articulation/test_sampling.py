import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.articulation.sampling import sample_track
from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.signal.smoothing import apply_low_pass

FRAME_TIMES = 0.0125 + np.arange(198) / 100


def make_track(function, rate, seconds=2):
    times = np.arange(seconds * rate) / rate
    return Track(times, np.column_stack([function(times)] * 2), ("a", "b"))


@pytest.mark.parametrize("rate", [100, 145.65, 250, 1250])
def test_slow_movement_keeps_its_amplitude_and_timing(rate):
    sampled = sample_track(make_track(lambda t: 50 + np.sin(30 * t), rate), FRAME_TIMES)
    np.testing.assert_allclose(sampled[:, 0], 50 + np.sin(30 * FRAME_TIMES), atol=0.015)


@pytest.mark.parametrize("frequency", [52, 95, 120])
def test_fast_jitter_does_not_alias(frequency):
    sampled = sample_track(
        make_track(lambda t: np.sin(2 * np.pi * frequency * t), 250), FRAME_TIMES
    )
    assert np.abs(sampled[10:-10]).max() < 0.002


def test_only_gaps_and_times_outside_the_track_are_nan():
    track = make_track(lambda t: t, 250, seconds=1.8)
    track.values[100:126, 0] = np.nan
    is_kept = (track.times < 1.001) | (track.times > 1.099)
    sampled = sample_track(
        Track(track.times[is_kept], track.values[is_kept], track.channels), FRAME_TIMES
    )
    expected = np.column_stack([FRAME_TIMES, FRAME_TIMES])
    expected[(FRAME_TIMES > 0.396) & (FRAME_TIMES < 0.504), 0] = np.nan
    expected[(FRAME_TIMES > 1) & (FRAME_TIMES < 1.1) | (FRAME_TIMES > 1.796)] = np.nan
    np.testing.assert_allclose(sampled, expected, atol=1e-9)


def test_a_track_at_its_own_times_is_unchanged():
    track = make_track(lambda t: np.where(t == 1, np.nan, np.sin(300 * t)), 100)
    np.testing.assert_array_equal(sample_track(track, track.times), track.values)


def test_times_must_increase():
    with pytest.raises(InputError, match="do not increase"):
        sample_track(Track(np.zeros(2), np.zeros((2, 1)), ("a",)), FRAME_TIMES)


@given(st.integers(0, 100), st.floats(0.5, 80))
def test_low_pass_keeps_a_line_of_any_length(frame_count, cutoff):
    line = 50 - 0.3 * np.arange(frame_count)[:, None]
    np.testing.assert_allclose(apply_low_pass(line, cutoff, 100), line, atol=1e-9)


def test_low_pass_halves_the_amplitude_at_the_cutoff():
    wave = np.sin(2 * np.pi * 10 * np.arange(300) / 100)
    np.testing.assert_allclose(apply_low_pass(wave, 10, 100)[50:-50], wave[50:-50] / 2, atol=0.002)
