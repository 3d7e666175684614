"""Importer of USC-TIMIT's EMA data: 4 speakers of MOCHA's 460 sentences, five to a file."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pyaai.corpora.source import (
    DEFAULT_SENSORS,
    CorpusSource,
    cut_recording,
    get_shared_split,
    trim_audio_tail,
)
from pyaai.data.phone_labels import LabeledUtterance
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.audio import Audio
from pyaai.formats.ema import read_ema_file
from pyaai.formats.tiers import Interval
from pyaai.formats.track import Track
from pyaai.tables.datadir import Utterance
from pyaai.text.phone_classes import is_silence
from pyaai.utils.files import read_lines

log = logging.getLogger(__name__)

# M3's transcripts are named usctimit_mri_* and belong to other recordings, so they do not match.
STEM_PATTERN = r"usctimit_ema_([fm]\d)_(\d{3})_(\d{3})"
# Added to the EMA times, which lead the audio.
EMA_DELAY_SECONDS = 0.022
# A file's rate is its frame count over its duration: 100.08 Hz unless frames were dropped.
MIN_EMA_RATE_HZ = 99
# F5's earlier sentences are in another coordinate frame.
F5_FIRST_SENTENCE = 66
# Shorter gaps between phone labels are rounding errors.
MIN_PAUSE_SECONDS = 0.001


@dataclass(frozen=True)
class TranscriptRow:
    """A phone in a `.trans` file. `start` and `end` are in s."""

    start: float
    end: float
    phone: str
    word: str
    sentence: str
    sentence_number: int


def read_corpus(source: CorpusSource) -> Iterator[tuple[str, Utterance]]:
    """Yield (split name, utterance) pairs: one per sentence, or per file without a transcript."""
    source.warn_of_unmatched_files(".mat", rf"{STEM_PATTERN}\.mat")
    ema_paths = source.find_files(rf"{STEM_PATTERN}\.mat", "F1/mat/usctimit_ema_f1_001_005.mat")
    transcript_paths = source.find_files(rf"{STEM_PATTERN}\.trans")
    if unsegmented := ema_paths.keys() - transcript_paths.keys():
        log.warning(
            "files without a transcript are not cut into sentences: %s",
            format_name_list(unsegmented),
        )
    for key, path in ema_paths.items():
        speaker, first, last = key.upper().split("-")
        if speaker == "F5" and int(first) < F5_FIRST_SENTENCE:
            log.warning(
                "excluding %s, since F5's sentences before %d are in another coordinate frame",
                path.name,
                F5_FIRST_SENTENCE,
            )
            continue
        if (recording := _read_recording(source, path)) is None:
            continue
        audio, track = recording
        sentence_numbers = range(int(first), int(last) + 1)
        split, file_key = get_shared_split(int(first)), f"{speaker}-{first}_{last}"
        if key in unsegmented:
            texts = [source.get_text(number) or "" for number in sentence_numbers]
            text = source.get_text(None, file_key, path.stem) or " ".join(texts) * all(texts)
            yield split, Utterance(file_key, speaker, audio, track, text, f"{first}_{last}")
            continue
        sentences = _segment_sentences(transcript_paths[key], sentence_numbers, audio.duration)
        for rows, start, end in sentences:
            prompt = f"{rows[0].sentence_number:03}"
            utterance = LabeledUtterance(
                f"{file_key}-{prompt}",
                speaker,
                *cut_recording(audio, track, start, end),
                text=source.get_text(None, f"{file_key}-{prompt}") or _get_sentence_text(rows),
                prompt=prompt,
                phones=_build_phone_intervals(rows, start, end),
            )
            yield split, utterance


def _read_recording(source: CorpusSource, path: Path) -> tuple[Audio, Track] | None:
    """Return the synchronized audio and track of `path`, or None if frames were dropped."""
    ema_file = read_ema_file(path)
    if ema_file.audio is None:
        raise InputError(f"{path}: the file contains no audio")
    times = ema_file.track.times
    if len(times) > 1 and (rate := 1 / (times[1] - times[0])) < MIN_EMA_RATE_HZ:
        log.warning(
            "excluding %s, since its rate of %.1f Hz shows dropped frames, which desynchronize "
            "the EMA and the audio",
            path.name,
            rate,
        )
        return None
    with error_context(path):
        delayed = replace(ema_file.track, times=times + EMA_DELAY_SECONDS)
        track = source.prepare_track(delayed, DEFAULT_SENSORS)
    return trim_audio_tail(ema_file.audio, track), track


def _segment_sentences(
    path: Path, sentence_numbers: range, duration: float
) -> Iterator[tuple[list[TranscriptRow], float, float]]:
    """Yield each sentence's rows, start and end in s. Boundaries are the midpoints of pauses."""
    rows_by_sentence: dict[int, list[TranscriptRow]] = {}
    for row in _read_transcript(path):
        # Rows of a neighbouring file's sentence are aligner artefacts in silence.
        if row.sentence_number in sentence_numbers:
            rows_by_sentence.setdefault(row.sentence_number, []).append(row)
    if not (sentences := list(rows_by_sentence.values())):
        raise InputError(
            f"{path}: the transcript has no phone of sentences {sentence_numbers.start} to "
            f"{sentence_numbers.stop - 1}"
        )
    pauses = ((left[-1].end, right[0].start) for left, right in itertools.pairwise(sentences))
    boundaries = [0.0, *((start + end) / 2 for start, end in pauses), duration]
    for rows, (start, end) in zip(sentences, itertools.pairwise(boundaries), strict=True):
        if not start < end <= duration:
            raise InputError(
                f"{path}: sentence {rows[0].sentence_number} lies outside the recording's "
                f"{duration:.2f} s"
            )
        yield rows, start, end


def _get_sentence_text(rows: Sequence[TranscriptRow]) -> str:
    """Return the sentence column if all of its words have rows, and otherwise those words."""
    words = [word for word, _ in itertools.groupby(row.word for row in rows)]
    # The rows do not distinguish a repeated word from a single one.
    expected_count = len(list(itertools.groupby(rows[0].sentence.lower().split())))
    return rows[0].sentence if len(words) >= expected_count else " ".join(words)


def _build_phone_intervals(
    rows: Sequence[TranscriptRow], start: float, end: float
) -> list[Interval]:
    """Return labels from `start` to `end`, with times relative to `start` and `sil` in pauses."""
    intervals, previous_end = [], start
    for row in rows:
        if row.start - previous_end > MIN_PAUSE_SECONDS:
            intervals.append(Interval(previous_end - start, row.start - start, "sil"))
        intervals.append(Interval(row.start - start, row.end - start, row.phone))
        previous_end = row.end
    if end - previous_end > MIN_PAUSE_SECONDS:
        intervals.append(Interval(previous_end - start, end - start, "sil"))
    return intervals


def _read_transcript(path: Path) -> Iterator[TranscriptRow]:
    for line_number, line in read_lines(path):
        try:
            start, end, phone, word, remainder = line.split(",", 4)
            sentence, _, number = remainder.rpartition(",")
            if not is_silence(phone) and float(end) > float(start):
                yield TranscriptRow(float(start), float(end), phone, word, sentence, int(number))
        except ValueError:
            raise InputError(
                f"{path}:{line_number}: expected start,end,phone,word,sentence,number"
            ) from None
