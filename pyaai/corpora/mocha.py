"""Importer of MOCHA-TIMIT: 460 sentences of British English for each speaker."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyaai.corpora.pairing import find_paired_keys
from pyaai.corpora.source import (
    DEFAULT_SENSORS,
    CorpusSource,
    get_shared_split,
    get_split_by_number,
    trim_audio_tail,
)
from pyaai.data.phone_labels import LabeledUtterance, read_phones
from pyaai.errors import InputError, format_name_list
from pyaai.formats.audio import Audio, read_audio
from pyaai.formats.track import Track
from pyaai.tables.datadir import Utterance

log = logging.getLogger(__name__)

STEM_PATTERN = r"([a-z]{4}\d)_(\d{3})"
SPEAKERS_WITHOUT_VELUM = {"maps0", "mjjn0"}
SENTENCE_LIST_NAME = "mocha-timit.txt"
# From README.msak0.v1.1 in the distribution.
CORRUPT_AUDIO_KEYS = {"msak0-268"}
CORRUPT_SENSORS = {"msak0-118": "tongue_tip"}


def read_corpus(source: CorpusSource) -> Iterator[tuple[str, Utterance]]:
    """Yield (split name, utterance) pairs. The velum is included if every speaker has it."""
    source.warn_of_unmatched_files(".ema", rf"{STEM_PATTERN}\.ema|[^/]*palate[^/]*")
    ema_paths = source.find_files(rf"{STEM_PATTERN}\.ema", "fsew0/fsew0_001.ema")
    audio_paths = source.find_files(rf"{STEM_PATTERN}\.wav", "fsew0/fsew0_001.wav")
    label_paths = source.find_files(rf"{STEM_PATTERN}\.lab")
    without_velum = SPEAKERS_WITHOUT_VELUM & {key.partition("-")[0] for key in ema_paths}
    if without_velum and not source.channels:
        log.warning(
            "excluding the velum, since %s had no such sensor", format_name_list(without_velum)
        )
    sensors = DEFAULT_SENSORS if without_velum else (*DEFAULT_SENSORS, "velum")
    if source.read_text and not source.transcripts:
        sentence_lists = (path for path in source.files if path.name.lower() == SENTENCE_LIST_NAME)
        source = replace(source, transcripts=next(sentence_lists, None))
    get_split = get_shared_split if source.shared_split else get_split_by_number
    for key in find_paired_keys(ema_paths, audio_paths):
        if key in CORRUPT_AUDIO_KEYS:
            log.warning("excluding %s, since its audio is corrupt", key)
            continue
        speaker, sentence = key.split("-")
        track = source.read_ema(ema_paths[key], sensors).track
        if sensor := CORRUPT_SENSORS.get(key):
            log.warning("masking %s in %s, since its signal is corrupt", sensor, key)
            is_corrupt = [channel.startswith(sensor) for channel in track.channels]
            track = replace(track, values=np.where(is_corrupt, np.nan, track.values))
        utterance = LabeledUtterance(
            key,
            speaker,
            _read_trimmed_audio(audio_paths[key], track),
            track,
            text=source.get_text(int(sentence), key),
            prompt=sentence,
            phones=read_phones(label_paths.get(key)),
        )
        yield get_split(int(sentence)), utterance


def _read_trimmed_audio(path: Path, track: Track) -> Audio | Path:
    """Remove the 0.2 to 0.8 s of silence by which MOCHA's audio outlasts its EMA."""
    try:
        audio = read_audio(path)
    except InputError:
        # Validation reports the unreadable file together with all other problems.
        return path
    trimmed = trim_audio_tail(audio, track)
    return path if trimmed is audio else trimmed
