"""Maximum-likelihood parameter generation (MLPG): the static track that best fits its deltas."""

import numpy as np

from pyaai.errors import InputError
from pyaai.signal.deltas import build_delta_windows
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.jit import kernel

WINDOWS = build_delta_windows()
STREAM_COUNT, TAP_COUNT = WINDOWS.shape
RADIUS, BANDWIDTH = TAP_COUNT // 2, TAP_COUNT - 1

# This many channels are solved at once. All offsets into the work array are constants, so the
# compiler unrolls the short loops and assigns each channel to a SIMD lane.
LANES = 8
# Frame t's row of the work array has the elements (t, t - k) of W'PW for each k, the right-hand
# side W'Pμ, each stream's precision P, and each stream's Pμ. These are their offsets.
RHS = TAP_COUNT * LANES
PRECISION = RHS + LANES
WEIGHTED_MEAN = PRECISION + STREAM_COUNT * LANES
ROW_SIZE = WEIGHTED_MEAN + STREAM_COUNT * LANES

MIN_VARIANCE, MAX_VARIANCE = 1e-20, 1e30
# This relative diagonal loading exceeds the rounding errors, so every pivot is positive.
DIAGONAL_LOADING = 1e-13


def generate_track(means: Matrix, variances: Matrix) -> Matrix:
    """Solve W'PW c = W'Pμ for the (frames, N) track c, where W is `add_deltas` and P = 1 / σ².

    `means` μ is (frames, 3 * N): statics, deltas and delta-deltas. `variances` σ² has the same
    shape, or is one row for all frames, and may be zero or infinite. c has the unit of `means`.
    """
    frame_count, column_count = means.shape
    if column_count % STREAM_COUNT:
        raise InputError(
            f"the means have {column_count} columns, which cannot be split into thirds for "
            "statics, deltas and delta-deltas"
        )
    if variances.shape not in (means.shape, (1, column_count), (column_count,)):
        raise InputError(f"the means have shape {means.shape}, but the variances {variances.shape}")
    if not np.isfinite(means).all():
        raise InputError("a mean is NaN or infinite; give an unknown mean an infinite variance")
    if not (variances >= 0).all():
        raise InputError("a variance is negative or NaN")
    track = np.empty((frame_count, column_count // STREAM_COUNT))
    if means.size:
        work = np.empty((frame_count + 2 * BANDWIDTH) * ROW_SIZE)
        _solve_banded_system(track, means, variances.reshape(-1, column_count), work)
    return track


@kernel
def _solve_banded_system(track: Matrix, means: Matrix, variances: Matrix, work: Vector) -> None:
    """Fill `track` by LDL' factorization. Frame t has row BANDWIDTH + t of the padded `work`."""
    frame_count, channel_count = track.shape
    first, last = BANDWIDTH, BANDWIDTH + frame_count - 1

    def load_gaussians(first_channel: int, lane_count: int) -> None:
        for t in range(frame_count):
            row = work[(first + t) * ROW_SIZE :]
            for stream in range(STREAM_COUNT):
                mean = means[t, stream * channel_count + first_channel :]
                variance = variances[
                    min(t, len(variances) - 1), stream * channel_count + first_channel :
                ]
                for d in range(LANES):
                    row[PRECISION + stream * LANES + d] = variance[d] if d < lane_count else 1
                    row[WEIGHTED_MEAN + stream * LANES + d] = mean[d] if d < lane_count else 0
            for d in range(LANES):
                # The static mean is stored here until the diagonal loading needs it.
                row[RHS + d] = row[WEIGHTED_MEAN + d]
            for d in range(STREAM_COUNT * LANES):
                row[PRECISION + d] = 1 / min(max(row[PRECISION + d], MIN_VARIANCE), MAX_VARIANCE)
                row[WEIGHTED_MEAN + d] *= row[PRECISION + d]

    def fill_row(t: int) -> None:
        """Write the equation of row t, as if the track continued beyond its ends."""
        rows = work[(t - RADIUS) * ROW_SIZE :]
        for d in range(LANES):
            for k in range(TAP_COUNT):
                element = 0.0
                for i in range(TAP_COUNT):
                    for stream in range(STREAM_COUNT):
                        if i >= k and WINDOWS[stream, i] * WINDOWS[stream, i - k] != 0:
                            precision = rows[
                                (BANDWIDTH - i) * ROW_SIZE + PRECISION + stream * LANES + d
                            ]
                            element += WINDOWS[stream, i] * WINDOWS[stream, i - k] * precision
                rows[RADIUS * ROW_SIZE + k * LANES + d] = element
        for d in range(LANES):
            # The loading is a weak prior at the static mean, for singular systems.
            loading = DIAGONAL_LOADING * rows[RADIUS * ROW_SIZE + d]
            value = loading * rows[RADIUS * ROW_SIZE + RHS + d]
            for i in range(TAP_COUNT):
                for stream in range(STREAM_COUNT):
                    if WINDOWS[stream, i] != 0:
                        weighted = rows[
                            (BANDWIDTH - i) * ROW_SIZE + WEIGHTED_MEAN + stream * LANES + d
                        ]
                        value += WINDOWS[stream, i] * weighted
            rows[RADIUS * ROW_SIZE + d] += loading
            rows[RADIUS * ROW_SIZE + RHS + d] = value

    def move_terms(source: int, target: int, factor: int) -> None:
        for d in range(LANES):
            work[target + d] += factor * work[source + d]
            work[source + d] = 0

    def fold_padding(t: int) -> None:
        """Move the terms of padding frames to the end frames, of which they are copies."""
        row = min(max(t, first), last)
        for k in range(min(t, BANDWIDTH) + 1):
            column = min(max(t - k, first), last)
            if row != t or column != t - k:
                multiplicity = 2 if k > 0 and row == column else 1
                move_terms(
                    t * ROW_SIZE + k * LANES, row * ROW_SIZE + (row - column) * LANES, multiplicity
                )
        if row != t:
            move_terms(t * ROW_SIZE + RHS, row * ROW_SIZE + RHS, 1)

    def eliminate_row(t: int) -> None:
        """Replace row t by that of L, 1/D and L⁻¹W'Pμ, where W'PW = LDL'."""
        rows, current = work[(t - BANDWIDTH) * ROW_SIZE :], BANDWIDTH * ROW_SIZE
        for d in range(LANES):
            for k in range(BANDWIDTH - 1, 0, -1):
                element = rows[current + k * LANES + d]
                for j in range(TAP_COUNT):
                    if j > k:
                        above = rows[current - k * ROW_SIZE + (j - k) * LANES + d]
                        element -= rows[current + j * LANES + d] * above
                rows[current + k * LANES + d] = element
            pivot, value = rows[current + d], rows[current + RHS + d]
            for k in range(BANDWIDTH, 0, -1):
                factor = rows[current + k * LANES + d] * rows[current - k * ROW_SIZE + d]
                pivot -= factor * rows[current + k * LANES + d]
                value -= factor * rows[current - k * ROW_SIZE + RHS + d]
                rows[current + k * LANES + d] = factor
            rows[current + d], rows[current + RHS + d] = 1 / pivot, value

    def back_substitute(t: int) -> None:
        rows = work[t * ROW_SIZE :]
        for d in range(LANES):
            value = rows[RHS + d] * rows[d]
            for k in range(BANDWIDTH, 0, -1):
                value -= rows[k * ROW_SIZE + k * LANES + d] * rows[k * ROW_SIZE + RHS + d]
            rows[RHS + d] = value

    for first_channel in range(0, channel_count, LANES):
        lane_count = min(LANES, channel_count - first_channel)
        work[: first * ROW_SIZE] = work[(last + 1) * ROW_SIZE :] = 0
        load_gaussians(first_channel, lane_count)
        for t in range(1, RADIUS + 1):
            for d in range(LANES):
                work[(first - t) * ROW_SIZE + RHS + d] = work[first * ROW_SIZE + RHS + d]
                work[(last + t) * ROW_SIZE + RHS + d] = work[last * ROW_SIZE + RHS + d]
        for t in range(first - RADIUS, last + RADIUS + 1):
            fill_row(t)
        for t in range(first - RADIUS, last + RADIUS + 1):
            if not first + BANDWIDTH <= t <= last:
                fold_padding(t)
        for t in range(first, last + 1):
            eliminate_row(t)
        for t in range(last, first - 1, -1):
            back_substitute(t)
            for d in range(lane_count):
                track[t - first, first_channel + d] = work[t * ROW_SIZE + RHS + d]
