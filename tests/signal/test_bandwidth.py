import numpy as np
import pytest

from pyaai.signal.bandwidth import is_narrow_band

RATE = 16000


@pytest.mark.parametrize(("attenuation_db", "expected"), [(20, False), (40, False), (50, True)])
def test_a_weak_but_modulated_high_band_is_not_telephone_band(attenuation_db, expected):
    noise = np.random.default_rng(0).standard_normal(3 * RATE)
    is_high = np.fft.rfftfreq(len(noise), 1 / RATE) > 4000
    filtered = np.fft.irfft(np.fft.rfft(noise) * 10 ** (-attenuation_db * is_high / 20))
    envelope = np.sin(2 * np.pi * 2 * np.arange(len(noise)) / RATE) ** 4
    assert is_narrow_band(filtered * envelope, RATE) == expected
