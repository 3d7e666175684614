"""The statistics of a GVP-HMM, against adding one outer product for each frame."""

import numba
import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import time_alternately
from pyaai.models.hmm.regression import RegressionStats
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Indices, Matrix

FRAMES, STATES, WIDTH, ORDER = 2_500_000, 2539, 39, 2
TERMS = ORDER * WIDTH + 1
# At a 4 ms shift, five states share a phone of about 100 ms.
FRAMES_PER_STATE_VISIT = 5
PEAK_SIZE = 1500


def accumulate_rank_one_updates(
    gram: Matrix, cross: Matrix, factors: Matrix, targets: Matrix, states: Indices
) -> None:
    """One U serves all dimensions, and only its lower triangle is summed."""
    row, target = np.ones(TERMS), np.empty(WIDTH)
    for t in range(len(states)):
        for j in range(TERMS - 1):
            row[1 + j] = factors[t, j % WIDTH] * (row[1 + j - WIDTH] if j >= WIDTH else 1)
        target[:] = targets[t]
        state_gram, state_cross = gram[states[t]], cross[states[t]]
        for i in range(TERMS):
            term = row[i]
            for j in range(i + 1):
                state_gram[i, j] += term * row[j]
            for j in range(WIDTH):
                state_cross[i, j] += term * target[j]


def compare_gvp(inputs: Inputs) -> list[Comparison]:
    rng, frames = np.random.default_rng(0), inputs.scale_amount(FRAMES)
    factors, targets = rng.random((2, frames, WIDTH), dtype=np.float32) - np.float32(0.5)
    states = (
        rng.integers(STATES, size=frames).repeat(FRAMES_PER_STATE_VISIT)[:frames].astype(np.int32)
    )
    stats = RegressionStats.zeros(STATES, TERMS, WIDTH)
    gram, cross = np.zeros((STATES, TERMS, TERMS)), np.zeros((STATES, TERMS, WIDTH))
    compiled = numba.njit(fastmath=True)(accumulate_rank_one_updates)
    # The second round is warm: compiled, and with its memory in use.
    ours, peer = time_alternately(
        lambda: stats.accumulate(factors, targets, Posterior.from_alignment(states)),
        lambda: compiled(gram, cross, factors, targets, states),
        rounds=2,
    )
    pairs = (np.tril(stats.gram[:, 0]), gram), (stats.cross, cross)
    difference = max(
        np.abs(actual - expected).max() / np.abs(expected).max() for actual, expected in pairs
    )
    outputs = check_agreement(difference < 1e-9, f"within {difference:.1g}, relative")

    square = rng.random((PEAK_SIZE, PEAK_SIZE))
    (product,) = time_alternately(lambda: square @ square, rounds=3)
    peak = 2 * PEAK_SIZE**3 / product.cpu
    # Only the operations that the peer needs too are counted.
    rate = frames * TERMS * (TERMS + 1 + 2 * WIDTH) / ours.cpu
    work = (
        f"GVP statistics, {frames / 1e6:.2g}M frames, {STATES} states, P = {ORDER} "
        f"({rate / peak:.0%} of the float64 matrix-multiply peak of {peak / 1e9:.0f} GFLOP/s)"
    )
    return [Comparison(work, "rank-one updates in numba", ours, peer, outputs)]
