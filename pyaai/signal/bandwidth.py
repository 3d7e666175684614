"""Detecting telephone-band audio, whatever its sample rate.

In wide-band speech, the high band is about 16 dB weaker than the mid band, and rarely more than
30 dB; USC-TIMIT's speaker M3 reaches 39 dB. Noise only narrows that gap. In telephone speech, the
high band has only steady noise.
"""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.signal.level import Samples, iter_block_batches
from pyaai.signal.resample import resample
from pyaai.utils.arrays import Matrix, Vector

TELEPHONE_RATE = 8000
WIDE_BAND_RATE = 16000
MIN_FREQUENCY_HZ = 100
MID_BAND_HZ = (2000, 3200)
# As fractions of the sample rate, or of WIDE_BAND_RATE if that is lower: 5.6 to 7.2 kHz.
HIGH_BAND_FRACTIONS = (0.35, 0.45)
BLOCK_SECONDS = 0.032
SAMPLED_UTTERANCES = 15

# The high band is empty if it is this far below the mid band; less is enough if it is steady.
EMPTY_GAP_DB, STEADY_GAP_DB = 43, 25
# A band is steady if its mean power exceeds its median by no more than this.
MAX_STEADY_SPREAD_DB = 1.0
# Clipping and clicks fill the high band of a few blocks, so the median block is tested too.
MEDIAN_GAP_DB = 45
# A short or sustained sound may be a single vowel, which is naturally weak in the high band.
MIN_SPEECH_SECONDS, VOWEL_GAP_DB = 0.5, 45
# A mid band this far below the full band has no speech: it is silence, hum or a tone.
NON_SPEECH_GAP_DB = 40
PAUSE_GAP_DB = 20


def is_narrow_band(samples: Samples, rate: int) -> bool:
    """Return whether `samples` at `rate` Hz, above TELEPHONE_RATE, are telephone-band speech."""
    block_size = round(BLOCK_SECONDS * rate)
    if len(samples) < block_size:
        return False
    full, mid, high = _compute_band_powers(samples, rate, block_size).T
    if mid.mean() <= full.mean() * _convert_from_db(-NON_SPEECH_GAP_DB):
        return False
    is_speech = mid > mid.mean() * _convert_from_db(-PAUSE_GAP_DB)
    mid, high = mid[is_speech], high[is_speech]
    if len(mid) * BLOCK_SECONDS < MIN_SPEECH_SECONDS or _is_steady(mid):
        gap_db = VOWEL_GAP_DB
    else:
        gap_db = STEADY_GAP_DB if _is_steady(high) else EMPTY_GAP_DB
    return bool(
        high.mean() < mid.mean() * _convert_from_db(-gap_db)
        or np.median(high / mid) < _convert_from_db(-MEDIAN_GAP_DB)
    )


def has_narrow_band(corpus: Iterable[Audio]) -> bool:
    """Return whether at least a third of the first utterances of `corpus` are telephone-band."""
    decisions = [
        is_narrow_band(resample(audio, WIDE_BAND_RATE).samples, WIDE_BAND_RATE)
        for audio in islice(corpus, SAMPLED_UTTERANCES)
    ]
    return 3 * sum(decisions) >= len(decisions)


def _compute_band_powers(samples: Samples, rate: int, block_size: int) -> Matrix:
    """Return the (blocks, 3) mean power densities of the full, mid and high bands."""
    frequencies = np.fft.rfftfreq(block_size, 1 / rate)
    high_band_hz = np.multiply(HIGH_BAND_FRACTIONS, min(rate, WIDE_BAND_RATE))
    edges = [(MIN_FREQUENCY_HZ, rate / 2), MID_BAND_HZ, high_band_hz]
    bands = np.column_stack([(low <= frequencies) & (frequencies < high) for low, high in edges])
    powers = [
        np.abs(np.fft.rfft(blocks * np.hanning(block_size))) ** 2 @ (bands / bands.sum(axis=0))
        for blocks in iter_block_batches(samples, block_size)
    ]
    return np.concatenate(powers)


def _is_steady(power: Vector) -> bool:
    return bool(power.mean() <= np.median(power) * _convert_from_db(MAX_STEADY_SPREAD_DB))


def _convert_from_db(decibels: float) -> float:
    return 10 ** (decibels / 10)
