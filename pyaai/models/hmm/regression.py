"""Per-state linear regression: the statistics and the solver that GVP-HMMs and MR-HMMs share."""

import itertools
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import Moments, find_complete_frames
from pyaai.models.hmm.posteriors import check_entries, group_entries_by_state
from pyaai.tables.kinds import Posterior
from pyaai.training.normalization import ColumnStatistics, Normalizer
from pyaai.utils.arrays import Indices, Matrix, Vector
from pyaai.utils.jit import kernel

MAX_STATS_BYTES = 8e9
FRAMES_PER_BLOCK = 1024
# The number of predicted values that fit in the CPU's L2 cache.
VALUES_PER_GROUP = 100_000
MAX_INTERCEPT_PENALTY = 10.0
# Makes singular systems solvable, and is far below the precision of the stored coefficients.
JITTER = 1e-10


@dataclass(frozen=True)
class FactorNormalizer(Normalizer):
    """A standardization with the (columns,) training range, which bounds the factors' powers."""

    minimum: Vector
    maximum: Vector

    @classmethod
    def from_statistics(cls, statistics: ColumnStatistics) -> "FactorNormalizer":
        """Return the normalizer of the training factors that `statistics` summarizes."""
        standard = statistics.fit_standard_normalizer()
        return cls(standard.offset, standard.scale, statistics.minimum, statistics.maximum)

    def clip_and_normalize(self, factors: Matrix) -> Matrix:
        """Clip (frames, columns) `factors` to the training range, and standardize them."""
        return self.normalize(np.clip(factors, self.minimum, self.maximum))


@dataclass(frozen=True)
class RegressionStats:
    """Weighted sums over design rows v, whose first term is 1, and targets a (equation 8).

    Attributes:
        gram: (states, groups, terms, terms) U = Σ γ v v'. There is one group, or one per target
            dimension if the dimensions weight the frames differently.
        cross: (states, terms, dimensions) k = Σ γ v a.
        squares: (states, dimensions) Σ γ a².
    """

    gram: Matrix
    cross: Matrix
    squares: Matrix

    @classmethod
    def zeros(
        cls, state_count: int, term_count: int, dimension: int, group_count: int = 1
    ) -> "RegressionStats":
        """Return empty statistics of these sizes, unless they would exceed `MAX_STATS_BYTES`."""
        if (size := 8 * state_count * group_count * term_count**2) > MAX_STATS_BYTES:
            raise InputError(
                f"the statistics would take {size / 1e9:.0f} GB, and the limit is "
                f"{MAX_STATS_BYTES / 1e9:.0f} GB; use fewer states or factors, or lower orders"
            )
        return cls(
            gram=np.zeros((state_count, group_count, term_count, term_count)),
            cross=np.zeros((state_count, term_count, dimension)),
            squares=np.zeros((state_count, dimension)),
        )

    @property
    def counts(self) -> Matrix:
        """The (states, groups) total weights."""
        return self.gram[:, :, 0, 0]

    def accumulate(self, inputs: Matrix, targets: Matrix, posterior: Posterior) -> None:
        """Add (frames, N) `inputs` and (frames, dimensions) `targets`, weighted by `posterior`.

        The inputs are raised to as many powers as the terms allow. Frames with NaN are skipped.
        One call for many utterances is faster than one call for each.
        """
        check_entries(posterior, len(inputs), len(self.gram))
        is_complete = find_complete_frames(inputs) & find_complete_frames(targets)
        rows, states, weights = group_entries_by_state(posterior, is_complete)
        self.accumulate_entries(inputs, targets, rows, states, weights[:, None])

    def accumulate_entries(
        self, inputs: Matrix, targets: Matrix, rows: Indices, states: Indices, weights: Matrix
    ) -> None:
        """Add the (entries,) `rows` of `inputs` and `targets` to the sorted (entries,) `states`.

        `weights` is (entries, groups).
        """
        state_offsets = np.searchsorted(states, np.arange(len(self.gram) + 1)).tolist()
        _, group_count, term_count, _ = self.gram.shape
        group_size = self.cross.shape[2] // group_count
        inputs = np.ascontiguousarray(inputs, dtype=np.float32)
        expected_shape = len(inputs), group_count * group_size
        if (term_count - 1) % inputs.shape[1] or targets.shape != expected_shape:
            raise InputError(
                f"inputs of shape {inputs.shape} and targets of shape {targets.shape} do not match "
                f"statistics of {term_count} terms and {expected_shape[1]} dimensions"
            )
        buffer = np.empty((FRAMES_PER_BLOCK, term_count + group_size))
        for group, group_weights in enumerate(np.ascontiguousarray(weights.T)):
            columns = slice(group * group_size, (group + 1) * group_size)
            group_targets = np.ascontiguousarray(targets[:, columns], dtype=np.float32)
            # Grouping frames by state lets one matrix product replace their rank-one updates.
            for state, (start, stop) in enumerate(itertools.pairwise(state_offsets)):
                for first in range(start, stop, FRAMES_PER_BLOCK):
                    entries = slice(first, min(first + FRAMES_PER_BLOCK, stop))
                    block = buffer[: entries.stop - first]
                    _fill_block(block, inputs, group_targets, rows[entries], group_weights[entries])
                    products = block.T @ block
                    self.gram[state, group] += products[:term_count, :term_count]
                    self.cross[state, :, columns] += products[:term_count, term_count:]
                    self.squares[state, columns] += products.diagonal()[term_count:]

    def select_terms(
        self, terms: Indices | slice, dimensions: slice = slice(None)
    ) -> "RegressionStats":
        """Return the statistics of the regression of `dimensions` on `terms` only."""
        gram = self.gram if self.gram.shape[1] == 1 else self.gram[:, dimensions]
        return RegressionStats(
            gram[:, :, terms][:, :, :, terms],
            self.cross[:, terms, dimensions],
            self.squares[:, dimensions],
        )

    def pool_states(self) -> "RegressionStats":
        """Return the sum over all states, as the statistics of a single state."""
        arrays = (self.gram, self.cross, self.squares)
        return RegressionStats(*(array.sum(axis=0, keepdims=True) for array in arrays))

    def subtract_fit(self, coefficients: Matrix) -> "RegressionStats":
        """Return the residual statistics of ([states,] terms, dimensions) `coefficients`."""
        explained = self._merge_groups(self.gram @ self._split_groups(coefficients))
        squares = self.squares + (coefficients * (explained - 2 * self.cross)).sum(axis=1)
        return RegressionStats(self.gram, self.cross - explained, np.maximum(squares, 0))

    def solve_ridge(self, penalties: Vector) -> Matrix:
        """Return (states, terms, dimensions) coefficients, given (terms,) L2 `penalties`.

        With zero penalties this is equation 7.
        """
        diagonal = np.arange(len(penalties))
        gram = self.gram.copy()
        gram[..., diagonal, diagonal] *= 1 + JITTER
        gram[..., diagonal, diagonal] += penalties + JITTER
        return self._merge_groups(np.linalg.solve(gram, self._split_groups(self.cross)))

    def compute_residual_variances(self, coefficients: Matrix, prior_frames: float) -> Matrix:
        """Return the (states, dimensions) variances of the residuals of `coefficients`.

        Each is interpolated with the global residual variance, weighted by `prior_frames`.
        """
        squares = self.subtract_fit(coefficients).squares
        global_variance = squares.sum(axis=0) / self.counts.sum(axis=0)
        prior_frames = max(prior_frames, JITTER)
        variances = (squares + prior_frames * global_variance) / (self.counts + prior_frames)
        target_moments = Moments(self.counts[:, 0], self.cross[:, 0], self.squares)
        return np.maximum(variances, target_moments.compute_variance_floor())

    def _split_groups(self, array: Matrix) -> Matrix:
        shape = (*array.shape[:-1], self.gram.shape[1], -1)
        return array.reshape(shape).swapaxes(-3, -2)

    def _merge_groups(self, array: Matrix) -> Matrix:
        return array.swapaxes(-3, -2).reshape(self.cross.shape)


