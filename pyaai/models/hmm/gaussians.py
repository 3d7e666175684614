"""One diagonal Gaussian per state: likelihoods, sufficient statistics and estimation."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyaai.models.hmm.posteriors import average_over_entries, check_entries, get_entry_frames
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Indices, Mask, Matrix, Vector
from pyaai.utils.jit import kernel

RELATIVE_VARIANCE_FLOOR = 1e-2
MIN_VARIANCE = 1e-10
# Rows are padded to a multiple of this length, so that dot products fill whole SIMD registers.
SIMD_PADDING = 16


@dataclass(frozen=True)
class Gaussians:
    """(states, dimensions) means and variances."""

    means: Matrix
    variances: Matrix

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    def compute_total_std(self) -> Vector:
        """Return the (dimensions,) standard deviation of an equal mixture of all states."""
        return np.sqrt(self.means.var(axis=0) + self.variances.mean(axis=0))

    def predict(self, posterior: Posterior) -> tuple[Matrix, Matrix]:
        """Return (frames, dimensions) means and variances, averaged with `posterior`'s weights."""
        entries = get_entry_frames(posterior), posterior.weights
        means, variances = self.means[posterior.ids], self.variances[posterior.ids]
        return average_over_entries(means, *entries), average_over_entries(variances, *entries)


class EmissionScores(NamedTuple):
    """Lazy log-likelihoods: that of frame t in state s is `terms[t] @ coefficients[s]`."""

    terms: Matrix
    coefficients: Matrix

    def compute_table(self, states: Indices) -> Matrix:
        """Return the (frames, len(states)) log-likelihoods of `states`."""
        return self.terms @ self.coefficients[states].T


@dataclass(frozen=True)
class StreamSet:
    """The Gaussians of several streams that are conditionally independent given the state."""

    gaussians: tuple[Gaussians, ...]

    def compute_scores(
        self, streams: Sequence[Matrix], stream_weights: Sequence[Vector]
    ) -> EmissionScores:
        """Return the weighted sum of the log-likelihoods of (frames, dimensions) `streams`.

        Each of `stream_weights` is (frames,). A frame with weight 0 may contain NaN.
        """
        centers, coefficients = self._quadratic_form
        terms = np.zeros((len(streams[0]), coefficients.shape[1]), dtype=np.float32)
        column = 0
        for stream, weights, center in zip(streams, stream_weights, centers, strict=True):
            # The reshapes validate the sizes, because the kernel does no bounds checking.
            frames = stream.reshape(len(terms), len(center))
            column = _write_terms(terms, column, frames, center, weights.reshape(len(terms)))
        return EmissionScores(terms, coefficients)

    @functools.cached_property
    def _quadratic_form(self) -> tuple[list[Vector], Matrix]:
        """Each stream's center, and each state's coefficients of [x, x², 1] for centered x."""
        centers, blocks = [], []
        for stream in self.gaussians:
            # Centering keeps the expanded square accurate in single precision.
            centers.append(stream.means.mean(axis=0).astype(np.float32))
            means, precisions = stream.means - centers[-1], 1 / stream.variances
            constants = (np.log(precisions / (2 * np.pi)) - means**2 * precisions).sum(axis=1) / 2
            blocks += [means * precisions, -precisions / 2, constants]
        coefficients = np.column_stack(blocks).astype(np.float32)
        return centers, np.pad(coefficients, ((0, 0), (0, -coefficients.shape[1] % SIMD_PADDING)))


@dataclass(frozen=True)
class Moments:
    """(states,) occupancies, and (states, dimensions) sums of frames and of their squares."""

    counts: Vector
    sums: Matrix
    squares: Matrix

    @classmethod
    def zeros(cls, state_count: int, dimension: int) -> "Moments":
        """Return empty statistics for `state_count` Gaussians of `dimension` dimensions."""
        shape = state_count, dimension
        return cls(np.zeros(state_count), np.zeros(shape), np.zeros(shape))

    def accumulate(self, frames: Matrix, posterior: Posterior) -> None:
        """Add (frames, dimensions) `frames`, weighted by `posterior`, skipping those with NaN."""
        check_entries(posterior, len(frames), len(self.counts))
        frames = frames.reshape(len(frames), self.sums.shape[1])
        entries = posterior.offsets, posterior.ids, posterior.weights
        _accumulate_moments(self.counts, self.sums, self.squares, frames, *entries)

    def mix_states(self, weights: Matrix | Mask) -> "Moments":
        """Return one weighted sum of the states' moments per row of (rows, states) `weights`."""
        return Moments(weights @ self.counts, weights @ self.sums, weights @ self.squares)

    def compute_variance_floor(self) -> Vector:
        """Return (dimensions,) minimum variances: a fixed fraction of the global variance."""
        total = max(self.counts.sum(), 1.0)
        variance = self.squares.sum(axis=0) / total - (self.sums.sum(axis=0) / total) ** 2
        return np.maximum(RELATIVE_VARIANCE_FLOOR * variance, MIN_VARIANCE)

    def estimate_gaussians(self, prior: "Moments", prior_frames: float) -> Gaussians:
        """Return MAP estimates, with each state's `prior` scaled to `prior_frames` frames."""
        prior_scale = (prior_frames / prior.counts)[:, None]
        counts = self.counts[:, None] + prior_frames
        means = (self.sums + prior_scale * prior.sums) / counts
        variances = (self.squares + prior_scale * prior.squares) / counts - means**2
        return Gaussians(means, np.maximum(variances, self.compute_variance_floor()))


def find_complete_frames(frames: Matrix) -> Mask:
    """Return the (frames,) mask of the rows of `frames` in which every value is finite."""
    is_finite = np.isfinite(frames)
    # Most utterances have no missing values, and one global reduction is the faster test.
    if is_finite.all():
        return np.ones(len(frames), dtype=bool)
    return np.asarray(is_finite.all(axis=1))


@kernel
def _write_terms(
    terms: Matrix, first_column: int, frames: Matrix, center: Vector, weights: Vector
) -> int:
    """Write weighted [x, x², 1] to `terms` from `first_column` on; return the next column."""
    dimension = len(center)
    for t in range(len(frames)):
        weight = np.float32(weights[t])
        linear, quadratic = terms[t, first_column:], terms[t, first_column + dimension :]
        if weight != 0:
            for d in range(dimension):
                linear[d] = weight * (frames[t, d] - center[d])
                quadratic[d] = linear[d] * (frames[t, d] - center[d])
            quadratic[dimension] = weight
    return first_column + 2 * dimension + 1


@kernel
def _accumulate_moments(
    counts: Vector,
    sums: Matrix,
    squares: Matrix,
    frames: Matrix,
    offsets: Indices,
    states: Indices,
    weights: Vector,
) -> None:
    for t in range(len(frames)):
        is_complete = True
        for d in range(frames.shape[1]):
            is_complete &= np.isfinite(frames[t, d])
        if not is_complete:
            continue
        for entry in range(offsets[t], offsets[t + 1]):
            state, weight = states[entry], np.float64(weights[entry])
            counts[state] += weight
            for d in range(frames.shape[1]):
                weighted = weight * frames[t, d]
                sums[state, d] += weighted
                squares[state, d] += weighted * frames[t, d]
