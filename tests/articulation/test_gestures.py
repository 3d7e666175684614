"""Gesture landmarks of movements whose landmarks are known in closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import lambertw

from pyaai.articulation import gestures
from pyaai.articulation.gesture_tiers import build_gesture_tiers
from pyaai.articulation.gestures import LANDMARK_COLUMNS, Gesture, find_gestures
from pyaai.articulation.options import GestureOptions
from pyaai.articulation.tokens import Token
from pyaai.errors import InputError
from pyaai.formats.track import Track

# A half-cosine movement reaches 20% of its peak velocity at this fraction of its duration.
THRESHOLD_PHASE = np.arcsin(0.2) / np.pi
TOKEN = Token("t", 0.45, 0.56)


def make_cosine_gesture(times, top=0.5, closing=0.12, release=0.18, hold=0.0):
    """Rise from 0 to 1 before `top`, stay there for `hold` s, and fall back to 0."""
    phase = np.interp(times, top + np.array([-closing, 0, hold, hold + release]), [0, 1, 1, 2])
    return (1 - np.cos(np.pi * phase)) / 2


def compute_cosine_landmarks(top=0.5, closing=0.12, release=0.18, hold=0.0):
    phases = np.array([THRESHOLD_PHASE, 0.5, 1 - THRESHOLD_PHASE])
    return [*(top - closing * (1 - phases)), top + hold / 2, *(top + hold + release * phases)]


def find_one(times, values, channel="tongue_tip_z", token=TOKEN, **options):
    track = Track(times, values[:, None], (channel,))
    table = find_gestures(track, [token], channel, GestureOptions(**options))
    return {name: column[0] for name, column in table.items()}


def get_landmarks(row):
    return [row[name] for name in LANDMARK_COLUMNS]


@pytest.mark.parametrize("rate", [100, 250, 1250])
@pytest.mark.parametrize(("channel", "sign"), [("tongue_tip_z", 1), ("LA", -1), ("other", -1)])
def test_cosine_gesture(rate, channel, sign):
    times = np.arange(rate) / rate
    row = find_one(times, 30 + sign * 10 * make_cosine_gesture(times, top=0.503), channel)
    np.testing.assert_allclose(get_landmarks(row), compute_cosine_landmarks(0.503), atol=0.004)
    amplitude = 10 * (1 + np.cos(np.pi * THRESHOLD_PHASE)) / 2
    for prefix, duration in (("", 0.12), ("release_", 0.18)):
        velocity = 5 * np.pi / duration
        assert row[f"{prefix}amplitude_mm"] == pytest.approx(amplitude, rel=0.02)
        assert row[f"{prefix}peak_velocity_mm_per_s"] == pytest.approx(velocity, rel=0.03)
        assert row[f"{prefix}stiffness_hz"] == pytest.approx(velocity / amplitude, rel=0.03)
    assert row["constriction_mm"] == pytest.approx(30 + sign * 10, abs=0.1)
    assert (row["reason"], row["direction"]) == ("", "max" if sign > 0 else "min")


def test_critically_damped_closing_movement():
    times, omega = np.arange(2000) / 1000, 40

    def compute_step_response(start):
        phase = omega * np.maximum(times - start, 0)
        return 1 - (1 + phase) * np.exp(-phase)

    values = 10 * (compute_step_response(0.3) - compute_step_response(0.8))
    row = find_one(times, values, token=Token("t", 0.4, 0.85), low_pass=0, threshold=0.15)
    # The velocity x exp(-x) is 0.15 of its peak at the two real branches of Lambert's W.
    onset, offset = (-lambertw(-0.15 / np.e, branch).real for branch in (0, -1))
    expected = 0.3 + np.array([onset, 1, offset]) / omega
    np.testing.assert_allclose(get_landmarks(row)[:3], expected, atol=5e-4)
    assert row["peak_velocity_mm_per_s"] == pytest.approx(10 * omega / np.e, rel=0.005)


@pytest.mark.parametrize("low_pass", [0, 20])
def test_maximum_constriction_is_the_centre_of_a_plateau(low_pass):
    times = np.arange(200) / 200
    row = find_one(times, 10 * make_cosine_gesture(times, 0.45, hold=0.1), low_pass=low_pass)
    expected = compute_cosine_landmarks(0.45, hold=0.1)
    np.testing.assert_allclose(get_landmarks(row), expected, atol=0.004)


def test_later_and_faster_movement_in_the_same_direction_is_not_the_release():
    times = np.arange(300) / 200
    values = 10 * make_cosine_gesture(times) - 15 * make_cosine_gesture(times, top=1.1, hold=1)
    landmarks = get_landmarks(find_one(times, values))
    np.testing.assert_allclose(landmarks, compute_cosine_landmarks(), atol=0.004)


def test_tangential_velocity_of_a_diagonal_movement():
    times = np.arange(250) / 250
    values = np.outer(make_cosine_gesture(times), [6, 8])
    track = Track(times, values, ("tongue_tip_x", "tongue_tip_z"))
    table = find_gestures(track, [TOKEN], "tongue_tip")
    actual = [table[name][0] for name in LANDMARK_COLUMNS]
    np.testing.assert_allclose(actual, compute_cosine_landmarks(), atol=0.004)
    assert table["peak_velocity_mm_per_s"][0] == pytest.approx(5 * np.pi / 0.12, rel=0.03)
    assert table["amplitude_mm"][0] == pytest.approx(9.9, rel=0.02)


@pytest.mark.parametrize("channel", ["tongue_tip_z", "tongue_tip"])
def test_token_between_two_gestures_has_none(channel):
    times = np.arange(150) / 100
    values = 10 * (make_cosine_gesture(times, 0.3) + make_cosine_gesture(times, 0.9))
    tokens = [Token("t", 0.25, 0.35), Token("a", 0.35, 0.85), Token("t", 0.85, 0.95)]
    table = find_gestures(Track(times, values[:, None], ("tongue_tip_z",)), tokens, channel)
    np.testing.assert_allclose(table["max_constriction_s"], [0.3, np.nan, 0.9], atol=0.005)
    assert table["reason"] == ["", gestures.NO_GESTURE, ""]


def test_tokens_without_a_clear_gesture_have_a_reason():
    times = np.arange(100) / 100
    gesture = 10 * make_cosine_gesture(times)
    noise = np.random.default_rng(0).normal(0, 0.05, len(times))
    for frames, values, reason in [
        (slice(None), noise, gestures.NO_GESTURE),
        (slice(None), 20 * times, gestures.NO_GESTURE),
        (slice(None), -gesture, gestures.NO_GESTURE),
        (slice(None), 0.02 * gesture, gestures.NO_GESTURE),
        (slice(None), np.where(times == 0.5, np.nan, gesture), gestures.MISSING_DATA),
        (np.abs(times - 0.5) > 0.02, gesture, gestures.MISSING_DATA),
        (slice(42, None), gesture, gestures.INCOMPLETE),
        (slice(30), gesture, gestures.OUTSIDE_TRACK),
    ]:
        row = find_one(times[frames], values[frames])
        assert row["reason"] == reason
        assert np.isnan([row[name] for name in Gesture._fields]).all()


def test_options_widen_the_search():
    times = np.arange(100) / 100
    gesture, late_token = make_cosine_gesture(times), Token("t", 0.55, 0.65)
    assert not find_one(times, -10 * gesture, direction="min")["reason"]
    assert not find_one(times, 0.2 * gesture, min_amplitude=0.1)["reason"]
    assert find_one(times, 10 * gesture, token=late_token)["reason"]
    assert not find_one(times, 10 * gesture, token=late_token, margin=0.06)["reason"]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(["jaw_x", "jaw_z", "jaw"]), st.sampled_from([0, 20]))
def test_landmarks_of_random_movement_are_ordered_and_fit_in_tiers(seed, channel, low_pass):
    values = np.random.default_rng(seed).normal(0, 0.6, (200, 2)).cumsum(axis=0).round(1)
    track = Track(np.arange(200) / 100, values, ("jaw_x", "jaw_z"))
    tokens = [Token("a", start, start + 0.1) for start in np.arange(20) / 10]
    table = find_gestures(track, tokens, channel, GestureOptions(low_pass=low_pass))
    landmarks = np.column_stack([table[name] for name in LANDMARK_COLUMNS])
    is_found = np.array(table["reason"]) == ""
    assert is_found.any()
    assert (np.diff(landmarks[is_found]) >= 0).all()
    assert np.isnan(landmarks[~is_found]).all()
    for tier in build_gesture_tiers(table, channel):
        starts, ends = np.array([(item.start, item.end) for item in tier.intervals]).T
        assert (starts[1:] >= ends[:-1]).all()


def test_unknown_channel_is_rejected():
    track = Track(np.arange(5) / 100, np.zeros((5, 1)), ("jaw_z",))
    with pytest.raises(InputError, match="no channel or sensor 'velum'"):
        find_gestures(track, [], "velum")
