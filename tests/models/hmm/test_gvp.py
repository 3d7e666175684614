"""Equations 4 to 9, against least squares and against the polynomials that generated the data."""

import numpy as np
import pytest
from scipy.stats import norm

from pyaai.models.hmm.gaussians import Gaussians
from pyaai.models.hmm.gvp import Gvp, GvpStats, estimate_gvp, predict_gaussians
from pyaai.models.hmm.options import GvpOptions, GvpOrders
from pyaai.models.hmm.regression import FactorNormalizer
from pyaai.models.serialization import save_dataclass
from pyaai.tables.kinds import Posterior

FACTOR_COUNT = 3
IDENTITY_NORMALIZER = FactorNormalizer(
    *np.repeat([[0.0], [1.0], [-2.0], [2.0]], FACTOR_COUNT, axis=1)
)


def expand_powers(factors, order):
    return np.hstack([np.ones((len(factors), 1)), *(factors**p for p in range(1, order + 1))])


def fit_gvp(factors, targets, posterior, states, orders, passes=1, **options):
    shape = states, targets.shape[1]
    gvp = Gvp.from_hmm(Gaussians(np.zeros(shape), np.ones(shape)), IDENTITY_NORMALIZER, orders)
    for _ in range(passes):
        stats = GvpStats.zeros(gvp)
        stats.accumulate(gvp, factors, targets, posterior)
        gvp = estimate_gvp(gvp, stats, GvpOptions(**options))
    return gvp


def generate_data(orders, frames, noise, seed=0):
    """Draw data from polynomials of the given (states, dimensions) orders."""
    rng = np.random.default_rng(seed)
    factors = rng.uniform(-2, 2, (frames, FACTOR_COUNT))
    design, states = expand_powers(factors, orders.max()), rng.integers(len(orders), size=frames)
    true_coefficients = rng.uniform(0.5, 1.5, (len(orders), design.shape[1], orders.shape[1]))
    true_coefficients *= np.arange(design.shape[1])[:, None] <= FACTOR_COUNT * orders[:, None]
    targets = np.einsum("tn,tnd->td", design, true_coefficients[states])
    return factors, targets + noise * rng.normal(size=targets.shape), states, true_coefficients


@pytest.mark.parametrize("order", range(4))
def test_without_shrinkage_soft_counts_give_weighted_least_squares(order):
    factors, targets, _, _ = generate_data(np.full((2, 4), 2), 1500, 1.0)
    weights = np.random.default_rng(1).dirichlet([1, 1], len(factors)).astype(np.float32)
    posterior = Posterior(np.arange(0, 3001, 2), np.tile(np.int32([0, 1]), 1500), weights.ravel())
    gvp = fit_gvp(factors, targets, posterior, 2, GvpOrders(order), shrinkage=0)
    for state in range(2):
        root_weights, design = np.sqrt(weights[:, [state]]), expand_powers(factors, order)
        expected, squares, *_ = np.linalg.lstsq(root_weights * design, root_weights * targets)
        np.testing.assert_allclose(gvp.mean.coefficients[state], expected, atol=1e-3)
        np.testing.assert_allclose(
            gvp.variances[state], squares / (root_weights**2).sum(), rtol=1e-3
        )


def test_known_polynomials_are_recovered_and_missing_frames_are_skipped():
    factors, targets, states, true_coefficients = generate_data(np.full((3, 2), 3), 6000, 0.05)
    targets[::7, 1], targets[::7, 0] = np.nan, 1e6
    gvp = fit_gvp(factors, targets, Posterior.from_alignment(states), 3, GvpOrders(3), shrinkage=0)
    np.testing.assert_allclose(gvp.mean.coefficients, true_coefficients, atol=0.02)