def compute_shrinkage_penalties(term_count: int, shrinkage: float) -> Vector:
    """Return (term_count,) L2 penalties of `shrinkage` frames, with the intercept's capped."""
    return np.array([min(shrinkage, MAX_INTERCEPT_PENALTY), *[shrinkage] * (term_count - 1)])


def build_vandermonde_matrix(factors: Matrix, order: int) -> Matrix:
    """Expand (frames, N) `factors` to (frames, `order` * N + 1) rows [1, f, ..., f**order]."""
    powers = [factors**power for power in range(1, order + 1)]
    return np.hstack([np.ones((len(factors), 1), dtype=factors.dtype), *powers])


def evaluate_regressions(coefficients: Matrix, design: Matrix) -> Matrix:
    """Apply (states, terms, dimensions) `coefficients` to the (frames, terms) `design` matrix.

    The result is (states, frames, dimensions). Further columns of `design` are ignored.
    """
    return design[:, : coefficients.shape[1]].astype(np.float32, copy=False) @ coefficients


def split_into_state_groups(states: Indices, values_per_state: int) -> list[Indices]:
    """Split `states` into groups whose `values_per_state` predictions fit in the CPU's cache."""
    size = max(1, VALUES_PER_GROUP // max(values_per_state, 1))
    return [states[first : first + size] for first in range(0, len(states), size)]


def compute_log_densities(targets: Matrix, means: Matrix, variances: Matrix) -> Matrix:
    """Return the (frames, states) Gaussian log-densities of (frames, N) `targets`.

    `means` is (states, frames, N), and `variances` is the same or (states, 1, N).
    """
    squared_errors = targets.astype(np.float32, copy=False) - means
    np.square(squared_errors, out=squared_errors)
    if variances.shape[1] == 1:
        distances = (squared_errors @ (1 / variances).mT)[..., 0]
    else:
        distances = (squared_errors / variances).sum(axis=2)
    return -0.5 * (distances + np.log(2 * np.pi * variances).sum(axis=2)).T


@kernel
def _fill_block(
    block: Matrix, inputs: Matrix, targets: Matrix, rows: Indices, weights: Vector
) -> None:
    """Fill each row of `block` with a frame's terms and targets, times sqrt(weight)."""
    input_count, dimension = inputs.shape[1], targets.shape[1]
    term_count = block.shape[1] - dimension
    for i in range(len(rows)):
        root_weight, row = np.sqrt(weights[i]), rows[i]
        block[i, 0] = root_weight
        powers = block[i, 1:]
        for j in range(min(input_count, term_count - 1)):
            powers[j] = root_weight * inputs[row, j]
        for start in range(1 + input_count, term_count, input_count):
            lower_powers, powers = block[i, start - input_count :], block[i, start:]
            for j in range(input_count):
                powers[j] = lower_powers[j] * inputs[row, j]
        weighted_targets = block[i, term_count:]
        for j in range(dimension):
            weighted_targets[j] = root_weight * targets[row, j]
