"""The utterances that train a streaming network, with their z-scored targets.

The `ema` of each utterance has three groups of columns, which `split_targets` separates: the
measured EMA, the target of the output for unnamed speakers, and that target's standard deviation.
With a teacher, the last two are the teacher's; without one, they are the measured EMA and zero.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from pyaai.articulation.sampling import sample_columns
from pyaai.models.streaming.teacher import Teacher
from pyaai.models.streaming.timing import FRAME_RATE, SAMPLE_RATE
from pyaai.training.normalization import Normalizer, average_normalizers, fit_speaker_normalizers
from pyaai.training.utterances import EMA_HOP, TrainingUtterance, store_utterances
from pyaai.utils.arrays import Matrix

# Longer utterances are split, to limit the memory of the teacher and of validation.
MAX_UTTERANCE_SECONDS = 60
HELD_OUT_SPEAKER_FRACTION = 0.07
MAX_HELD_OUT_UTTERANCES = 200

Array = TypeVar("Array", bound=Any)


class Targets(NamedTuple, Generic[Array]):
    """Three (..., channels) arrays in z-scores, NaN where they are missing."""

    measured: Array
    unnamed: Array
    unnamed_std: Array


def split_targets(columns: Array) -> Targets[Array]:
    """Separate the (..., 3 * channels) `columns` of an array or a tensor."""
    count = columns.shape[-1] // 3
    return Targets(columns[..., :count], columns[..., count:-count], columns[..., -count:])


@dataclass(frozen=True)
class StreamingDataset:
    """The training and validation utterances, and the normalizers of their targets.

    Attributes:
        train: Utterances with measured EMA.
        dev: Other utterances of the same speakers.
        unlabeled: Utterances that have only the teacher's targets.
        held_out: Unlabelled utterances of speakers who are not in `unlabeled`.
        speaker_normalizers: By speaker; NaN in the channels that a speaker lacks.
        unnamed_normalizer: The normalizer of the output for unnamed speakers.
        has_teacher_deviations: Whether the teacher states its own uncertainty.
    """

    train: list[TrainingUtterance]
    dev: list[TrainingUtterance]
    unlabeled: list[TrainingUtterance]
    held_out: list[TrainingUtterance]
    speaker_normalizers: dict[str, Normalizer]
    unnamed_normalizer: Normalizer
    has_teacher_deviations: bool


def build_dataset(
    train: Sequence[TrainingUtterance],
    dev: Sequence[TrainingUtterance],
    unlabeled: Sequence[TrainingUtterance],
    teacher: Teacher | None,
    reference_speaker: str,
) -> StreamingDataset:
    """Attach z-scored targets to the utterances. `train` and `dev` have EMA in mm.

    Without a `teacher`, `unlabeled` must be empty, and the output for unnamed speakers is in the
    coordinates of `reference_speaker`.
    """
    speaker_normalizers = fit_speaker_normalizers(
        ((item.speaker, item.get_targets(FRAME_RATE)) for item in train), allow_missing=True
    )
    subsets = [
        [part for item in subset for part in _split_long_utterance(item)]
        for subset in (train, dev, *hold_out_speakers(unlabeled))
    ]
    if teacher:
        teacher.fill_cache(list(itertools.chain(*subsets)))
        tracks = map(teacher.read_track, subsets[0] + subsets[2])
        unnamed_normalizer = fit_speaker_normalizers(("", track.values) for track in tracks)[""]
    else:
        unnamed_normalizer = fill_missing_channels(
            speaker_normalizers[reference_speaker],
            average_normalizers(speaker_normalizers.values()),
        )

    def attach_targets(item: TrainingUtterance) -> TrainingUtterance:
        measured: Matrix = np.full((len(item.ema), len(unnamed_normalizer.scale)), np.nan)
        if item.ema.shape[1]:
            measured = speaker_normalizers[item.speaker].normalize(item.ema)
        unnamed, unnamed_std = measured, np.zeros_like(measured)
        if teacher:
            track = teacher.read_track(item)
            times = np.arange(len(item.ema)) * EMA_HOP / SAMPLE_RATE
            unnamed = unnamed_normalizer.normalize(sample_columns(track.times, track.values, times))
            if track.deviations is not None:
                deviations = sample_columns(track.times, track.deviations, times)
                unnamed_std = deviations / unnamed_normalizer.scale
        columns = np.hstack([measured, unnamed, unnamed_std], dtype=np.float32)
        return TrainingUtterance(item.speaker, item.samples, columns)

    train, dev, unlabeled, held_out = (
        store_utterances(map(attach_targets, subset)) for subset in subsets
    )
    has_deviations = bool(teacher and teacher.read_track(subsets[0][0]).deviations is not None)
    return StreamingDataset(
        train, dev, unlabeled, held_out, speaker_normalizers, unnamed_normalizer, has_deviations
    )


def fill_missing_channels(normalizer: Normalizer, fallback: Normalizer) -> Normalizer:
    """Return `normalizer` with the values of `fallback` in the channels where it is NaN."""
    is_missing = np.isnan(normalizer.scale)
    return Normalizer(
        np.where(is_missing, fallback.offset, normalizer.offset),
        np.where(is_missing, fallback.scale, normalizer.scale),
    )


def hold_out_speakers(
    utterances: Sequence[TrainingUtterance],
) -> tuple[list[TrainingUtterance], list[TrainingUtterance]]:
    """Split `utterances` into a training set, and a sample of the speakers that it leaves out.

    If all utterances have the same speaker, as in a flat directory, each counts as a speaker.
    """
    groups = [item.speaker for item in utterances]
    if len(set(groups)) == 1:
        groups = [f"{index:09d}" for index in range(len(utterances))]
    names = sorted(set(groups))
    if len(names) < 2:
        return list(utterances), []
    count = math.ceil(HELD_OUT_SPEAKER_FRACTION * len(names))
    held_out_names = {names[(2 * i + 1) * len(names) // (2 * count)] for i in range(count)}
    is_held_out = [group in held_out_names for group in groups]
    held_out = list(itertools.compress(utterances, is_held_out))
    training = list(itertools.compress(utterances, (not flag for flag in is_held_out)))
    return training, held_out[:: math.ceil(len(held_out) / MAX_HELD_OUT_UTTERANCES)]


def _split_long_utterance(utterance: TrainingUtterance) -> Iterator[TrainingUtterance]:
    part_count = math.ceil(len(utterance.samples) / (MAX_UTTERANCE_SECONDS * SAMPLE_RATE))
    part_length = math.ceil(len(utterance.samples) / part_count / EMA_HOP) * EMA_HOP
    for start in range(0, len(utterance.samples), part_length):
        samples = utterance.samples[start : start + part_length]
        ema = utterance.ema[start // EMA_HOP :][: len(samples) // EMA_HOP + 2]
        yield TrainingUtterance(utterance.speaker, samples, ema)