def test_bic_recovers_known_orders_and_the_file_shrinks(tmp_path):
    orders = np.random.default_rng(2).integers(3, size=(10, 20))
    factors, targets, states, true_coefficients = generate_data(orders, 8000, 0.2)
    data = factors, targets, Posterior.from_alignment(states), 10, GvpOrders(3)
    full, selected = (fit_gvp(*data, shrinkage=0, bic_penalty=penalty) for penalty in (0, 1))
    np.testing.assert_array_equal(selected.mean.orders, orders)
    np.testing.assert_allclose(selected.mean.coefficients[:, :7], true_coefficients, atol=0.1)
    assert selected.mean.packed.size == (1 + FACTOR_COUNT * orders).sum()

    save_dataclass(tmp_path / "full", full)
    save_dataclass(tmp_path / "selected", selected)
    saved_bytes = (tmp_path / "full").stat().st_size - (tmp_path / "selected").stat().st_size
    assert saved_bytes == pytest.approx(
        4 * (full.mean.packed.size - selected.mean.packed.size), abs=64
    )


def test_variance_polynomials_are_recovered_and_weight_the_means():
    factors, means, states, _ = generate_data(np.full((2, 2), 1), 60_000, 0)
    variances = 0.2 + 0.3 * factors[:, :2] ** 2 * (1 + states[:, None])
    targets = means + np.sqrt(variances) * np.random.default_rng(3).normal(size=means.shape)
    posterior = Posterior.from_alignment(states)
    second, third = (
        fit_gvp(factors, targets, posterior, 2, GvpOrders(1, 2), passes, shrinkage=0)
        for passes in (2, 3)
    )
    np.testing.assert_allclose(
        predict_gaussians(third, factors, posterior)[1], variances, atol=0.15
    )

    in_state = states == 0
    root_weights = predict_gaussians(second, factors, posterior)[1][in_state, :1] ** -0.5
    expected = np.linalg.lstsq(
        root_weights * expand_powers(factors[in_state], 1), root_weights * targets[in_state, :1]
    )[0]
    np.testing.assert_allclose(third.mean.coefficients[0, :, :1], expected, atol=1e-4)


@pytest.mark.parametrize("variance_order", [0, 1])
def test_likelihoods_are_those_of_the_predicted_gaussians(variance_order):
    factors, targets, states, _ = generate_data(np.full((3, 2), 2), 300, 1.0)
    orders = GvpOrders(2, variance_order)
    gvp = fit_gvp(factors, targets, Posterior.from_alignment(states), 3, orders, passes=2)
    scores = gvp.compute_log_likelihoods(factors, targets, np.array([0, 2]))
    means, variances = predict_gaussians(gvp, factors, Posterior.from_alignment(np.full(300, 2)))
    expected = norm.logpdf(targets, means, np.sqrt(variances)).sum(axis=1)
    np.testing.assert_allclose(scores[:, 1], expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("shrinkage", [0, 30])
@pytest.mark.parametrize("bic_penalty", [0, 0.5])
def test_states_with_few_frames_and_extreme_scales_stay_finite(shrinkage, bic_penalty):
    factors, targets, _, _ = generate_data(np.full((1, 3), 1), 200, 0.1)
    factors[:, 0], targets = 1.0, targets * [1e-7, 1e5, 0]
    posterior = Posterior.from_alignment(np.int32([1, 2, 2] + [0] * 197))
    settings = {"shrinkage": shrinkage, "bic_penalty": bic_penalty}
    gvp = fit_gvp(factors, targets, posterior, 4, GvpOrders(2, 1), passes=3, **settings)
    for state in range(4):
        constant_posterior = Posterior.from_alignment(np.full(200, state))
        means, variances = predict_gaussians(gvp, 1e6 * factors, constant_posterior)
        assert np.isfinite(means).all() and np.isfinite(variances).all() and (variances > 0).all()


def test_a_state_without_frames_backs_off_to_the_global_regression():
    factors, targets, states, true_coefficients = generate_data(np.full((1, 2), 2), 20_000, 0.01)
    gvp = fit_gvp(factors, targets, Posterior.from_alignment(states), 2, GvpOrders(2))
    np.testing.assert_allclose(gvp.mean.coefficients[1], true_coefficients[0], atol=0.02)
