"""Affine maps from features to channels, and ridge regression to fit them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix, Vector

# Candidate L2 penalties on standardized weights, relative to the frame count.
RIDGE_PENALTIES = (10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5)


@dataclass(frozen=True)
class Affine:
    """(features, outputs) weights and an (outputs,) bias."""

    weights: Matrix
    bias: Vector

    def __call__(self, features: Matrix) -> Matrix:
        return features @ self.weights + self.bias

    def __add__(self, other: "Affine") -> "Affine":
        return Affine(self.weights + other.weights, self.bias + other.bias)

    def compose(self, second: "Affine") -> "Affine":
        """Return the map that applies this one and then `second`."""
        return Affine(self.weights @ second.weights, second(self.bias))

    def factor_out(self, first: "Affine") -> "Affine":
        """Return the least-squares map `second` for which `first.compose(second)` is this one."""
        weights = np.linalg.lstsq(first.weights, self.weights)[0]
        return Affine(weights, self.bias - first.bias @ weights)


def compute_moments(features: Matrix, targets: Matrix) -> Matrix:
    """Return Z'Z for Z = [1, `features`, `targets`], over the frames whose targets have no NaN.

    The moments of two sets of frames add up to those of their union.
    """
    rows = np.column_stack([np.ones(len(features)), features, targets])
    rows = rows[~np.isnan(targets).any(axis=1)]
    return rows.T @ rows


def solve_ridge_path(
    moments: Matrix, output_count: int, penalties: Sequence[float] = RIDGE_PENALTIES
) -> list[Affine]:
    """Solve the regression with the given `moments` for each penalty; the bias is not penalized."""
    if not (frame_count := moments[0, 0]):
        raise InputError("no frame has all of the channels; leave out the sensors that failed")
    mean = moments[0, 1:] / frame_count
    scatter = (moments[1:, 1:] - frame_count * np.outer(mean, mean))[:-output_count]
    std = np.sqrt(np.maximum(scatter.diagonal() / frame_count, 1e-8))[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(scatter[:, :-output_count] / std / std.T)
    projected = eigenvectors.T @ (scatter[:, -output_count:] / std)
    path = [eigenvectors @ (projected / (eigenvalues[:, None] + p)) / std for p in penalties]
    feature_mean, target_mean = np.split(mean, [-output_count])
    return [Affine(weights, target_mean - feature_mean @ weights) for weights in path]
