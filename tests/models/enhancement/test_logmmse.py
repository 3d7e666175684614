import numpy as np
import pytest
from scipy.special import exp1

from pyaai.formats.audio import Audio
from pyaai.models.enhancement.logmmse import NoiseTracker, enhance_logmmse
from pyaai.signal.stft import Stft, compute_power

RATE, FRAME_RATE = 8000, 125


def make_white_noise(seconds):
    return np.random.default_rng(0).normal(0, 0.01, seconds * RATE).astype(np.float32)


def make_harmonic_bursts(seconds):
    times = np.arange(seconds * RATE) / RATE
    harmonics = sum(np.sin(2 * np.pi * 190 * order * times) for order in range(1, 12))
    return (0.02 * harmonics * (times % 0.5 > 0.25)).astype(np.float32)


def compute_spectrogram(samples):
    return compute_power(Stft(256, 64).analyse(samples)) + 1e-14


def track_noise(noisy):
    tracker = NoiseTracker(noisy.shape[1])
    blocks = [tracker.update(block) for block in np.array_split(noisy, 7)]
    return [np.vstack(part) for part in zip(*blocks, strict=True)]


def run_reference_imcra(noisy):
    """IMCRA and log-MMSE over whole spectra, with brute-force minima and an exact integral."""

    def smooth(values):
        return np.convolve(values, [0.25, 0.5, 0.25], "same")

    def find_minimum(history, t):
        return np.min(history[max(t // 15 - 8, 0) * 15 :], axis=0)

    def estimate_gain(alpha, previous, gamma):
        xi = np.maximum(alpha * previous + (1 - alpha) * np.maximum(gamma - 1, 0), 10**-2.5)
        v = gamma * xi / (1 + xi)
        return xi, v, xi / (1 + xi) * np.exp(exp1(v) / 2)

    ones = smooth(np.ones(noisy.shape[1]))
    s = s_tilde = average = smooth(noisy[:15].mean(axis=0)) / ones
    rough, refined, noises, gains, previous, previous_output = [], [], [], [], 0, 0
    for t, y in enumerate(noisy):
        rough.append(s := 0.9 * s + 0.1 * smooth(y) / ones)
        s_min = 1.66 * find_minimum(rough, t)
        absent = (y / s_min < 4.6) & (s / s_min < 1.67)
        s_f = np.divide(
            smooth(absent * y), smooth(absent), s_tilde.copy(), where=smooth(absent) > 0
        )
        refined.append(s_tilde := 0.9 * s_tilde + 0.1 * s_f)
        s_min = 1.66 * find_minimum(refined, t)
        q = np.interp(y / s_min, [1, 3], [1, 0]) * (s / s_min < 1.67)

        noises.append(1.47 * average)
        gamma = y / noises[-1]
        gains.append(estimate_gain(0.98, previous_output, gamma)[2])
        xi, v, gain = estimate_gain(0.92, previous, gamma)
        previous, previous_output = gain**2 * gamma, gains[-1] ** 2 * gamma
        odds = np.divide(q, 1 - q, np.zeros_like(q), where=q < 1)
        alpha = 0.85 + 0.15 * (q < 1) / (1 + odds * (1 + xi) * np.exp(-v))
        average = alpha * average + (1 - alpha) * y
    return np.array(noises), np.minimum(gains, 1)


def test_the_kernel_matches_the_published_equations():
    noisy = compute_spectrogram(
        make_white_noise(3) * np.linspace(1, 3, 3 * RATE) + make_harmonic_bursts(3)
    )
    for actual, expected in zip(
        track_noise(noisy), run_reference_imcra(noisy.astype(float)), strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=0.01)


def measure_error_db(noise, start_s, end_s, variance=1e-4):
    rows = slice(int(start_s * FRAME_RATE), int(end_s * FRAME_RATE))
    return 10 * np.log10(noise[rows, 2:-2].mean() / variance)


def test_stationary_noise_is_estimated_without_bias():
    assert (
        abs(measure_error_db(track_noise(compute_spectrogram(make_white_noise(8)))[0], 2, 8)) < 0.7
    )


def test_speech_does_not_raise_the_estimate():
    assert (
        abs(
            measure_error_db(
                track_noise(compute_spectrogram(make_white_noise(6) + make_harmonic_bursts(6)))[0],
                2,
                6,
            )
        )
        < 1.5
    )


def test_a_noise_increase_is_tracked_within_two_search_windows():
    noise, _ = track_noise(
        compute_spectrogram(make_white_noise(6) * np.repeat([1, 4, 4], 2 * RATE))
    )
    assert measure_error_db(noise, 2.1, 2.5, 16e-4) < -6
    assert abs(measure_error_db(noise, 5, 6, 16e-4)) < 1


def test_enhancement_removes_most_of_the_noise():
    speech, noise = make_harmonic_bursts(4), 2 * make_white_noise(4)
    enhanced = enhance_logmmse(Audio(speech + noise, RATE)).samples
    assert np.var(enhanced - speech) < 0.35 * np.var(noise)


@pytest.mark.parametrize(("length", "rate"), [(1, 8000), (5000, 44100), (40000, 8000)])
def test_silence_of_any_length_stays_silent(length, rate):
    enhanced = enhance_logmmse(Audio(np.zeros(length, np.float32), rate))
    assert enhanced.rate == rate
    assert np.array_equal(enhanced.samples, np.zeros(length))
