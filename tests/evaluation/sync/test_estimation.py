from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.evaluation.sync.correction import shift_track
from pyaai.evaluation.sync.estimation import (
    MIN_CORRELATION,
    UtteranceLag,
    estimate_lag,
    estimate_speaker_lags,
)
from pyaai.formats.track import Track


def make_track(rate, lag_s=0.0, seed=0, start_s=0.0):
    """Sample four seconds of three sums of sinusoids, delayed by `lag_s`."""
    rng, times = np.random.default_rng(seed), start_s + np.arange(4 * rate) / rate
    frequencies, phases = rng.uniform(1, 8, (3, 30)), rng.uniform(0, 2 * np.pi, (3, 30))
    values = np.sin(2 * np.pi * frequencies * (times - lag_s)[:, None, None] + phases).sum(axis=2)
    return Track(times, values, ("a", "b", "c"))


@given(st.floats(-0.5, 0.5), st.sampled_from([100, 250, 500]))
def test_a_lag_is_recovered_across_coordinate_frames_and_channel_sets(lag_s, rate):
    measured = make_track(rate, lag_s)
    measured.values[rate : rate + 9, 0] = np.nan
    predicted = make_track(100, start_s=0.0125).select(["c", "a", "b"])
    predicted = replace(predicted, values=0.5 * predicted.values + 30, channels=("c", "a", "d"))
    estimate, correlation = estimate_lag(measured, predicted, 1)
    assert estimate == pytest.approx(lag_s, abs=0.002) and correlation > 0.8


def test_unrelated_constant_and_short_tracks_give_no_reliable_lag():
    track = make_track(100)
    assert not estimate_lag(make_track(100, 2.5), track, 0.02)[1] > MIN_CORRELATION
    constant = replace(track, values=np.full_like(track.values, 7.1))
    short = Track(track.times[:20], track.values[:20], track.channels)
    for measured in constant, short:
        assert np.isnan(estimate_lag(measured, track, 1)).all()


def test_a_speaker_lag_is_the_median_of_the_reliable_lags(caplog):
    rows = [("a", 0.1, 0.6), ("a", 0.11, 0.6), ("a", 0.5, 0.6), ("a", -0.9, 0.1)]
    rows += [("b", 0.2, 0.6), ("b", 0.3, 0.1), ("b", np.nan, np.nan)]
    speaker_lags = estimate_speaker_lags([UtteranceLag("key", *row, 3.0) for row in rows])
    assert speaker_lags["a"] == 0.11 and np.isnan(speaker_lags["b"])
    assert "the lag of b is unknown" in caplog.text


@pytest.mark.parametrize("lag_s", [-0.5, 0.5])
def test_a_shifted_track_is_synchronous_and_ends_with_the_audio(lag_s):
    expected, shifted = make_track(100), shift_track(make_track(100, lag_s), lag_s, 4)
    assert shifted.times[-1] == pytest.approx(expected.times[-1])
    actual = np.interp(expected.times[60:340], shifted.times, shifted["a"])
    np.testing.assert_allclose(actual, expected["a"][60:340], atol=1e-6)
    delayed_clock = replace(expected, times=expected.times + lag_s)
    np.testing.assert_allclose(
        shift_track(delayed_clock, lag_s, 4).to_matrix(), expected.to_matrix(), atol=1e-9
    )
