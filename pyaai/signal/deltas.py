"""Deltas (time derivatives), with the windows and edge handling of Kaldi's add-deltas."""

import functools

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix

DELTA_TAPS = np.array([-2, -1, 0, 1, 2]) / 10
DELTA_RADIUS = len(DELTA_TAPS) // 2
MAX_DELTA_ORDER = 3


@functools.cache
def build_delta_windows(order: int = 2) -> Matrix:
    """Return the (`order` + 1, 4 * `order` + 1) filter taps for the statics, deltas, and so on.

    Frames beyond either end of an utterance are copies of the frame at that end.
    """
    if not 0 <= order <= MAX_DELTA_ORDER:
        raise InputError(f"--delta-order must be 0 to {MAX_DELTA_ORDER}, not {order}")
    windows = [np.ones(1)]
    for _ in range(order):
        windows.append(np.convolve(windows[-1], DELTA_TAPS))
    return np.array(
        [np.pad(window, DELTA_RADIUS * (order - n)) for n, window in enumerate(windows)]
    )


def add_deltas(statics: Matrix, order: int = 2) -> Matrix:
    """Append deltas to (frames, N) `statics`, giving (frames, (`order` + 1) * N).

    A delta whose window covers a NaN is NaN.
    """
    frame_count, radius = len(statics), build_delta_windows(order).shape[1] // 2
    if not frame_count:
        return np.tile(statics, order + 1)
    deltas = statics.take(np.arange(-radius, frame_count + radius), axis=0, mode="clip")
    columns = [statics]
    for _ in range(order):
        # DELTA_TAPS, arranged so that a constant gives exactly 0. The last term propagates NaN.
        deltas = (
            (deltas[4:] - deltas[:-4]) / 5 + (deltas[3:-1] - deltas[1:-3]) / 10 + 0 * deltas[2:-2]
        )
        radius -= DELTA_RADIUS
        columns.append(deltas[radius : radius + frame_count])
    return np.concatenate(columns, axis=1)
