"""The palate in the midsagittal plane: its estimation, and the distance from a sensor to it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyaai.utils.arrays import Matrix

SPACING_MM = 0.25
MAX_OUTLINE_POINTS = 2000
MEDIAN_WINDOW_FRAMES = 5
# The size of the distance matrix that is computed at once.
BLOCK_SIZE = 2**20


def select_highest_points(points: Matrix) -> Matrix:
    """Return the highest of (points, 2) x and z in each `SPACING_MM` of x, in order of x."""
    points = points[np.isfinite(points).all(axis=1)]
    points = points[np.argsort(-points[:, 1], kind="stable")]
    return points[np.unique(np.round(points[:, 0] / SPACING_MM), return_index=True)[1]]


def remove_spikes(positions: Matrix) -> Matrix:
    """Median-filter (frames, 2) `positions`, because one mistracked frame would raise the hull."""
    if len(positions) < MEDIAN_WINDOW_FRAMES:
        return positions
    return np.median(sliding_window_view(positions, MEDIAN_WINDOW_FRAMES, axis=0), axis=2)


def compute_upper_hull(points: Matrix) -> Matrix:
    """Return closely spaced points on the upper convex hull of (points, 2) x and z, in mm."""
    vertices: list[complex] = []
    for point in (complex(x, z) for x, z in select_highest_points(points)):
        # Andrew's monotone chain: in order of x, the upper hull only turns clockwise.
        while (
            len(vertices) > 1
            and ((vertices[-1] - vertices[-2]).conjugate() * (point - vertices[-1])).imag >= 0
        ):
            vertices.pop()
        vertices.append(point)
    arc_lengths = np.cumsum(np.abs(np.diff(vertices, prepend=vertices[0])))
    spacing = max(SPACING_MM, arc_lengths[-1] / MAX_OUTLINE_POINTS)
    sampled_lengths = np.union1d(arc_lengths, np.arange(0, arc_lengths[-1], spacing))
    outline = np.interp(sampled_lengths, arc_lengths, vertices)
    return np.column_stack([outline.real, outline.imag])


def compute_palate_offsets(palate: Matrix, positions: Matrix) -> Matrix:
    """Return (frames, 2) `positions` minus the nearest point of `palate` to each, in mm."""
    nearest_indices = np.empty(len(positions), np.intp)
    half_squared_norms = (palate**2).sum(axis=1) / 2
    block_frames = max(1, BLOCK_SIZE // len(palate))
    for start in range(0, len(positions), block_frames):
        frames = slice(start, start + block_frames)
        nearest_indices[frames] = (half_squared_norms - positions[frames] @ palate.T).argmin(axis=1)
    return positions - palate[nearest_indices]
