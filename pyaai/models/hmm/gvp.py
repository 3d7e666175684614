"""The GVP-HMM: articulatory means and variances as polynomials of factors (equations 3 to 8).

Factors are the per-frame input variables: the acoustic features, or a network's bottleneck.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import Gaussians, find_complete_frames
from pyaai.models.hmm.options import GvpOptions, GvpOrders
from pyaai.models.hmm.polynomials import Polynomials, fit_polynomials
from pyaai.models.hmm.posteriors import average_over_entries, group_entries_by_state
from pyaai.models.hmm.regression import (
    FactorNormalizer,
    RegressionStats,
    build_vandermonde_matrix,
    compute_log_densities,
    evaluate_regressions,
    split_into_state_groups,
)
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Indices, Matrix

# A polynomial can be negative, so the factor by which it scales a variance is floored.
MIN_VARIANCE_SCALE = 0.1


@dataclass(frozen=True)
class Gvp:
    """The articulatory stream of a GVP-HMM.

    Attributes:
        orders: The maximum polynomial orders.
        normalizer: The standardization and range of the factors.
        mean: The polynomials of the means.
        variances: (states, dimensions) static variances.
        variance_scale: The polynomials that multiply the static variances, if any.
        pass_count: The number of estimation passes so far. The first estimates the means, the
            second the variances around them, and the third the means weighted by those variances.
    """

    orders: GvpOrders
    normalizer: FactorNormalizer
    mean: Polynomials
    variances: Matrix
    variance_scale: Polynomials | None = None
    pass_count: int = 0

    @classmethod
    def from_hmm(
        cls, articulatory: Gaussians, normalizer: FactorNormalizer, orders: GvpOrders
    ) -> "Gvp":
        """Return an untrained model whose constant polynomials equal the `articulatory` means."""
        means = articulatory.means
        shared, zero_orders = np.zeros((1, means.shape[1])), np.zeros(means.shape, dtype=int)
        factor_count = len(normalizer.offset)
        mean = Polynomials.from_corrections(factor_count, shared, zero_orders, means[:, None])
        return cls(orders, normalizer, mean, articulatory.variances)

    def build_design_matrix(self, factors: Matrix) -> Matrix:
        """Return the (frames, terms) Vandermonde rows of raw (frames, N) `factors` (equation 4)."""
        order = max(self.orders.order, self.orders.variance_order)
        return build_vandermonde_matrix(self.normalizer.clip_and_normalize(factors), order)

    def predict_state_gaussians(self, design: Matrix, states: Indices) -> tuple[Matrix, Matrix]:
        """Return (len(states), frames, dimensions) means and variances (equation 6).

        `design` is (frames, terms). Static variances have one frame, which broadcasts.
        """
        variances = self.variances[states, None].astype(np.float32)
        if self.variance_scale:
            scale = evaluate_regressions(self.variance_scale.coefficients[states], design)
            variances = variances * np.maximum(scale, MIN_VARIANCE_SCALE)
        return evaluate_regressions(self.mean.coefficients[states], design), variances

    def predict_entry_gaussians(
        self, factors: Matrix, frames: Indices, states: Indices
    ) -> tuple[Matrix, Matrix]:
        """Return (entries, dimensions) means and variances, given raw (frames, N) `factors`.

        `frames` and `states` are (entries,), sorted by state.
        """
        means, variances = np.empty((2, len(frames), self.variances.shape[1]), dtype=np.float32)
        design = self.build_design_matrix(factors)
        runs = np.unique(states, return_index=True, return_counts=True)
        for state, start, count in zip(*runs, strict=True):
            entries = slice(start, start + count)
            means[entries], variances[entries] = self.predict_state_gaussians(
                design[frames[entries]], state[None]
            )
        return means, variances

    def compute_log_likelihoods(self, factors: Matrix, targets: Matrix, states: Indices) -> Matrix:
        """Return log p(`targets` | `factors`, state), of shape (frames, len(states))."""
        design = self.build_design_matrix(factors)
        return np.hstack(
            [
                compute_log_densities(targets, *self.predict_state_gaussians(design, group))
                for group in split_into_state_groups(states, targets.size)
            ]
        )


@dataclass(frozen=True)
class GvpStats:
    """The statistics of equation 8. `variance` is None until the means have been estimated."""

    mean: RegressionStats
    variance: RegressionStats | None

    @classmethod
    def zeros(cls, gvp: Gvp) -> "GvpStats":
        """Return empty statistics for the next estimation pass of `gvp`."""
        (state_count, dimension), factor_count = gvp.variances.shape, gvp.mean.factor_count
        group_count = dimension if gvp.variance_scale else 1
        mean_terms = gvp.orders.order * factor_count + 1
        mean = RegressionStats.zeros(state_count, mean_terms, dimension, group_count)
        if not (gvp.orders.variance_order and gvp.pass_count):
            return cls(mean, None)
        variance_terms = gvp.orders.variance_order * factor_count + 1
        return cls(mean, RegressionStats.zeros(state_count, variance_terms, dimension))

    def accumulate(self, gvp: Gvp, factors: Matrix, targets: Matrix, posterior: Posterior) -> None:
        """Add raw (frames, N) `factors` and (frames, dimensions) `targets` under `gvp`.

        Frames are weighted by `posterior`, and those with NaN are skipped.
        """
        inputs = gvp.normalizer.clip_and_normalize(factors)
        if self.variance is None:
            self.mean.accumulate(inputs, targets, posterior)
            return
        frames, states, weights = group_entries_by_state(posterior, find_complete_frames(targets))
        means, variances = gvp.predict_entry_gaussians(factors, frames, states)
        static_variances, weights = gvp.variances[states], weights[:, None]
        ratios = (targets[frames] - means) ** 2 / static_variances
        rows = np.arange(len(frames))
        self.variance.accumulate_entries(inputs[frames], ratios, rows, states, weights)
        if gvp.variance_scale:
            # Precisions relative to the static one keep the weights in units of frames.
            weights = weights * static_variances / variances
        self.mean.accumulate_entries(inputs, targets, frames, states, weights)


def estimate_gvp(gvp: Gvp, stats: GvpStats, options: GvpOptions) -> Gvp:
    """Return `gvp` with polynomials estimated from `stats` under `options` (equations 7 and 9)."""
    if not stats.mean.counts.any():
        raise InputError("the statistics contain no frames")
    settings = (gvp.mean.factor_count, options.shrinkage, options.bic_penalty)
    mean = fit_polynomials(stats.mean, *settings)
    gvp = dataclasses.replace(gvp, mean=mean, pass_count=gvp.pass_count + 1)
    if stats.variance:
        return dataclasses.replace(gvp, variance_scale=fit_polynomials(stats.variance, *settings))
    variances = stats.mean.compute_residual_variances(mean.coefficients, options.shrinkage)
    return dataclasses.replace(gvp, variances=variances)


def predict_gaussians(gvp: Gvp, factors: Matrix, posterior: Posterior) -> tuple[Matrix, Matrix]:
    """Return `gvp`'s (frames, dimensions) means and variances for raw (frames, N) `factors`.

    Both are averaged over each frame's states with the weights in `posterior`.
    """
    frames, states, weights = group_entries_by_state(posterior, np.ones(len(factors), dtype=bool))
    means, variances = gvp.predict_entry_gaussians(factors, frames, states)
    entries = frames, weights
    return average_over_entries(means, *entries), average_over_entries(variances, *entries)
