"""The linear probe: ridge regression from a frozen encoder's layers to each speaker's EMA."""

import numpy as np

from pyaai.errors import error_context
from pyaai.models.encoder.affine import RIDGE_PENALTIES, compute_moments, solve_ridge_path
from pyaai.models.encoder.extractor import FeatureExtractor
from pyaai.models.encoder.fine_tuning import FittedOutputs, TrainingData
from pyaai.models.encoder.options import FRAME_RATE, EncoderOptions
from pyaai.models.encoder.system import SpeakerHead
from pyaai.utils.arrays import Matrix


def fit_probe(
    extractor: FeatureExtractor, data: TrainingData, options: EncoderOptions
) -> FittedOutputs:
    """Fit each speaker, and all of them pooled, with the penalty that is best on `data.dev`."""
    device, normalizers = options.training.device, data.normalizers
    moments: dict[str, Matrix] = dict.fromkeys(normalizers, np.zeros(()))
    for utterance, features in extractor.iter_utterances(data.train, device):
        normalizer = normalizers[utterance.speaker]
        targets = normalizer.normalize(utterance.get_targets(FRAME_RATE))
        # A channel that the speaker lacks is regressed on zeros, and masked by the normalizer.
        targets[:, np.isnan(normalizer.scale)] = 0
        moments[utterance.speaker] = moments[utterance.speaker] + compute_moments(features, targets)
    channel_count = data.train[0].ema.shape[1]
    paths = {}
    for speaker in normalizers:
        with error_context(f"speaker {speaker}"):
            paths[speaker] = solve_ridge_path(moments[speaker], channel_count)

    squared_errors = np.zeros(len(RIDGE_PENALTIES))
    for utterance, features in extractor.iter_utterances(data.dev, device):
        for index, affine in enumerate(paths[utterance.speaker]):
            head = SpeakerHead(normalizers[utterance.speaker], affine)
            positions = head.predict_positions(features, options.low_pass)
            squared_errors[index] += np.nansum((positions - utterance.get_targets(FRAME_RATE)) ** 2)
    best = int(squared_errors.argmin())
    pooled = solve_ridge_path(np.sum(list(moments.values()), axis=0), channel_count)[best]
    return FittedOutputs(extractor, {name: path[best] for name, path in paths.items()}, pooled)
