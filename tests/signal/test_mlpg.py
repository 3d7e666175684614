import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.signal.deltas import add_deltas, build_delta_windows
from pyaai.signal.mlpg import generate_track

seeds = st.integers(0, 2**32 - 1)


def solve_densely(means, variances):
    frames, width = len(means), means.shape[1] // 3
    windows = np.vstack(np.hsplit(add_deltas(np.eye(frames)), 3))
    columns = []
    for d in range(width):
        mean, scale = means[:, d::width].T.ravel(), variances[:, d::width].T.ravel() ** -0.5
        columns.append(np.linalg.lstsq(windows * scale[:, None], mean * scale)[0])
    return np.column_stack(columns)


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 5, 8, 9, 10, 17, 60])
@pytest.mark.parametrize("width", [1, 13])
def test_equals_a_dense_solve(frames, width):
    rng = np.random.default_rng(frames)
    means = rng.normal(size=(frames, 3 * width))
    variances = 10 ** rng.uniform(-3, 2, means.shape)
    expected = solve_densely(means, variances)
    np.testing.assert_allclose(generate_track(means, variances), expected, atol=1e-7)


@given(seeds, st.integers(1, 40), st.sampled_from([1e-12, 1, 1e12]))
def test_inverts_add_deltas(seed, frames, scale):
    rng = np.random.default_rng(seed)
    track = 50 + rng.normal(size=(frames, 2))
    variances = scale * 10 ** rng.uniform(-3, 3, (frames, 6))
    np.testing.assert_allclose(generate_track(add_deltas(track), variances), track, atol=1e-6)


@given(seeds, st.integers(1, 40))
def test_extreme_variances_preserve_a_constant(seed, frames):
    rng = np.random.default_rng(seed)
    variances = rng.choice([0, 1e-300, 1e-12, 1, 1e12, 1e300, np.inf], (frames, 6))
    track = generate_track(add_deltas(np.full((frames, 2), 50.0)), variances)
    np.testing.assert_allclose(track, 50, atol=1)
    assert np.isfinite(generate_track(rng.normal(size=(frames, 6)), variances)).all()


def test_zero_variance_fixes_a_frame_and_infinite_variance_ignores_one():
    means, variances = np.zeros((21, 3)), np.ones((21, 3))
    means[3, 0], variances[3, 0] = 7, 0
    means[17, 0], variances[17, 0] = 1000, np.inf
    track = generate_track(means, variances)[:, 0]
    assert track[3] == pytest.approx(7)
    assert abs(track[17]) < 0.1


def test_one_row_of_variances_applies_to_all_frames():
    means, row = np.random.default_rng(0).normal(size=(9, 3)), np.array([1, 0.1, 0.01])
    expected = solve_densely(means, np.tile(row, (9, 1)))
    np.testing.assert_allclose(generate_track(means, row), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("means", "variances", "cause"),
    [
        (np.ones((2, 4)), np.ones((2, 4)), "thirds"),
        (np.ones((2, 3)), np.ones((3, 3)), "shape"),
        (np.full((2, 3), np.nan), np.ones((2, 3)), "mean is NaN"),
        (np.ones((2, 3)), -np.ones((2, 3)), "negative"),
    ],
)
def test_invalid_gaussians_are_rejected(means, variances, cause):
    with pytest.raises(InputError, match=cause):
        generate_track(means, variances)


def test_windows_are_those_of_add_deltas():
    impulse = np.eye(9)[:, 4:5]
    np.testing.assert_allclose(add_deltas(impulse)[::-1].T, build_delta_windows(), atol=1e-15)
