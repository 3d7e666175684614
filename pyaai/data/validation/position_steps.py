"""Detection of steps in a speaker's sensor positions, as a changed coordinate frame causes.

A step is large compared with the variation on either side of it, which distinguishes it from a
change of speaking style. It is also abrupt, which distinguishes it from drift.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyaai.utils.arrays import Matrix

# The numbers of utterances compared on each side: for the step's size, and for its abruptness.
LONG_WINDOW, SHORT_WINDOW = 40, 3
MIN_STEP_MM = 3.0
# USC-TIMIT's F5 reaches 5.3. MOCHA-TIMIT's drift and STEM-E2VA's emotions stay below 2.6.
MIN_STEP_TO_SPREAD_RATIO = 3.3
# The fraction of the step that must occur between the short windows.
MIN_ABRUPT_FRACTION = 0.6


@dataclass(frozen=True)
class PositionStep:
    """A shift of `size_mm`, whose first utterance has the index `index`."""

    index: int
    size_mm: float


def find_position_steps(positions: Matrix) -> list[PositionStep]:
    """Return the steps in one sensor's (utterances, axes) mean `positions`, in mm.

    The utterances must be in recording order, and `positions` must be finite.
    """
    if len(positions) < 2 * SHORT_WINDOW:
        return []
    medians = np.median(sliding_window_view(positions, SHORT_WINDOW, axis=0), axis=-1)
    local_shifts = medians[SHORT_WINDOW:] - medians[:-SHORT_WINDOW]
    is_candidate = np.linalg.norm(local_shifts, axis=1) >= MIN_ABRUPT_FRACTION * MIN_STEP_MM
    candidates = []
    for offset in np.flatnonzero(is_candidate):
        index = int(offset) + SHORT_WINDOW
        before = positions[max(index - LONG_WINDOW, 0) : index]
        after = positions[index : index + LONG_WINDOW]
        start, end = np.median(before, axis=0), np.median(after, axis=0)
        size = float(np.linalg.norm(end - start))
        residuals = np.concatenate([before - start, after - end])
        spread = float(np.sqrt((residuals**2).sum(axis=1).mean()))
        is_abrupt = local_shifts[offset] @ (end - start) >= MIN_ABRUPT_FRACTION * size**2
        if is_abrupt and size >= max(MIN_STEP_MM, MIN_STEP_TO_SPREAD_RATIO * spread):
            candidates.append((spread / size, index, size))
    # The indices next to a step pass the test too, with a larger spread.
    steps: list[PositionStep] = []
    for _, index, size in sorted(candidates):
        if all(abs(index - step.index) >= SHORT_WINDOW for step in steps):
            steps.append(PositionStep(index, size))
    return sorted(steps, key=lambda step: step.index)
