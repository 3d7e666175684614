"""The spectrogram image of a static figure. The viewer computes its own, in spectrogram.js."""

from dataclasses import dataclass

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.signal.resample import resample
from pyaai.signal.stft import Stft, compute_power
from pyaai.utils.arrays import Matrix

MAX_SAMPLE_RATE = 16000
WINDOW_SECONDS = 0.016
DYNAMIC_RANGE_DB = 65
PRE_EMPHASIS = 0.97


@dataclass(frozen=True)
class Spectrogram:
    """(bins, frames) intensities from 0 to 1, covering 0 to `max_khz` and the whole audio."""

    intensities: Matrix
    max_khz: float


def resample_to_speech_band(audio: Audio) -> Audio:
    """Downsample `audio` to MAX_SAMPLE_RATE if its rate is higher."""
    return resample(audio, min(audio.rate, MAX_SAMPLE_RATE))


def compute_spectrogram(audio: Audio) -> Spectrogram:
    """Return the pre-emphasized log spectrogram of `audio`, scaled for display."""
    audio = resample_to_speech_band(audio)
    window_length = round(WINDOW_SECONDS * audio.rate)
    # Each frame is centred on the interval that its column of pixels covers.
    stft = Stft(window_length, window_length // 4, centre=window_length // 8)
    emphasized = audio.samples - PRE_EMPHASIS * np.append(0, audio.samples[:-1])
    frame_count = max(1, round(len(emphasized) / stft.shift))
    power = compute_power(stft.analyse(emphasized))[stft.lead : stft.lead + frame_count]
    max_khz = audio.rate / 2000
    if not power.any():
        return Spectrogram(power.T, max_khz)
    levels_db = 10 * np.log10(np.maximum(power.T / power.max(), 1e-12))
    # The floor rises with the noise level, or a noisy recording would be uniformly grey.
    floor_db = np.clip(np.percentile(levels_db, 20), -DYNAMIC_RANGE_DB, -DYNAMIC_RANGE_DB / 4)
    return Spectrogram(np.clip(1 - levels_db / floor_db, 0, 1), max_khz)
