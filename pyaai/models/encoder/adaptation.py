"""Adding outputs for new speakers to an encoder system, from a few utterances with EMA.

The speaker-independent output is scaled to the speaker's mean and range, and ridge regression
learns its residual. Cross-validation chooses the penalty and calibrates the deviations.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.models.encoder.affine import compute_moments, solve_ridge_path
from pyaai.models.encoder.options import FRAME_RATE
from pyaai.models.encoder.speakers import fit_normalizers
from pyaai.models.encoder.system import EncoderSystem, SpeakerHead
from pyaai.training.calibration import fit_calibration_factors
from pyaai.training.examples import Example
from pyaai.training.utterances import TrainingUtterance
from pyaai.utils.arrays import Matrix

FOLD_COUNT = 10


def adapt_system(system: EncoderSystem, utterances: Sequence[TrainingUtterance]) -> EncoderSystem:
    """Add or replace the output of each speaker of `utterances`; the others do not change."""
    heads = dict(system.speakers)
    for speaker, normalizer in fit_normalizers(utterances).items():
        selected = [utterance for utterance in utterances if utterance.speaker == speaker]
        examples = [
            Example(features, utterance.get_targets(FRAME_RATE))
            for utterance, features in system.extractor.iter_utterances(selected)
        ]
        with error_context(f"speaker {speaker}"):
            prior = replace(system.independent, normalizer=normalizer)
            heads[speaker] = adapt_head(prior, examples, system.low_pass)
    return replace(system, speakers=heads)


def adapt_head(prior: SpeakerHead, examples: Sequence[Example], cutoff_hz: float) -> SpeakerHead:
    """Correct `prior` on `examples`, with the penalty that is best on held-out examples."""
    if len(examples) < 2:
        raise InputError("adaptation needs at least two utterances, so that one can be held out")
    folds = [examples[first::FOLD_COUNT] for first in range(min(FOLD_COUNT, len(examples)))]
    fold_moments = [_compute_residual_moments(prior, fold) for fold in folds]
    total_moments = np.sum(fold_moments, axis=0)

    def solve(moments: Matrix) -> list[SpeakerHead]:
        path = solve_ridge_path(moments, len(prior.normalizer.scale))
        return [replace(prior, mean=prior.mean + correction) for correction in path]

    fold_candidates = (solve(total_moments - moments) for moments in fold_moments)
    trials = [
        (candidates, example)
        for candidates, fold in zip(fold_candidates, folds, strict=True)
        for example in fold
    ]
    squared_errors = [
        [np.nansum((head.predict_positions(features, cutoff_hz) - targets) ** 2) for head in heads]
        for heads, (features, targets) in trials
    ]
    best = int(np.sum(squared_errors, axis=0).argmin())
    head = solve(total_moments)[best]
    if head.log_std is None:
        return head
    errors = [heads[best].standardize_errors(*item, cutoff_hz) for heads, item in trials]
    return head.scale_std(fit_calibration_factors({"new": errors})["new"])


def _compute_residual_moments(prior: SpeakerHead, examples: Sequence[Example]) -> Matrix:
    features, targets = map(np.concatenate, zip(*examples, strict=True))
    residuals = prior.normalizer.normalize(targets) - prior.mean(features)
    # A channel that the speaker lacks gets no correction, and stays masked by the normalizer.
    residuals[:, np.isnan(prior.normalizer.scale)] = 0
    return compute_moments(features, residuals)
