"""Inversion of long recordings in overlapping, cross-faded chunks."""

from collections.abc import Callable

import numpy as np

from pyaai.models.base import Prediction
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.progress import show_progress

CHUNK_SECONDS = 120
# The margins of a chunk lack context and are discarded. The cross-fade lies between two margins.
MARGIN_SECONDS = 3
FADE_SECONDS = 2


def invert_in_chunks(
    invert_span: Callable[[int, int], Prediction], sample_count: int, rate: int
) -> Prediction:
    """Invert a recording of `sample_count` samples at `rate` Hz, one chunk at a time.

    `invert_span(start, stop)` inverts that range of samples, with times relative to `start`.
    """
    chunk_size = CHUNK_SECONDS * rate
    first = invert_span(0, min(chunk_size, sample_count))
    if sample_count <= chunk_size:
        return first

    # Chunks start a whole number of frames apart, so that all share the first chunk's time grid.
    frame_shift = round(float(np.diff(first.times).mean()) * rate)
    margin_frames = round(MARGIN_SECONDS * rate / frame_shift)
    fade_frames = round(FADE_SECONDS * rate / frame_shift)
    hop_size = (chunk_size // frame_shift - 2 * margin_frames - fade_frames) * frame_shift
    fade_in = np.linspace(0, 1, fade_frames + 2)[1:-1, None]

    chunk = _stack_columns(first)
    output = np.empty((sample_count // frame_shift + len(chunk), chunk.shape[1]), np.float32)
    output[: len(chunk)] = chunk
    starts = range(hop_size, sample_count - chunk_size + hop_size, hop_size)
    for start in show_progress(starts, unit=" chunks"):
        prediction = invert_span(start, min(start + chunk_size, sample_count))
        chunk = _stack_columns(prediction)[margin_frames:]
        target = output[start // frame_shift + margin_frames :][: len(chunk)]
        target[:fade_frames] += fade_in * (chunk[:fade_frames] - target[:fade_frames])
        target[fade_frames:] = chunk[fade_frames:]
    frame_count = starts[-1] // frame_shift + margin_frames + len(chunk)

    times: Vector = first.times[0] + np.arange(frame_count) * (frame_shift / rate)
    values, deviations = np.hsplit(output[:frame_count], [first.values.shape[1]])
    return Prediction(times, values, None if first.deviations is None else deviations)


def _stack_columns(prediction: Prediction) -> Matrix:
    deviations = [] if prediction.deviations is None else [prediction.deviations]
    return np.hstack([prediction.values, *deviations])
