import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.signal.level import SPEECH_RMS, measure_gain, normalize_level

RATE = 8000


def synthesize_sentence(seed=0):
    """Three seconds of syllables, between pauses."""
    time = np.arange(3 * RATE) / RATE
    envelope = np.sin(2 * np.pi * 2 * time) ** 2 * (np.abs(time - 1.5) < 1.25)
    return (np.random.default_rng(seed).normal(0, 0.1, len(time)) * envelope).astype(np.float32)


def compute_relative_error(samples, expected):
    return np.linalg.norm(samples - expected) / np.linalg.norm(expected)


def test_steady_sound_gets_the_speech_level():
    tone = np.sin(np.arange(RATE) * np.pi / 4)
    assert normalize_level(tone, RATE).std() == pytest.approx(SPEECH_RMS, rel=1e-3)


@given(st.floats(-80, 80), st.floats(-1, 1))
def test_result_is_invariant_to_gain_and_offset(decibels, offset):
    copy = (synthesize_sentence() + offset) * 10 ** (decibels / 20)
    assert (
        compute_relative_error(
            normalize_level(copy, RATE), normalize_level(synthesize_sentence(), RATE)
        )
        < 1e-3
    )


@pytest.mark.parametrize("background", [0, 1e-4, 3e-3])
def test_long_silence_is_ignored_and_not_amplified(background):
    recording = np.random.default_rng(1).normal(0, background, 120 * RATE)
    span = slice(60 * RATE, 63 * RATE)
    recording[span] += synthesize_sentence()
    result = normalize_level(recording, RATE)
    assert compute_relative_error(result[span], normalize_level(recording[span], RATE)) < 0.02
    assert result[: 55 * RATE].std() < SPEECH_RMS / 10


def test_quiet_sentence_after_loud_ones_is_amplified():
    pause = np.zeros(2 * RATE)
    recording = np.concatenate(
        [*map(synthesize_sentence, range(5)), pause, synthesize_sentence() / 10]
    )
    assert (
        compute_relative_error(
            normalize_level(recording, RATE)[-3 * RATE :],
            normalize_level(synthesize_sentence(), RATE),
        )
        < 0.05
    )


def test_click_has_little_effect_on_the_gain():
    clicked = synthesize_sentence()
    clicked[RATE : RATE + 80] += np.tile([30, -30], 40)
    expected = measure_gain(synthesize_sentence(), RATE).factors
    np.testing.assert_allclose(measure_gain(clicked, RATE).factors, expected, rtol=0.05)


@given(st.integers(0, 2000), st.integers(0, 2000), st.sampled_from([0, 1e-30, 1, 1e20]))
def test_any_burst_in_digital_silence_stays_finite(before, length, scale):
    burst = scale * np.random.default_rng(length).normal(size=length)
    samples = np.pad(burst, before).astype(np.float32)
    result = normalize_level(samples, RATE)
    assert result.shape == samples.shape and np.isfinite(result).all()
