import numpy as np
import pytest
import torch

from pyaai.training.calibration import fit_calibration_factors
from pyaai.training.track_losses import (
    compute_correlation_loss,
    compute_deviation_loss,
    compute_track_loss,
)


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    predictions = rng.standard_normal((2, 40, 3)).astype("f")
    targets = predictions + rng.standard_normal((2, 40, 3)).astype("f")
    targets[0, 5:12, 1] = targets[1, :, 2] = np.nan
    return predictions, targets


def test_correlation_is_pearsons_over_the_measured_frames(pair):
    columns = (array.transpose(0, 2, 1).reshape(6, 40)[:5] for array in pair)
    expected = [
        np.corrcoef(p[~np.isnan(t)], t[~np.isnan(t)])[0, 1] for p, t in zip(*columns, strict=True)
    ]
    loss = compute_correlation_loss(*map(torch.tensor, pair))
    assert loss.item() == pytest.approx(1 - np.mean(expected), abs=1e-3)


def test_missing_targets_get_no_gradient(pair):
    predictions, targets = map(torch.tensor, pair)
    compute_track_loss(predictions.requires_grad_(), targets, torch.ones(3), 1, 5).backward()
    assert predictions.grad.isfinite().all()
    assert ((predictions.grad == 0) == targets.isnan()).all()


def test_deviations_are_optimal_at_the_root_mean_square_error(pair):
    optimum = np.log(np.nanmean((pair[0] - pair[1]) ** 2, axis=(0, 1))) / 2
    log_std = torch.tensor(optimum, requires_grad=True)
    compute_deviation_loss(torch.tensor(pair[0]), log_std, torch.tensor(pair[1])).backward()
    assert log_std.grad.abs().max() < 1e-5


def test_calibration_covers_each_speaker_and_channel_despite_heavy_tails():
    rng = np.random.default_rng(0)
    scales = {"a": np.array([1.0, 5.0]), "b": np.array([2.0, 3.0])}
    errors = {name: list(rng.laplace(0, s, (200, 100, 2))) for name, s in scales.items()}
    errors["a"][0][:, 0] = np.nan
    factors = fit_calibration_factors({**errors, "absent": []})
    for name, scale in scales.items():
        # A Laplace distribution has 90% of its mass within ln 10 scales.
        np.testing.assert_allclose(1.645 * factors[name], np.log(10) * scale, rtol=0.05)
    assert factors["a"][0] < factors["absent"][0] < factors["b"][0]
