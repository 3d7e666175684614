"""Features of the voice source, to go with the articulators: F0, periodicity and loudness."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from pyaai.formats.track import Track
from pyaai.signal.level import Samples
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.progress import show_progress

if TYPE_CHECKING:
    from swift_f0 import SwiftF0

SOURCE_CHANNELS = ("f0_hz", "periodicity", "loudness_db")
MIN_F0_HZ, MAX_F0_HZ = 50, 1000
MIN_VOICED_PERIODICITY = 0.5
MIN_LOUDNESS_DB = -100
# Long audio is analysed in chunks. The margin exceeds the detector's receptive field.
CHUNK_FRAMES = 3000
MARGIN_S = 0.25


def compute_source_features(samples: Samples, rate: int, times: Vector) -> Track:
    """Analyse (samples,) mono audio at `rate` Hz, at the (frames,) increasing `times` in s.

    The track has the `SOURCE_CHANNELS`: the fundamental frequency in Hz, which is NaN in unvoiced
    frames; the pitch detector's voicing score, from 0 to 1; and the RMS level of 32 ms of audio, in
    dB relative to full scale.
    """
    chunks = []
    for first in show_progress(range(0, len(times), CHUNK_FRAMES), unit=" chunks"):
        chunk_times = times[first : first + CHUNK_FRAMES]
        start = max(round((chunk_times[0] - MARGIN_S) * rate), 0)
        stop = round((chunk_times[-1] + MARGIN_S) * rate)
        chunks.append(_analyse_chunk(samples[start:stop], rate, chunk_times - start / rate))
    return Track(times, np.concatenate(chunks), SOURCE_CHANNELS)


def append_source_features(track: Track, source: Track) -> Track:
    """Append the channels of `source` to `track`, which has the same times.

    If `track` has deviations, those of the new channels are NaN.
    """
    deviations = track.deviations
    if deviations is not None:
        deviations = np.hstack([deviations, np.full_like(source.values, np.nan)])
    values = np.hstack([track.values, source.values])
    return Track(track.times, values, track.channels + source.channels, deviations)


@functools.cache
def _load_detector() -> "SwiftF0":
    from swift_f0 import SwiftF0  # It imports onnxruntime, which most runs do not need.

    return SwiftF0(threads=1)


def _analyse_chunk(samples: Vector, rate: int, times: Vector) -> Matrix:
    """Return the (frames, 3) features of `samples` at `times`, in s from their start."""
    # The detector treats samples below a fixed amplitude as silence, so they are scaled up.
    centred = samples - samples.mean()
    peak = max(float(np.abs(centred).max()), 10 ** (MIN_LOUDNESS_DB / 20))
    result = _load_detector().detect(centred / peak, rate, MIN_F0_HZ, MAX_F0_HZ)
    periodicity = np.interp(times, result.timestamps, result.confidence)
    loudness = np.interp(times, result.timestamps, result.loudness_db) + 20 * np.log10(peak)
    f0 = np.full(len(times), np.nan)
    if (is_voiced := result.confidence >= MIN_VOICED_PERIODICITY).any():
        f0 = np.interp(times, result.timestamps[is_voiced], result.pitch_hz[is_voiced])
        f0[periodicity < MIN_VOICED_PERIODICITY] = np.nan
    return np.column_stack([f0, periodicity, loudness.clip(MIN_LOUDNESS_DB)]).astype(np.float32)
