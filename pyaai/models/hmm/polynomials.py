"""Polynomials with their own order for each state and dimension (equations 7 and 9)."""

import functools
from dataclasses import dataclass

import numpy as np

from pyaai.models.hmm.regression import RegressionStats, compute_shrinkage_penalties
from pyaai.utils.arrays import Indices, Mask, Matrix, Vector

# Residual sums of squares are floored at this fraction of the total, so exact fits tie.
MIN_RELATIVE_RESIDUAL = 1e-12


@dataclass(frozen=True)
class Polynomials:
    """A regression that all states share, plus a state-specific correction.

    Attributes:
        factor_count: The number of input variables.
        shared: (terms, dimensions) the coefficients of the global regression.
        orders: (states, dimensions) the order of each correction.
        packed: The corrections' coefficients up to those orders, flattened.
    """

    factor_count: int
    shared: Matrix
    orders: Indices
    packed: Vector

    @classmethod
    def from_corrections(
        cls, factor_count: int, shared: Matrix, orders: Indices, corrections: Matrix
    ) -> "Polynomials":
        """Pack (states, terms, dimensions) `corrections` to `shared`, up to their `orders`."""
        packed = corrections[_build_term_mask(orders, factor_count, len(shared))].astype(np.float32)
        return cls(factor_count, shared.astype(np.float32), orders.astype(np.int8), packed)

    @functools.cached_property
    def coefficients(self) -> Matrix:
        """The complete (states, terms, dimensions) coefficients."""
        is_stored = _build_term_mask(self.orders, self.factor_count, len(self.shared))
        corrections = np.zeros(is_stored.shape, dtype=np.float32)
        corrections[is_stored] = self.packed
        return corrections + self.shared


def _build_term_mask(orders: Indices, factor_count: int, term_count: int) -> Mask:
    """Return the (states, terms, dimensions) mask of the terms within `orders`."""
    return np.arange(term_count)[:, None] <= orders[:, None, :].astype(int) * factor_count


def fit_polynomials(
    stats: RegressionStats, factor_count: int, shrinkage: float, bic_penalty: float
) -> Polynomials:
    """Solve equation 7 from `stats` of `factor_count` factors, and select orders by equation 9.

    `shrinkage` is the weight, in frames, of the global regression; with 0 nothing is shared, as in
    the paper. `bic_penalty` is ρ of the Bayesian information criterion; 0 keeps all terms. Lower
    orders are sub-blocks of the statistics, so selection needs no second pass over the data.
    """
    state_count, term_count, dimension = stats.cross.shape
    penalties = compute_shrinkage_penalties(term_count, shrinkage)
    shared = np.zeros((term_count, dimension))
    if shrinkage:
        shared = stats.pool_states().solve_ridge(penalties)[0]
    residual_stats = stats.subtract_fit(shared)

    max_order = (term_count - 1) // factor_count
    penalty_per_term = bic_penalty / 2 * np.log(np.maximum(stats.counts.sum(axis=0), 1))
    min_squares = MIN_RELATIVE_RESIDUAL * residual_stats.squares + 1e-300
    corrections = np.zeros(stats.cross.shape)
    orders = np.zeros((state_count, dimension), dtype=np.int8)
    best_criterion = np.full((state_count, dimension), -np.inf)
    for order in range(max_order + 1) if bic_penalty else [max_order]:
        size = order * factor_count + 1
        order_stats = residual_stats.select_terms(slice(size))
        solution = order_stats.solve_ridge(penalties[:size])
        squares = np.maximum(order_stats.subtract_fit(solution).squares, min_squares)
        criterion = -stats.counts / 2 * np.log(squares) - penalty_per_term * size
        is_better = criterion > best_criterion
        best_criterion[is_better], orders[is_better] = criterion[is_better], order
        np.copyto(corrections[:, :size], solution, where=is_better[:, None, :])
    return Polynomials.from_corrections(factor_count, shared, orders, corrections)
