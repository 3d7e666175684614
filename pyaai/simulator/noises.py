"""Synthetic noises, for testing the noise recipes without recordings."""

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.utils.arrays import Vector

SAMPLE_RATE, DURATION_SECONDS = 16000, 20
PEAK_AMPLITUDE = 0.5


def generate_noises() -> dict[str, Audio]:
    """Return two stationary and two non-stationary noises, by name."""
    rng = np.random.default_rng(0)
    times = np.arange(SAMPLE_RATE * DURATION_SECONDS) / SAMPLE_RATE
    frequencies = np.fft.rfftfreq(len(times), 1 / SAMPLE_RATE)

    def draw_shaped_noise(amplitudes: Vector) -> Vector:
        samples = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(times))) * amplitudes)
        return np.divide(samples, samples.std())

    def draw_modulation(cutoff_hz: float) -> Vector:
        return draw_shaped_noise(np.exp(-((frequencies / cutoff_hz) ** 2)))

    def draw_band_noise(centre_hz: float) -> Vector:
        return draw_shaped_noise(1 / (1 + ((frequencies - centre_hz) / (0.2 * centre_hz)) ** 2))

    engine_phase = 2 * np.pi * np.cumsum(45 + 4 * draw_modulation(0.5)) / SAMPLE_RATE
    harmonics = sum(np.sin(order * engine_phase) / order**0.5 for order in range(1, 25))
    noises = {
        "pink": draw_shaped_noise(np.maximum(frequencies, 50) ** -0.5),
        "engine": harmonics + draw_shaped_noise(1 / np.maximum(frequencies, 200)),
        "murmur": sum(
            draw_band_noise(centre_hz) * np.exp(0.6 * draw_modulation(5))
            for centre_hz in (300, 600, 1200, 2400)
        ),
        "clatter": draw_band_noise(2000) * np.exp(0.9 * draw_modulation(15)) + draw_band_noise(400),
    }
    return {
        name: Audio(
            (PEAK_AMPLITUDE * samples / np.abs(samples).max()).astype(np.float32), SAMPLE_RATE
        )
        for name, samples in noises.items()
    }
