"""Importer of STEM-E2VA (github.com/zziqian/STEM-E2VA): emotional Mandarin, seven sensors."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyaai.corpora.pairing import find_paired_keys
from pyaai.corpora.source import CorpusSource
from pyaai.errors import InputError, error_context
from pyaai.formats import matlab
from pyaai.formats.track import Track
from pyaai.tables.datadir import Utterance
from pyaai.text.transcripts import read_transcripts
from pyaai.utils.files import read_file_bytes

log = logging.getLogger(__name__)

EMA_RATE_HZ = 250
SENSORS = (
    *("upper_lip", "lower_lip", "left_corner", "right_corner"),
    *("tongue_back", "tongue_mid", "tongue_tip"),
)
FIELDS = ("x", "y", "z", "phi", "theta", "rms")
COLUMNS = tuple(f"{sensor}_{field}" for sensor in SENSORS for field in FIELDS)
CHANNELS = (
    *("upper_lip_x", "upper_lip_z", "lower_lip_x", "lower_lip_z"),
    *("right_corner_x", "right_corner_y", "right_corner_z"),
    *("tongue_back_x", "tongue_back_z", "tongue_mid_x", "tongue_mid_z"),
    *("tongue_tip_x", "tongue_tip_z"),
)
# The speaker's name is followed by their sex, two letters for the emotion, and the sentence number.
NAME_PATTERN = re.compile(r"(?P<speaker>[A-Z]+)-?(?P<suffix>[FM][A-Z]{2}\d\d)", re.IGNORECASE)
LAST_TRAIN_SENTENCE, LAST_DEV_SENTENCE = 9, 11


def read_corpus(source: CorpusSource) -> Iterator[tuple[str, Utterance]]:
    """Yield (split name, utterance) pairs. The split is by sentence."""
    audio_paths = _find_files(source.root / "wavfiles", ".wav")
    ema_paths = _find_files(source.root / "matfiles", ".mat")
    speakers = {key: key.partition("-")[0] for key in find_paired_keys(ema_paths, audio_paths)}
    keys = [key for key, speaker in speakers.items() if source.includes_speaker(speaker)]
    texts = _read_texts(source.transcripts, keys) if source.transcripts else {}
    for key in keys:
        with error_context(ema_paths[key]):
            track = source.prepare_track(_read_track(ema_paths[key]), CHANNELS)
        text, prompt = texts.get(key), _get_sentence(key)
        yield _get_split(key), Utterance(key, speakers[key], audio_paths[key], track, text, prompt)


def _get_sentence(key: str) -> str:
    return key[-2:]


def _get_split(key: str) -> str:
    number = int(_get_sentence(key))
    if number <= LAST_TRAIN_SENTENCE:
        return "train"
    return "dev" if number <= LAST_DEV_SENTENCE else "test"


def _parse_key(name: str) -> str | None:
    match = NAME_PATTERN.fullmatch(name)
    return f"{match['speaker']}-{match['suffix']}".upper() if match else None


def _parse_sentence_or_key(name: str) -> str | None:
    return name.lstrip("0").zfill(2) if name.isascii() and name.isdecimal() else _parse_key(name)


def _find_files(directory: Path, suffix: str) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    # Hidden files are the resource forks that macOS writes to other file systems.
    for path in sorted(directory.glob("[!.]*")):
        if path.suffix.lower() == suffix:
            if not (key := _parse_key(path.stem)):
                raise InputError(f"{path} is not named like CXYFNE01{suffix}; move it elsewhere")
            if paths.setdefault(key, path) != path:
                raise InputError(f"{path} is the same utterance as {paths[key].name}")
    if not paths:
        raise InputError(
            f"{directory} has no {suffix} files; give STEM-E2VA's root directory, which contains "
            "wavfiles/ and matfiles/"
        )
    return paths


def _read_texts(path: Path, keys: list[str]) -> dict[str, str]:
    """Return each utterance's own transcript, or else that of its sentence."""
    lines = read_transcripts(path, _parse_sentence_or_key)
    texts = {key: text for key in keys if (text := lines.get(key) or lines.get(_get_sentence(key)))}
    missing = [key for key in keys if key not in texts]
    if required := [key for key in missing if _get_split(key) != "test"]:
        raise InputError(
            f"{path} has no text for sentence {_get_sentence(required[0])} ({required[0]}); "
            f"{len(required)} training and development utterances have none"
        )
    if missing:
        sentences = ", ".join(sorted(set(map(_get_sentence, missing))))
        log.warning("%s: %d test utterances have no text (%s)", path, len(missing), sentences)
    return texts


def _read_track(path: Path) -> Track:
    matrix = matlab.load_variable(read_file_bytes(path))
    if not matlab.is_matrix(matrix) or matrix.shape[1] != len(COLUMNS):
        raise InputError(f"expected one matrix of {len(COLUMNS)} columns")
    return Track(np.arange(len(matrix)) / EMA_RATE_HZ, matrix.astype(np.float64), COLUMNS)
