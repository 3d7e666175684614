from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.articulation.cleaning import CleaningOptions, clean_track
from pyaai.errors import InputError
from pyaai.formats.track import Track

TIMES = np.arange(1000) / 250


def clean_channel(times, values, **options):
    return clean_track(Track(times, values[:, None], ("a",)), CleaningOptions(**options))


def make_sine(frequency, times=TIMES):
    return np.sin(2 * np.pi * frequency * times)


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(1, 20)), max_size=6), st.integers(0, 12))
def test_only_short_inner_gaps_are_filled(gaps, max_gap_frames):
    values = 3 * TIMES
    for start, length in gaps:
        values[start : start + length] = np.nan
    expected = 3 * TIMES
    valid_indices = [-99, *np.flatnonzero(np.isfinite(values)), 1099]
    for before, after in pairwise(valid_indices):
        if after - before - 1 > max_gap_frames:
            expected[max(before + 1, 0) : after] = np.nan
    cleaned = clean_channel(TIMES.astype(np.float32), values, max_gap=max_gap_frames / 250)
    np.testing.assert_allclose(cleaned["a"], expected, atol=1e-5)


def test_the_filter_removes_noise_without_delay():
    cleaned = clean_channel(TIMES, make_sine(4) + make_sine(60))
    np.testing.assert_allclose(cleaned["a"][50:-50], make_sine(4)[50:-50], atol=3e-3)


def test_resampling_does_not_alias():
    cleaned = clean_channel(
        TIMES + 0.003, make_sine(3, TIMES + 0.003) + make_sine(90), low_pass=0, resample=100
    )
    np.testing.assert_allclose(cleaned.times, np.arange(1, 400) / 100)
    np.testing.assert_allclose(cleaned["a"][20:-20], make_sine(3, cleaned.times)[20:-20], atol=3e-3)


def test_jittered_and_dropped_frames_return_to_the_grid():
    times = TIMES + np.random.default_rng(0).uniform(-4e-4, 4e-4, len(TIMES))
    times = np.delete(times, [100, 300, 301, *range(500, 560)])
    cleaned = clean_channel(times, make_sine(2, times), low_pass=0)
    assert np.ptp(np.diff(cleaned.times)) < 1e-9
    missing = np.isnan(cleaned["a"])
    assert 60 <= missing.sum() == missing[499:562].sum() <= 62
    np.testing.assert_allclose(
        cleaned["a"][~missing], make_sine(2, cleaned.times)[~missing], atol=4e-3
    )


def test_all_nan_channel_stays_nan():
    assert np.isnan(clean_channel(TIMES, np.nan * TIMES, resample=100).values).all()


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (TIMES[::-1], {}, "do not increase"),
        (np.append(TIMES, 1e9), {}, "limit"),
        (TIMES, {"resample": 1e9}, "limit"),
        (TIMES, {"max_gap": -1}, "--max-gap must be"),
    ],
)
def test_invalid_input_is_rejected(times, options, message):
    with pytest.raises(InputError, match=message):
        clean_channel(times, times, **options)
