"""Scoring models on clean speech and in every noise condition."""

import logging
from collections.abc import Mapping, Sequence

from pyaai.errors import error_context
from pyaai.evaluation.scores import Scorer, ScoreSet
from pyaai.formats.audio import Audio
from pyaai.formats.track import Track
from pyaai.inference.pipeline import invert_audio
from pyaai.models.base import InversionOptions, Model
from pyaai.models.enhancement.system import EnhancedSystem
from pyaai.signal.level import normalize_level
from pyaai.signal.mixing import Condition, NoiseBank
from pyaai.signal.resample import resample
from pyaai.utils.arrays import Matrix
from pyaai.utils.progress import show_progress


def get_condition_labels(condition: Condition | None) -> dict[str, str]:
    """Return the score labels of `condition`. None stands for clean speech."""
    if condition is None:
        return {"condition": "clean"}
    return {"condition": "noisy", "noise": condition.noise, "snr_db": f"{condition.snr_db:g}"}


def score_in_noise(
    models: Sequence[Model],
    scorer: Scorer,
    noises: NoiseBank,
    snrs_db: Sequence[float],
    labels: Mapping[str, str],
) -> list[list[ScoreSet]]:
    """Return each model's scores on clean speech, and then for every noise at every SNR.

    Args:
        models: models whose sample rate is that of `noises`.
        scorer: holds the data directory, whose clean speech is kept in memory.
        noises: the noises to add.
        snrs_db: the signal-to-noise ratios.
        labels: are added to the labels of every score set.
    """
    data = scorer.data
    speech = {key: resample(audio, noises.rate).samples for key, audio in data.waves()}
    for key, samples in speech.items():
        if not samples.any():
            logging.warning("%s: %s is silent, so it gets no noise", data.path, key)

    score_sets: list[list[ScoreSet]] = [[] for _ in models]
    for condition in show_progress([None, *noises.list_conditions(snrs_db)], unit="condition"):
        tracks = {}
        for key, clean in speech.items():
            samples = noises.add_noise(clean, condition, key).noisy if condition else clean
            with error_context(f"{data.path}: {key}"):
                audio = Audio(samples, noises.rate)
                tracks[key] = invert_with_models(models, audio, data.utt2spk[key])
        for index, model in enumerate(models):
            frames = {
                key: model.get_coordinate_frame(_get_training_speaker(model, speaker)).name
                for key, speaker in data.utt2spk.items()
            }
            model_tracks = ((key, by_model[index]) for key, by_model in tracks.items())
            all_labels = {"system": model.system, **labels, **get_condition_labels(condition)}
            score_sets[index].append(scorer.score_all(model_tracks, all_labels, frames))
    return score_sets


def invert_with_models(models: Sequence[Model], audio: Audio, speaker: str) -> list[Track]:
    """Return each model's track for `audio` of `speaker`, at the models' common sample rate.

    An enhancer that several models share is run only once.
    """
    enhanced_features: dict[str, Matrix] = {}
    tracks = []
    for model in models:
        system, training_speaker = model.inverter, _get_training_speaker(model, speaker)
        if not isinstance(system, EnhancedSystem):
            tracks.append(invert_audio(model, audio, InversionOptions(training_speaker)))
            continue
        if (fingerprint := system.enhancer.fingerprint) not in enhanced_features:
            samples = normalize_level(audio.samples, audio.rate)
            enhanced_features[fingerprint] = system.compute_features(samples)
        features = enhanced_features[fingerprint]
        prediction = system.inverter.invert_features(features, training_speaker)
        tracks.append(Track(prediction.times, prediction.values, model.training.channels))
    return tracks


def _get_training_speaker(model: Model, speaker: str) -> str | None:
    return speaker if speaker in model.selectable_speakers else None
