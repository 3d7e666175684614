"""Calibrating the speaker-independent output on leave-one-speaker-out folds.

On an unfamiliar voice a regression predicts smaller movements and larger errors than on its
training speakers. Models that were trained without a speaker show by how much.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pyaai.articulation.tract_variables import fit_reference
from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.models.base import Model
from pyaai.models.encoder.options import FRAME_RATE, HOP
from pyaai.models.encoder.system import EncoderSystem
from pyaai.models.encoder.windows import PAUSE_POWER, pad_to_frames
from pyaai.tables.datadir import DataDir
from pyaai.training.calibration import fit_calibration_factors
from pyaai.training.utterances import TrainingUtterance, make_utterance, store_utterances
from pyaai.utils.arrays import Mask, Matrix, Vector

# Stop closures are silent, so speech is taken to extend this far around every loud frame.
SPEECH_MARGIN_FRAMES = 3


def calibrate_for_unseen_speakers(
    system: EncoderSystem,
    folds: Iterable[tuple[EncoderSystem, Sequence[TrainingUtterance]]],
    device: str = "cpu",
) -> EncoderSystem:
    """Rescale the movements and deviations of `system.independent`.

    Each of `folds` is a system, and utterances of speakers that it was not trained on. On their
    speech frames, each channel then moves as far as the measured one does on average, and the 90%
    band covers 90% of the errors that remain after removing each speaker's mean offset.
    """
    speakers: dict[str, list[Matrix]] = {}
    for fold, utterances in folds:
        head = replace(fold.independent, normalizer=system.independent.normalizer)
        for utterance, features in fold.extractor.iter_utterances(utterances, device):
            if (deviations := head.predict_deviations(features)) is None:
                raise InputError("the model is a linear probe, which has no deviations")
            positions = head.predict_positions(features, fold.low_pass)
            columns = np.stack([positions, deviations, utterance.get_targets(FRAME_RATE)], axis=1)
            speakers.setdefault(utterance.speaker, []).append(
                columns[_find_speech(utterance.samples)]
            )

    frames = [np.ma.masked_invalid(np.concatenate(parts)) for parts in speakers.values()]
    predicted_std, _, measured_std = np.ma.stack([f.std(axis=0) for f in frames]).mean(axis=0)
    gains = (measured_std / predicted_std).filled(1).astype(np.float32)

    errors = []
    for speaker_frames, parts in zip(frames, speakers.values(), strict=True):
        predicted_mean, _, measured_mean = speaker_frames.mean(axis=0).filled(np.nan)
        for part in parts:
            error = gains * (part[:, 0] - predicted_mean) - (part[:, 2] - measured_mean)
            errors.append(error / (gains * part[:, 1]))
    head = system.independent.scale_std(fit_calibration_factors({"all": errors})["all"])
    normalizer = replace(head.normalizer, scale=head.normalizer.scale * gains)
    return replace(system, independent=replace(head, normalizer=normalizer))


def fit_average_reference(model: Model, data: DataDir, device: str = "cpu") -> Model:
    """Give the average speaker of `model`, if it has one, a palate that matches its tracks.

    No palate was measured for that speaker, so it is estimated from the speaker-independent tracks
    of the audio in `data`.
    """
    metadata, system = model.training, model.inverter
    assert isinstance(system, EncoderSystem)
    if metadata.reference_speaker in metadata.speakers:
        return model
    utterances = store_utterances(make_utterance("", audio) for _, audio in data.waves())
    predictions = (
        system.predict_track(features, len(utterance.samples), None)
        for utterance, features in system.extractor.iter_utterances(utterances, device)
    )
    reference = fit_reference(Track(p.times, p.values, metadata.channels) for p in predictions)
    references = metadata.tract_references | {metadata.reference_speaker: reference}
    return replace(model, training=replace(metadata, tract_references=references))


def _find_speech(samples: Vector) -> Mask:
    is_loud = np.square(pad_to_frames(samples)).reshape(-1, HOP).mean(axis=1) > PAUSE_POWER
    margin = SPEECH_MARGIN_FRAMES
    return np.convolve(is_loud, np.ones(2 * margin + 1))[margin:-margin] > 0
