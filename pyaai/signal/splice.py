"""Frame splicing: concatenating each frame with its neighbours."""

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix

MAX_CONTEXT = 100


def splice_frames(features: Matrix, context: int, stride: int = 1) -> Matrix:
    """Concatenate each frame with `context` frames on each side, `stride` apart, in time order.

    (frames, N) `features` become (frames, (2 * context + 1) * N). The end frames are repeated.
    """
    if not 0 <= context <= MAX_CONTEXT:
        raise InputError(f"--context must be 0 to {MAX_CONTEXT}, not {context}")
    if not 1 <= stride <= MAX_CONTEXT:
        raise InputError(f"--stride must be 1 to {MAX_CONTEXT}, not {stride}")
    frame_count, column_count = features.shape
    offsets = stride * np.arange(-context, context + 1)
    rows = np.clip(np.arange(frame_count)[:, None] + offsets, 0, frame_count - 1)
    return features[rows].reshape(frame_count, len(offsets) * column_count)
