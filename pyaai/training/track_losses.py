"""Losses of (batch, frames, channels) z-scored tracks. NaN targets are ignored."""

import torch
from torch import Tensor

from pyaai.training.losses import compute_masked_errors, compute_squared_error

# Keeps the correlation's gradient finite for a constant channel.
MIN_VARIANCE = 1e-4


def compute_track_loss(
    predictions: Tensor,
    targets: Tensor,
    channel_weights: Tensor,
    correlation_weight: float,
    delta_weight: float,
) -> Tensor:
    """Sum the position, correlation and velocity losses. `channel_weights` scale the first."""
    scale = channel_weights.sqrt()
    return (
        compute_squared_error(predictions * scale, targets * scale)
        + correlation_weight * compute_correlation_loss(predictions, targets)
        + delta_weight * compute_squared_error(predictions.diff(dim=1), targets.diff(dim=1))
    )


def compute_correlation_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return one minus the mean Pearson correlation over time of `predictions` and `targets`."""
    is_present = ~targets.isnan()
    weights = is_present / is_present.sum(dim=1, keepdim=True).clamp(min=1)

    def standardize(values: Tensor) -> Tensor:
        centred = values - (values * weights).sum(dim=1, keepdim=True)
        variance = (centred.square() * weights).sum(dim=1, keepdim=True)
        return centred * torch.rsqrt(variance + MIN_VARIANCE)

    correlations = (standardize(predictions) * standardize(targets.nan_to_num()) * weights).sum(1)
    has_targets = is_present.any(dim=1)
    return ((1 - correlations) * has_targets).sum() / has_targets.sum().clamp(min=1)


def compute_deviation_loss(predictions: Tensor, log_std: Tensor, targets: Tensor) -> Tensor:
    """Return the Gaussian negative log-likelihood without its constant, to train `log_std` only."""
    errors, is_present = compute_masked_errors(predictions.detach(), targets)
    losses = log_std + 0.5 * (errors * torch.exp(-log_std)).square()
    return (losses * is_present).sum() / is_present.sum().clamp(min=1)
