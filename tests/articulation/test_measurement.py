import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.articulation.measurement import measure_tokens, sample_tokens
from pyaai.articulation.tokens import Token, select_tokens
from pyaai.errors import InputError
from pyaai.formats.labels import Interval, Tier
from pyaai.formats.track import Track

TIMES = np.arange(201) / 200


def make_track(values):
    return Track(TIMES, values[:, None], ("a",))


def make_tier(name, *labels):
    bounds = np.linspace(0, 1, len(labels) + 1)
    return Tier(name, tuple(map(Interval, bounds, bounds[1:], labels)))


def test_measurements_of_a_sinusoid():
    table = measure_tokens(make_track(3 * np.sin(4 * np.pi * TIMES)), [Token("a", 0.1, 0.333)])
    assert table["a_mid"][0] == pytest.approx(3 * np.sin(4 * np.pi * 0.2165), abs=2e-3)
    assert table["a_max"][0] == pytest.approx(3)
    assert table["a_min"][0] == pytest.approx(3 * np.sin(4 * np.pi * 0.333), abs=2e-3)
    assert table["a_peak_velocity"][0] == pytest.approx(12 * np.pi, rel=1e-3)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted), max_size=5))
def test_extremes_match_a_direct_search(spans):
    values = np.random.default_rng(0).normal(size=len(TIMES))
    table = measure_tokens(make_track(values), [Token("a", *span) for span in spans])
    for row, (start, end) in enumerate(spans):
        inside = np.interp([start, end, *TIMES[(start < TIMES) & (end > TIMES)]], TIMES, values)
        actual = table["a_min"][row], table["a_max"][row]
        np.testing.assert_allclose(actual, [inside.min(), inside.max()], atol=0.01)


def test_missing_samples_and_tokens_outside_the_track_give_nan():
    track = make_track(np.where(TIMES == 0.12, np.nan, TIMES))
    spans = [(0.1, 0.3), (0.3, 0.5), (0.9, 1.004), (0.95, 1.5), (2, 3)]
    table = measure_tokens(track, [Token("a", *span) for span in spans])
    np.testing.assert_allclose(table["a_mid"], [0.2, 0.4, 0.952, np.nan, np.nan])
    np.testing.assert_allclose(table["a_max"], [np.nan, 0.5, 1, np.nan, np.nan])


def test_time_normalized_points():
    table = sample_tokens(make_track(10 * TIMES), [Token("a", 0.1, 0.2), Token("b", 0.5, 0.9)], 3)
    assert table["label"] == list("aaabbb")
    np.testing.assert_allclose(table["normalized_time"], [0, 0.5, 1] * 2)
    np.testing.assert_allclose(table["a"], [1, 1.5, 2, 5, 7, 9])


def test_tokens_have_the_neighbours_and_words_of_their_own_speaker():
    tiers = [
        make_tier("A - words", "no"),
        make_tier("A - phones", "N", "OW1"),
        make_tier("B - words", "", "me"),
        make_tier("B - phones", "", "", "M", "IY1"),
    ]
    assert select_tokens(tiers, "B - phones") == [
        Token("M", 0.5, 0.75, "", "IY1", "me"),
        Token("IY1", 0.75, 1, "M", "", "me"),
    ]
    assert [token.label for token in select_tokens(tiers[:2], label_regex="OW.")] == ["OW1"]
    with pytest.raises(InputError, match="select one with --tier"):
        select_tokens(tiers)
    with pytest.raises(InputError, match="no tiers are named 'phones'"):
        select_tokens(tiers, "phones")


def test_labels_match_in_either_unicode_form():
    tiers = [make_tier("phones", "a\u0303 ", "a")]
    assert [token.start for token in select_tokens(tiers, labels=["\u00e3"])] == [0]
