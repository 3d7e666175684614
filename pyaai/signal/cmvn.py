"""Cepstral mean and variance normalization (CMVN). NaN values are ignored, and stay NaN."""

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix

# Prevents the rounding errors of a constant column from being amplified.
MIN_VARIANCE = 1e-6


def normalize_features(features: Matrix, norm_vars: bool = False, window: int = 0) -> Matrix:
    """Subtract the mean of (frames, N) `features`; with `norm_vars`, also divide by the deviation.

    The statistics cover a centred `window` of frames, or all frames if it is 0. Near the ends,
    the window is shifted to stay inside the utterance.
    """
    if window < 0:
        raise InputError(f"--cmn-window must be a number of frames, or 0 for all, not {window}")
    if not 0 < window < len(features):
        return apply_moments(features, compute_moments(features), norm_vars)
    starts = np.clip(np.arange(len(features)) - window // 2, 0, len(features) - window)
    normalized = np.empty_like(features)
    cumulative = np.zeros((3, len(features) + 1))
    for index, column in enumerate(features.T):
        np.cumsum(_stack_powers(column), axis=1, out=cumulative[:, 1:])
        moments = cumulative[:, starts + window] - cumulative[:, starts]
        normalized[:, index] = apply_moments(column, moments, norm_vars)
    return normalized


def compute_moments(features: Matrix) -> Matrix:
    """Return the (3, N) counts, sums and sums of squares of (frames, N) `features`.

    The moments of several utterances can be added.
    """
    return np.ones(len(features)) @ _stack_powers(features)


def apply_moments(features: Matrix, moments: Matrix, norm_vars: bool) -> Matrix:
    """Normalize `features` like `normalize_features`, by `moments` from `compute_moments`."""
    mean, mean_square = moments[1:] / np.maximum(moments[0], 1)
    normalized = features - mean
    if norm_vars:
        normalized /= np.sqrt(np.maximum(mean_square - mean**2, MIN_VARIANCE))
    return normalized.astype(features.dtype)


def _stack_powers(values: Matrix) -> Matrix:
    """Return `values` to the powers 0, 1 and 2 along a new first axis, with 0 where not finite."""
    is_finite = np.isfinite(values)
    powers = np.zeros((3, *values.shape))
    powers[0] = is_finite
    np.copyto(powers[1], values, where=is_finite)
    np.square(powers[1], out=powers[2])
    return powers
