"""Feed-forward networks: numpy agrees with torch, and training recovers known mappings."""

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import norm

from pyaai.models.feedforward.fit import fit_network
from pyaai.models.feedforward.module import FeedForward
from pyaai.models.feedforward.network import Network
from pyaai.models.feedforward.options import Architecture, NetworkOptions
from pyaai.training.examples import Example, make_shuffled_source
from pyaai.training.losses import compute_mixture_loss
from pyaai.training.normalization import Normalizer
from pyaai.training.options import TrainingOptions
from pyaai.training.weights import export_weights


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation": "sigmoid", "output": "sigmoid", "bottleneck": 3},
        {"activation": "tanh", "output": "mixture", "components": 3, "shared_variance": False},
    ],
)
def test_numpy_inference_matches_torch(settings):
    architecture = Architecture(context=2, stride=2, hidden=(8, 8), **settings)
    torch.manual_seed(0)
    module = FeedForward(architecture, 4, 2).eval()
    normalizers = (
        Normalizer(np.zeros(size, np.float32), np.ones(size, np.float32)) for size in (4, 2)
    )
    network = Network(architecture, *normalizers, export_weights(module))
    features = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)
    padded = np.pad(features, ((4, 4), (0, 0)), "edge")
    windows = np.array([padded[frame : frame + 9 : 2].ravel() for frame in range(7)])
    expected = module(torch.from_numpy(windows)).detach()
    np.testing.assert_allclose(network.forward(features), expected, atol=1e-5)


def test_the_mixture_loss_marginalizes_missing_targets():
    rng = np.random.default_rng(0)
    log_weights = np.log(rng.dirichlet(np.ones(3), 5))
    means, log_stds = rng.normal(size=(5, 3, 4)), rng.normal(size=(5, 3, 1))
    targets = rng.normal(size=(5, 4))
    targets[0, 1] = targets[3] = np.nan
    densities = np.nansum(norm.logpdf(targets[:, None], means, np.exp(log_stds)), axis=2)
    expected = -logsumexp(log_weights + densities, axis=1).sum() / 15
    loss = compute_mixture_loss(*map(torch.from_numpy, (log_weights, means, log_stds, targets)))
    assert float(loss) == pytest.approx(expected, rel=1e-5)


def generate_examples(count, noise):
    """The target is an affine map of a later frame, with gaps and input-dependent `noise`."""
    rng = np.random.default_rng(count)
    for _ in range(count):
        features = rng.normal(size=(200, 2)).astype(np.float32)
        targets = 50 + 3 * np.vstack([features[2:, :1], features[[-1, -1], :1]])
        targets += noise * (features[:, 1:] > 0) * rng.normal(size=(200, 1))
        targets[20:40] = np.nan
        yield Example(features, targets)


def fit_small_network(noise=0, seed=0, **settings):
    architecture = Architecture(context=1, stride=2, hidden=(32,), **settings)
    training = TrainingOptions(epochs=8, batch_size=128, learning_rate=0.02, seed=seed)
    options = NetworkOptions(architecture, training=training)
    return fit_network(
        make_shuffled_source(list(generate_examples(20, noise))),
        list(generate_examples(2, noise)),
        options,
    )


def test_training_learns_a_known_mapping_reproducibly():
    (features, targets), *_ = generate_examples(3, 0)
    first, repeated, reseeded = (
        fit_small_network(seed=seed).forward(features) for seed in (0, 0, 1)
    )
    assert np.sqrt(np.nanmean((first - targets) ** 2)) < 0.3
    np.testing.assert_array_equal(first, repeated)
    assert not np.array_equal(first, reseeded)


def test_a_mixture_learns_input_dependent_variances():
    (features, _), *_ = generate_examples(3, 0)
    stds = np.sqrt(
        fit_small_network(noise=2, output="mixture", components=2).predict_gaussians(features)[1]
    )
    assert np.median(stds[features[:, 1] > 0.5]) == pytest.approx(2, abs=0.4)
    assert np.median(stds[features[:, 1] < -0.5]) < 0.6
