"""The best, median and worst utterances of a system, with their audio and tracks."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pyaai.articulation.speaker_references import fit_references
from pyaai.errors import InputError
from pyaai.evaluation.pooling import group_by, summarise
from pyaai.evaluation.scores import Score, Scorer, ScoreSet, ScoringOptions
from pyaai.formats.audio import Audio
from pyaai.formats.labels import read_labels
from pyaai.formats.tiers import Tier
from pyaai.formats.track import Track
from pyaai.inference.pipeline import invert_audio
from pyaai.models.base import InversionOptions, load_model
from pyaai.report.clip import MAX_CLIP_SECONDS, Clip
from pyaai.report.experiment import Experiment, ResultRow
from pyaai.report.sources import (
    is_data_directory,
    read_utterance_audio,
    read_utterance_tiers,
    read_utterance_track,
)
from pyaai.signal.mixing import Condition, read_noises
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir

RMSE_TOLERANCE_MM = 0.01


@dataclass(frozen=True)
class ExampleUtterance:
    """The `score_set` of one utterance in one condition, and the `directory` that it is from."""

    directory: Path
    score_set: ScoreSet

    @property
    def key(self) -> str:
        return self.score_set.scores[0].utterance

    @property
    def speaker(self) -> str:
        return self.score_set.scores[0].speaker


def choose_examples(experiment: Experiment, result: ResultRow) -> dict[str, ExampleUtterance]:
    """Return the Best, Median and Worst utterance of `result` by RMSE, or fewer if it has fewer."""
    ranked = []
    for directory, score_set in experiment.read_score_sets(result):
        for scores in group_by(score_set.scores, lambda score: score.utterance).values():
            if errors := [score.rmse_mm for score in scores if score.frames]:
                example = ExampleUtterance(directory, ScoreSet(score_set.labels, scores))
                ranked.append((np.mean(errors), example))
    ranked.sort(key=lambda pair: pair[0])
    ranks = {0: "Best", len(ranked) - 1: "Worst", len(ranked) // 2: "Median"}
    return {ranks[index]: example for index, (_, example) in enumerate(ranked) if index in ranks}


def read_stored_track(experiment: Experiment, result: ResultRow, key: str) -> Track | None:
    """Return the track of the utterance `key` as `result` scored it, if it was stored."""
    for directory, score_set in experiment.read_score_sets(result):
        scores = [score for score in score_set.scores if score.utterance == key]
        if scores and (directory / "tracks.scp").exists():
            return _select_scored_channels(read_utterance_track(directory, key), scores)
    return None


def load_clip(work: Path, example: ExampleUtterance, noise_directory: str | None) -> Clip:
    """Read `example` from the work directory `work`.

    A track that was not stored, as in noise, is inverted again; `noise_directory` then holds the
    noise recordings.
    """
    labels, scores, key = example.score_set.labels, example.score_set.scores, example.key
    directory = work / "data" / labels.get("set", "all")
    data = DataDir(directory if is_data_directory(directory) else work / "data/all")
    audio, measured = read_utterance_audio(data, key), read_utterance_track(data.path, key)
    if audio.duration > MAX_CLIP_SECONDS:
        raise InputError(f"{key}: the utterance is longer than {MAX_CLIP_SECONDS} s")
    if (example.directory / "tracks.scp").exists():
        predicted = read_utterance_track(example.directory, key)
    else:
        audio, predicted = _invert_example(work, example, audio, noise_directory)
    predicted = _select_scored_channels(predicted, scores)
    _check_scores_unchanged(data, example, predicted)

    details = {"Model": labels.get("system", ""), "Millimetres of": f"speaker {example.speaker}"}
    if "noise" in labels:
        details["Noise"] = f"{labels['noise']} at {labels['snr_db']} dB"
    estimates = summarise(scores).figures
    details["RMSE"] = f"{estimates['rmse_mm'].value:.2f} mm"
    details["PCC"] = f"{estimates['pcc'].value:.2f}"
    if any(np.isfinite(score.offset_mm) for score in scores):
        details["Mean offset"] = "removed"
    if not (tiers := read_utterance_tiers(data, key)) and (tiers := _read_alignment(work, key)):
        details["Phones"] = "model-labelled"
    if data.simulated:
        details["Data"] = "simulated"
    reference = fit_references(data, [example.speaker])[example.speaker]
    clip = Clip(key, predicted, audio, overlay=measured, tiers=tiers, reference=reference)
    return replace(clip, text=data.text.get(key, ""), details=details)


def _select_scored_channels(track: Track, scores: list[Score]) -> Track:
    """Return the channels of `track` in `scores`, less any offset that the scorer removed."""
    track = track.select([score.channel for score in scores])
    return replace(track, values=track.values - np.nan_to_num([s.offset_mm for s in scores]))


def _check_scores_unchanged(data: DataDir, example: ExampleUtterance, predicted: Track) -> None:
    expected = example.score_set.scores
    frames = expected[0].selection
    scorer = Scorer(data, ScoringOptions(frames="speech" if frames == "labels" else frames))
    for old, new in zip(expected, scorer.score(example.key, predicted), strict=False):
        # With other --silence-labels, other frames were scored, and the errors are not comparable.
        is_comparable = frames != "labels" or old.frames == new.frames
        if is_comparable and abs(old.rmse_mm - new.rmse_mm) > RMSE_TOLERANCE_MM:
            raise InputError(
                f"{example.key}: the data or the model has changed since {example.directory} "
                f"was scored: the RMSE of {old.channel} is {new.rmse_mm:.2f} mm, "
                f"not {old.rmse_mm:.2f} mm"
            )


def _read_alignment(work: Path, key: str) -> list[Tier]:
    """Return the phone tier of the first forced alignment of `key` under `work`/exp, if any."""
    paths = (path / f"{key}.TextGrid" for path in sorted((work / "exp").rglob("textgrids")))
    tiers = (tier for path in paths if path.exists() for tier in read_labels(path))
    return next(([tier] for tier in tiers if tier.name == "phones"), [])


def _invert_example(
    work: Path, example: ExampleUtterance, audio: Audio, noise_directory: str | None
) -> tuple[Audio, Track]:
    """Return `audio` mixed with the noise that it was scored in, and the inverted track."""
    labels = example.score_set.labels
    model_directory = work / "models" / labels.get("system", "")
    if labels.get("protocol") == "loso":
        model_directory /= "loso"
    speaker_path = model_directory / f"{example.speaker}.aai"
    model = load_model(speaker_path if speaker_path.exists() else model_directory / "all.aai")
    audio = resample(audio, model.inverter.sample_rate)
    if "noise" in labels:
        if not noise_directory:
            raise InputError("the utterances were scored in noise; give its directory as --noise")
        noises = read_noises(noise_directory, audio.rate, "test")
        if labels["noise"] not in noises.recordings:
            raise InputError(f"{noise_directory}: the directory has no noise {labels['noise']}")
        condition = Condition(labels["noise"], float(labels["snr_db"]))
        audio = Audio(noises.add_noise(audio.samples, condition, example.key).noisy, audio.rate)
    speaker = example.speaker if example.speaker in model.selectable_speakers else None
    return audio, invert_audio(model, audio, InversionOptions(speaker))
