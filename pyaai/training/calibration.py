"""Scaling predicted deviations so that ±1.645 of them cover 90% of held-out frames."""

from collections.abc import Sequence

import numpy as np

from pyaai.utils.arrays import Matrix, Vector

COVERAGE, Z_SCORE = 0.9, 1.645
MAX_COVERAGE = 0.92
# Each speaker's factors are shrunk towards the pooled ones, which count as this many frames.
PRIOR_FRAME_COUNT = 500
MIN_FACTOR = 1e-3


def fit_calibration_factors(errors: dict[str, list[Matrix]]) -> dict[str, Vector]:
    """Turn each speaker's standardized `errors`, one matrix per utterance, into channel factors.

    Mean squares balance the speakers and channels. One quantile then allows for heavy tails.
    """
    matrices = [matrix for speaker_errors in errors.values() for matrix in speaker_errors]
    pooled_rms = _compute_rms(matrices, np.ones(1), 1)
    speaker_rms = {
        speaker: _compute_rms(speaker_errors, pooled_rms, PRIOR_FRAME_COUNT)
        for speaker, speaker_errors in errors.items()
    }
    balanced = [matrix / speaker_rms[name] for name in errors for matrix in errors[name]]
    # Errors within an utterance are correlated, so the finite-sample correction of split conformal
    # prediction counts utterances. Without the cap, ten utterances would select the largest error.
    quantile = min(COVERAGE * (1 + 1 / len(matrices)), MAX_COVERAGE)
    tail_factor = np.nanquantile(np.abs(np.concatenate(balanced)), quantile) / Z_SCORE
    return {name: np.maximum(rms * tail_factor, MIN_FACTOR) for name, rms in speaker_rms.items()}


def _compute_rms(matrices: Sequence[Matrix], prior: Vector, prior_frame_count: int) -> Vector:
    squares = sum(np.nansum(matrix**2, axis=0) for matrix in matrices)
    frame_counts = sum(np.isfinite(matrix).sum(axis=0) for matrix in matrices)
    return np.sqrt((squares + prior_frame_count * prior**2) / (frame_counts + prior_frame_count))
