"""The MR-HMM: each state's acoustic mean is linear in the articulatory stream (equation 2)."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import Gaussians
from pyaai.models.hmm.options import MrOptions
from pyaai.models.hmm.posteriors import AlignedUtterance, get_entry_frames, iter_batches
from pyaai.models.hmm.regression import (
    RegressionStats,
    build_vandermonde_matrix,
    compute_log_densities,
    compute_shrinkage_penalties,
    evaluate_regressions,
    split_into_state_groups,
)
from pyaai.models.hmm.two_stream import Hmm
from pyaai.signal.coupled_mlpg import generate_coupled_track
from pyaai.tables.kinds import Posterior
from pyaai.training.normalization import Normalizer
from pyaai.utils.arrays import Indices, Matrix


@dataclass(frozen=True)
class MrTransforms:
    """Per-state regressions of the features on the standardized targets.

    Attributes:
        normalizer: The standardization of the targets.
        blocks: (blocks, states, 1 + targets per block, features per block); row 0 is the intercept.
        variances: (states, features) residual variances.
    """

    normalizer: Normalizer
    blocks: Matrix
    variances: Matrix

    @functools.cached_property
    def coefficients(self) -> Matrix:
        """The (states, 1 + targets, features) block-diagonal coefficients."""
        return _build_block_diagonal(self.blocks)

    def compute_log_likelihoods(self, features: Matrix, targets: Matrix, states: Indices) -> Matrix:
        """Return log p(`features` | `targets`, state), of shape (frames, len(states))."""
        design = build_vandermonde_matrix(self.normalizer.normalize(targets), 1)
        tables = []
        for group in split_into_state_groups(states, features.size):
            means = evaluate_regressions(self.coefficients[group], design)
            tables.append(compute_log_densities(features, means, self.variances[group, None]))
        return np.hstack(tables)

    def generate_track(
        self, articulatory: Gaussians, features: Matrix, posterior: Posterior
    ) -> Matrix:
        """Return the (frames, channels) track in mm that maximizes N(o; μ + A a, Σo) N(a; μa, Σa).

        `articulatory` has μa and Σa, `features` is (frames, dimensions) o, and `posterior` weights
        the states.
        """
        states, entry_columns = np.unique(posterior.ids, return_inverse=True)
        occupancy = np.zeros((len(features), len(states)))
        np.add.at(occupancy, (get_entry_frames(posterior), entry_columns), posterior.weights)

        # In each state the product is a Gaussian in a, with precision P and linear term G o + h.
        slopes = self.coefficients[states, 1:] / self.normalizer.scale[:, None]
        intercepts = self.coefficients[states, 0] - self.normalizer.offset @ slopes
        gains = slopes / self.variances[states, None]
        prior_precisions = 1 / articulatory.variances[states]
        precisions = gains @ slopes.mT + prior_precisions[:, None] * np.eye(articulatory.dimension)
        constants = prior_precisions * articulatory.means[states]
        constants -= (gains @ intercepts[..., None])[..., 0]

        frame_gains = np.tensordot(occupancy, gains, 1)
        linear = (frame_gains @ features[..., None])[..., 0] + occupancy @ constants
        return generate_coupled_track(np.tensordot(occupancy, precisions, 1), linear)


def _create_target_normalizer(articulatory: Gaussians) -> Normalizer:
    return Normalizer(articulatory.means.mean(axis=0), articulatory.compute_total_std())


def accumulate_transform_stats(hmm: Hmm, utterances: Iterable[AlignedUtterance]) -> RegressionStats:
    """Return the statistics for `hmm`'s transforms from (features, targets, posterior) triples."""
    normalizer = _create_target_normalizer(hmm.articulatory)
    stats = RegressionStats.zeros(
        hmm.topology.state_count, 1 + hmm.articulatory.dimension, hmm.acoustic.dimension
    )
    for features, targets, posterior in iter_batches(utterances):
        stats.accumulate(normalizer.normalize(targets), features, posterior)
    return stats


def estimate_transforms(hmm: Hmm, stats: RegressionStats, options: MrOptions) -> MrTransforms:
    """Estimate `hmm`'s transforms from `stats`, solving each of `options.blocks` separately."""
    _, term_count, feature_count = stats.cross.shape
    if not stats.counts.any():
        raise InputError("the statistics contain no frames")
    if feature_count % options.blocks:
        raise InputError(f"--blocks={options.blocks} does not divide the {feature_count} features")
    blocks = []
    block_width = feature_count // options.blocks
    for index, terms in enumerate(np.split(np.arange(1, term_count), options.blocks)):
        columns = slice(index * block_width, (index + 1) * block_width)
        block_stats = stats.select_terms(np.append(0, terms), columns)
        penalties = compute_shrinkage_penalties(1 + len(terms), options.shrinkage)
        shared = block_stats.pool_states().solve_ridge(penalties)[0]
        blocks.append(shared + block_stats.subtract_fit(shared).solve_ridge(penalties))
    stacked = np.array(blocks, dtype=np.float32)
    variances = stats.compute_residual_variances(_build_block_diagonal(stacked), options.shrinkage)
    normalizer = _create_target_normalizer(hmm.articulatory)
    return MrTransforms(normalizer, stacked, variances.astype(np.float32))


def _build_block_diagonal(blocks: Matrix) -> Matrix:
    block_count, state_count, row_count, width = blocks.shape
    shape = state_count, 1 + block_count * (row_count - 1), block_count * width
    coefficients = np.zeros(shape, dtype=blocks.dtype)
    for index, block in enumerate(blocks):
        terms = np.append(0, 1 + index * (row_count - 1) + np.arange(row_count - 1))
        coefficients[:, terms, index * width : (index + 1) * width] = block
    return coefficients
