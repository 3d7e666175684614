import numpy as np
import pytest

from pyaai.inference.stream_resampler import StreamResampler, resample_blocks_causally

SOURCE_RATES = [8000, 11025, 16000, 22050, 44100, 44101, 48000, 96000]


def make_tone(frequency, rate, seconds=0.7):
    return np.sin(2 * np.pi * frequency * np.arange(round(seconds * rate)) / rate, dtype=float)


def resample(blocks, source_rate):
    blocks = [block.astype(np.float32) for block in blocks]
    return np.concatenate(list(resample_blocks_causally(blocks, source_rate, 16000)))


@pytest.mark.parametrize("source_rate", SOURCE_RATES)
def test_tone_keeps_its_amplitude_and_phase(source_rate):
    frequency = 0.37 * min(source_rate, 16000)
    actual = resample([make_tone(frequency, source_rate, 0.8)], source_rate)
    expected = make_tone(frequency, 16000, 0.8)
    assert len(actual) == len(expected)
    np.testing.assert_allclose(actual[50:-50], expected[50:-50], atol=2e-3)


def test_tone_above_the_nyquist_frequency_is_removed():
    assert np.abs(resample([make_tone(8700, 44100)], 44100)[50:-50]).max() < 1e-3


@pytest.mark.parametrize("source_rate", SOURCE_RATES)
def test_chunking_does_not_change_the_output(source_rate):
    rng = np.random.default_rng(source_rate)
    samples = rng.standard_normal(3 * source_rate)
    cuts = np.sort([0, 1, 2, 2, *rng.integers(source_rate, size=40)])
    actual = resample(np.split(samples, cuts), source_rate)
    np.testing.assert_allclose(actual, resample([samples], source_rate), atol=1e-5)


@pytest.mark.parametrize("source_rate", SOURCE_RATES)
def test_delay_is_at_most_two_milliseconds(source_rate):
    output = StreamResampler(source_rate, 16000).push(np.zeros(source_rate, np.float32))
    assert 16000 - len(output) <= 32
