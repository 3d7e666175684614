"""Randomly augmented mixtures of speech and noise, for training an enhancer."""

from dataclasses import dataclass, replace

import numpy as np
import soxr

from pyaai.models.enhancement.options import MixtureOptions
from pyaai.signal.level import measure_gain
from pyaai.signal.mixing import Mixture, NoiseBank, mix_at_snr
from pyaai.utils.arrays import Vector

FILTER_TAP_COUNT = 4
# Noise spectra vary more than speech spectra, so their random filters are this much stronger.
NOISE_FILTER_FACTOR = 2.0
# The frequency of clean speech, relative to that of each SNR. It is easy, so it needs few examples.
CLEAN_FREQUENCY = 0.25
MAX_SECOND_NOISE_SNR_DB = 10
# Parameters of synthesized noise. Ranges exclude their upper bound.
WHITE_NOISE_FRACTION = 0.3
LOG_SPEED_RANGE = (-0.3, 0.9)
SPECTRAL_KNOT_RANGE = (3, 12)
MAX_ENVELOPE_KNOTS_PER_SECOND = 55


@dataclass(frozen=True)
class MixtureSampler:
    """Draws training mixtures with `noises`, augmented as `options` specifies."""

    noises: NoiseBank
    options: MixtureOptions

    def draw_mixture(self, speech: Vector, rng: np.random.Generator) -> Mixture:
        """Change the speed and the spectrum of (samples,) `speech`, and add a random noise."""
        options = self.options
        speech = _change_speed(speech, self._draw_speed(rng))
        speech = _apply_random_filter(speech, options.colour, rng)
        if rng.random() < CLEAN_FREQUENCY / len(options.snrs):
            return Mixture(speech, speech)
        noise = self._draw_noise(len(speech), rng)
        if rng.random() < options.second_noise:
            second_noise = self._draw_noise(len(speech), rng)
            noise = mix_at_snr(noise, second_noise, rng.uniform(0, MAX_SECOND_NOISE_SNR_DB)).noisy
        snr_db = rng.choice(options.snrs) - options.snr_spread * rng.random()
        return mix_at_snr(speech, noise, snr_db)

    def _draw_speed(self, rng: np.random.Generator) -> float:
        return float(np.exp(self.options.speed * rng.uniform(-1, 1)))

    def _draw_noise(self, length: int, rng: np.random.Generator) -> Vector:
        speed = self._draw_speed(rng)
        source_length = int(length * speed) + 1
        if rng.random() < self.options.invented_noise:
            noise = synthesize_noise(self.noises, source_length, rng)
        else:
            noise = _draw_recorded_noise(self.noises, source_length, rng)
        tap_std = NOISE_FILTER_FACTOR * self.options.colour
        return np.resize(_apply_random_filter(_change_speed(noise, speed), tap_std, rng), length)


def synthesize_noise(noises: NoiseBank, length: int, rng: np.random.Generator) -> Vector:
    """Return `length` samples of two sources, each with a random spectrum and envelope.

    Both are filtered from white noise, or from a random segment of `noises`.
    """
    if rng.random() < WHITE_NOISE_FRACTION:
        source = rng.standard_normal(length, np.float32)
    else:
        speed = np.exp(rng.uniform(*LOG_SPEED_RANGE))
        source = _change_speed(_draw_recorded_noise(noises, int(length * speed) + 2, rng), speed)
    spectrum = np.fft.rfft(source, 1 << length.bit_length(), norm="ortho")

    def draw_gains(positions: Vector, knot_count: int, log_std: float) -> Vector:
        knots = np.linspace(0, 1, knot_count), rng.normal(0, log_std, knot_count)
        return np.exp(np.interp(positions, *knots), dtype=np.float32)

    # The square root places more of the knots at low frequencies.
    frequencies, times = np.linspace(0, 1, len(spectrum)) ** 0.5, np.linspace(0, 1, length)
    noise = np.zeros(length, np.float32)
    for _ in range(2):
        filtered = spectrum * draw_gains(frequencies, int(rng.integers(*SPECTRAL_KNOT_RANGE)), 1.0)
        samples = np.fft.irfft(filtered, norm="ortho")[:length]
        knot_count = 2 + int(length / noises.rate * MAX_ENVELOPE_KNOTS_PER_SECOND ** rng.random())
        noise += samples / np.linalg.norm(samples) * draw_gains(times, knot_count, rng.random())
    return noise


def normalize_mixture_level(mixture: Mixture, rate: int) -> Mixture:
    """Normalize the noisy level of a `mixture` at `rate` Hz, and scale its speech equally."""
    gain = measure_gain(mixture.noisy, rate)
    return Mixture(gain.apply(mixture.noisy), replace(gain, offset=0).apply(mixture.speech))


def _apply_random_filter(samples: Vector, tap_std: float, rng: np.random.Generator) -> Vector:
    taps = rng.normal(0, tap_std, FILTER_TAP_COUNT) / np.arange(1, FILTER_TAP_COUNT + 1)
    return np.convolve(samples, np.r_[1, taps].astype(np.float32))[: len(samples)]


def _draw_recorded_noise(noises: NoiseBank, length: int, rng: np.random.Generator) -> Vector:
    return noises.draw_segment(noises.draw_name(rng), length, rng)


def _change_speed(samples: Vector, speed: float) -> Vector:
    # soxr's lower quality settings would remove the highest frequencies.
    return samples if speed == 1 else soxr.resample(samples, speed, 1, "MQ")
