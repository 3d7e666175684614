import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.models.encoder.affine import RIDGE_PENALTIES, compute_moments, solve_ridge_path


def test_ridge_equals_least_squares_with_penalty_rows():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((200, 5)) * [1, 10, 0.1, 3, 1] + 7
    targets = features @ rng.standard_normal((5, 2)) + rng.standard_normal((200, 2))
    targets[:20, 1] = np.nan
    moments = sum(compute_moments(features[s], targets[s]) for s in (np.s_[:90], np.s_[90:]))

    design = np.column_stack([features[20:], np.ones(180)])
    for penalty, actual in zip(RIDGE_PENALTIES, solve_ridge_path(moments, 2), strict=True):
        penalty_rows = np.diag(penalty**0.5 * design.std(axis=0))
        stacked = np.vstack([design, penalty_rows]), np.vstack([targets[20:], np.zeros((6, 2))])
        expected = np.linalg.lstsq(*stacked)[0]
        np.testing.assert_allclose(np.vstack([actual.weights, actual.bias]), expected, atol=1e-8)


def test_no_complete_frame_is_an_error():
    with pytest.raises(InputError, match="no frame has all"):
        solve_ridge_path(compute_moments(np.ones((4, 2)), np.full((4, 1), np.nan)), 1)
