"""Losses that ignore NaN targets. They are computed in float32, also under autocast."""

import math

import torch
from torch import Tensor


def compute_masked_errors(predictions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return `predictions - targets`, with 0 for NaN targets, and the mask of the valid targets."""
    is_valid = ~targets.isnan()
    return (predictions.float() - targets.nan_to_num()) * is_valid, is_valid


def compute_squared_error(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean squared error of `predictions` against `targets` of the same shape."""
    errors, is_valid = compute_masked_errors(predictions, targets)
    return errors.square().sum() / is_valid.sum().clamp(min=1)


def compute_mixture_loss(
    log_weights: Tensor, means: Tensor, log_stds: Tensor, targets: Tensor
) -> Tensor:
    """Return the negative log-likelihood per target value under a diagonal Gaussian mixture.

    Args:
        log_weights: (frames, components) log mixture weights.
        means: (frames, components, dimensions).
        log_stds: log standard deviations that broadcast to the shape of `means`.
        targets: (frames, dimensions). Dimensions that are NaN are marginalized.
    """
    errors, is_valid = compute_masked_errors(means, targets[:, None])
    distances = (errors * torch.exp(-log_stds)).square()
    log_densities = -0.5 * (distances + math.log(2 * math.pi)) - log_stds
    log_joint = log_weights + (log_densities * is_valid).sum(dim=2)
    return -log_joint.logsumexp(dim=1).sum() / is_valid.sum().clamp(min=1)
