"""The MR-HMM, against least squares and a dense solve."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import norm

from pyaai.models.hmm.gaussians import Gaussians
from pyaai.models.hmm.multiple_regression import accumulate_transform_stats, estimate_transforms
from pyaai.models.hmm.options import MrOptions
from pyaai.models.hmm.topology import Topology
from pyaai.models.hmm.two_stream import Hmm
from pyaai.signal.deltas import add_deltas
from pyaai.tables.kinds import Posterior

STATE_COUNT, CHANNEL_COUNT, FEATURE_COUNT = 3, 2, 9


def train_transforms(blocks):
    """Return an HMM, its transforms, and each state's offset, matrix and variance by lstsq."""
    rng = np.random.default_rng(0)
    states, targets = (
        rng.integers(STATE_COUNT, size=900),
        rng.normal(5, 2, (900, 3 * CHANNEL_COUNT)),
    )
    true_matrices = rng.normal(size=(STATE_COUNT, 3 * CHANNEL_COUNT, FEATURE_COUNT))
    features = np.einsum("tn,tnd->td", targets, true_matrices[states]) + rng.normal(
        size=(900, FEATURE_COUNT)
    )
    acoustic, articulatory = (
        Gaussians(rng.normal(5, 1, (STATE_COUNT, size)), rng.uniform(1, 3, (STATE_COUNT, size)))
        for size in (FEATURE_COUNT, 3 * CHANNEL_COUNT)
    )
    hmm = Hmm(Topology.from_state_count(STATE_COUNT), acoustic, articulatory)
    stats = accumulate_transform_stats(hmm, [(features, targets, Posterior.from_alignment(states))])
    transforms = estimate_transforms(hmm, stats, MrOptions(blocks, shrinkage=0))

    expected = []
    for state in range(STATE_COUNT):
        a, o = targets[states == state], features[states == state]
        pairs = zip(np.hsplit(a - a.mean(axis=0), blocks), np.hsplit(o, blocks), strict=True)
        matrix = block_diag(*(np.linalg.lstsq(*pair)[0] for pair in pairs)).T
        residuals = o - a @ matrix.T
        variance = np.maximum(residuals.var(axis=0), 0.01 * features.var(axis=0))
        expected.append((residuals.mean(axis=0), matrix, variance))
    return hmm, transforms, expected, features, targets


@pytest.mark.parametrize("blocks", [1, 3])
def test_likelihoods_are_equation_2(blocks):
    _, transforms, expected, features, targets = train_transforms(blocks)
    scores = transforms.compute_log_likelihoods(features, targets, np.arange(STATE_COUNT))
    for state, (offset, matrix, variance) in enumerate(expected):
        densities = norm.logpdf(features, offset + targets @ matrix.T, np.sqrt(variance))
        np.testing.assert_allclose(scores[:, state], densities.sum(axis=1), rtol=1e-3)


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("frames", [1, 2, 3, 20])
def test_generation_equals_a_dense_solve(blocks, frames):
    hmm, transforms, expected, features, _ = train_transforms(blocks)
    features, states = features[:frames], np.arange(frames) % STATE_COUNT
    basis = np.eye(frames * CHANNEL_COUNT).reshape(-1, frames, CHANNEL_COUNT)
    windows = np.array([add_deltas(track).ravel() for track in basis]).T

    offsets, matrices, variances = zip(*(expected[state] for state in states), strict=True)
    design = np.vstack([block_diag(*matrices) @ windows, windows])
    observations = np.append(features - offsets, hmm.articulatory.means[states])
    deviations = np.sqrt(np.append(variances, hmm.articulatory.variances[states]))
    dense = np.linalg.lstsq(design / deviations[:, None], observations / deviations)[0]

    track = transforms.generate_track(hmm.articulatory, features, Posterior.from_alignment(states))
    np.testing.assert_allclose(track.ravel(), dense, atol=2e-3)
