"""Importer of the Wisconsin X-ray microbeam corpus: pellet tracks of numbered tasks.

A task holds several sentences or words, and many of them recur in other tasks. The split is
therefore by text, and a recording whose phrases belong to different splits is cut between them.
"""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyaai.corpora.pairing import find_paired_keys
from pyaai.corpora.source import DEFAULT_SENSORS, CorpusSource, cut_recording, get_split_by_number
from pyaai.data.phone_labels import LabeledUtterance, read_phones
from pyaai.errors import InputError, format_name_list
from pyaai.formats.audio import read_audio
from pyaai.formats.labels import Interval, read_labels
from pyaai.formats.palate import read_palate
from pyaai.tables.datadir import Utterance
from pyaai.text.phone_classes import is_silence
from pyaai.text.repetitions import assign_splits_by_text
from pyaai.utils.arrays import Matrix

log = logging.getLogger(__name__)

STEM_PATTERN = r"(JW\d+)/(t[a-z]\d{3}(?:_\d+)?)"
PELLETS = (*DEFAULT_SENSORS, "T3")
MM_PER_MICROMETRE = 0.001
# A pause of at least this length separates two phrases.
MIN_PAUSE_SECONDS = 0.2


@dataclass(frozen=True)
class Phrase:
    """Words between two pauses. `start` and `end` are in s, and 0 if there is no word tier."""

    text: str
    start: float = 0.0
    end: float = 0.0


def read_corpus(source: CorpusSource) -> Iterator[tuple[str, Utterance]]:
    """Yield (split name, utterance) pairs, such that no text occurs in two splits."""
    source.warn_of_unmatched_files(".txy", rf"{STEM_PATTERN}\.txy")
    ema_paths = source.find_files(rf"{STEM_PATTERN}\.txy", "JW11/tp001.txy")
    audio_paths = source.find_files(rf"{STEM_PATTERN}\.wav", "JW11/tp001.wav")
    label_paths = source.find_files(rf"{STEM_PATTERN}\.TextGrid")
    keys = sorted(find_paired_keys(ema_paths, audio_paths), key=_get_task_number)
    phrases = _collect_phrases(source, keys, label_paths)
    splits = assign_splits_by_text(
        (phrase.text, get_split_by_number(_get_task_number(key)))
        for key in keys
        for phrase in phrases[key]
    )
    for key in keys:
        speaker, stem = key.split("-")
        utterance = LabeledUtterance(
            f"{speaker.upper()}-{stem}",
            speaker.upper(),
            audio_paths[key],
            source.read_ema(ema_paths[key], PELLETS).track,
            text=_join_phrases(phrases[key]),
            prompt=f"{_get_task_number(key):03}",
            phones=read_phones(label_paths.get(key)),
        )
        runs = itertools.groupby(phrases[key], lambda phrase: splits[phrase.text])
        groups = [(split, list(run)) for split, run in runs]
        groups = groups or [(get_split_by_number(_get_task_number(key)), [])]
        parts = [utterance]
        if len(groups) > 1:
            parts = _cut_utterance(utterance, audio_paths[key], [run for _, run in groups])
        for (split, _), part in zip(groups, parts, strict=True):
            if split is None:
                log.warning("excluding %s, since it repeats text of different splits", part.key)
            else:
                yield split, part


def read_palates(source: CorpusSource) -> dict[str, Matrix]:
    """Return each speaker's (points, 2) palate trace, in mm."""
    paths = source.find_files(r"(JW\d+)/PAL\.DAT")
    return {key.upper(): read_palate(path, MM_PER_MICROMETRE) for key, path in paths.items()}


def _get_task_number(key: str) -> int:
    return int(key.split("-")[1][2:5])


def _join_phrases(phrases: Sequence[Phrase]) -> str:
    return " ".join(phrase.text for phrase in phrases)


def _collect_phrases(
    source: CorpusSource, keys: Sequence[str], label_paths: Mapping[str, Path]
) -> dict[str, list[Phrase]]:
    """Use a recording's word tier, or else its transcript, or else another recording's words."""
    phrases = {key: _read_phrases(label_paths[key]) for key in keys if key in label_paths}
    task_texts = {_get_task_number(key): _join_phrases(run) for key, run in phrases.items() if run}
    unknown_keys = []
    for key in keys:
        if not phrases.get(key):
            task = _get_task_number(key)
            text = source.get_text(task, key) or task_texts.get(task)
            phrases[key] = [Phrase(text)] if text else []
            if not text:
                unknown_keys.append(key)
    if unknown_keys:
        log.warning(
            "the text of %s is unknown, so these are split by task number and may repeat test "
            "sentences in training; add the TextGrids with word tiers, or give --transcripts",
            format_name_list(unknown_keys),
        )
    return phrases


def _read_phrases(path: Path) -> list[Phrase]:
    try:
        tiers = [tier for tier in read_labels(path) if tier.name.lower() in ("word", "words")]
    except InputError:
        # read_phones logs this error.
        return []
    phrases: list[Phrase] = []
    for word in tiers[0].intervals if tiers else ():
        if is_silence(word.label):
            continue
        if phrases and word.start - phrases[-1].end < MIN_PAUSE_SECONDS:
            phrases[-1] = Phrase(f"{phrases[-1].text} {word.label}", phrases[-1].start, word.end)
        else:
            phrases.append(Phrase(word.label, word.start, word.end))
    return phrases


def _cut_utterance(
    utterance: LabeledUtterance, audio_path: Path, runs: Sequence[Sequence[Phrase]]
) -> list[LabeledUtterance]:
    """Cut `utterance` at the midpoints of the pauses between `runs` of phrases."""
    audio = read_audio(audio_path)
    midpoints = ((left[-1].end + right[0].start) / 2 for left, right in itertools.pairwise(runs))
    spans = itertools.pairwise([0.0, *midpoints, audio.duration])
    parts = []
    for number, (run, (start, end)) in enumerate(zip(runs, spans, strict=True), 1):
        if start >= end:
            raise InputError(f"{audio_path}: the word tier is longer than {audio.duration:.2f} s")
        part = LabeledUtterance(
            f"{utterance.key}-{number}",
            utterance.speaker,
            *cut_recording(audio, utterance.track, start, end),
            text=_join_phrases(run),
            prompt=f"{utterance.prompt}-{number}",
            phones=[Interval(p.start - start, p.end - start, p.label) for p in utterance.phones],
        )
        parts.append(part)
    return parts
