"""Maximum-likelihood parameter generation with precision matrices that couple the channels."""

import numpy as np

from pyaai.signal.deltas import build_delta_windows
from pyaai.utils.arrays import Matrix
from pyaai.utils.jit import kernel

# This relative diagonal loading exceeds the rounding errors, so the factorization succeeds.
DIAGONAL_LOADING = 1e-12


def generate_coupled_track(precisions: Matrix, linear: Matrix) -> Matrix:
    """Return the (frames, N) track c that minimizes Σ a'Pa / 2 - h'a, where a = add_deltas(c).

    `precisions` P is (frames, 3 * N, 3 * N), and `linear` h is (frames, 3 * N).
    """
    from scipy.linalg import solveh_banded

    windows = build_delta_windows()
    stream_count, tap_count = windows.shape
    frame_count, channel_count = len(linear), linear.shape[1] // stream_count
    band, rhs = (
        np.zeros((frame_count * channel_count, min(tap_count, frame_count) * channel_count)),
        np.zeros((frame_count, channel_count)),
    )
    _build_normal_equations(
        band,
        rhs,
        precisions,
        linear,
        windows,
        np.empty((channel_count, stream_count * channel_count)),
    )
    band[:, 0] *= 1 + DIAGONAL_LOADING
    track = solveh_banded(band.T, rhs.ravel(), lower=True, overwrite_ab=True, check_finite=False)
    return track.reshape(rhs.shape)


@kernel
def _build_normal_equations(
    band: Matrix,
    rhs: Matrix,
    precisions: Matrix,
    linear: Matrix,
    windows: Matrix,
    partial_product: Matrix,
) -> None:
    """Add W'PW to `band`, with element (j + k, j) at [j, k], and W'h to `rhs`."""
    (stream_count, tap_count), (frame_count, channel_count) = windows.shape, rhs.shape
    for t in range(frame_count):
        for i in range(tap_count):
            row_frame = min(max(t + i - tap_count // 2, 0), frame_count - 1)
            partial_product[:] = 0
            for stream in range(stream_count):
                for d in range(channel_count):
                    rhs[row_frame, d] += windows[stream, i] * linear[t, stream * channel_count + d]
                    for n in range(stream_count * channel_count):
                        partial_product[d, n] += (
                            windows[stream, i] * precisions[t, stream * channel_count + d, n]
                        )
            for j in range(tap_count):
                column_frame = min(max(t + j - tap_count // 2, 0), frame_count - 1)
                if column_frame < row_frame:
                    continue
                for stream in range(stream_count):
                    for d in range(channel_count):
                        for e in range(d if column_frame == row_frame else 0, channel_count):
                            term = (
                                windows[stream, j] * partial_product[d, stream * channel_count + e]
                            )
                            band[
                                row_frame * channel_count + d,
                                (column_frame - row_frame) * channel_count + e - d,
                            ] += term
