"""Importer of mngu0, day 1: one speaker of British English, with a standard split."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from pyaai.corpora.pairing import find_paired_keys
from pyaai.corpora.source import CorpusSource
from pyaai.data.phone_labels import LabeledUtterance, read_phones
from pyaai.errors import InputError, format_name_list
from pyaai.tables.datadir import Utterance
from pyaai.utils.files import read_lines

log = logging.getLogger(__name__)

SPLIT_FILE_STEMS = {"train": "trainfiles", "dev": "validationfiles", "test": "testfiles"}
PROMPT_PATTERN = re.compile(r'\biform\s+(?:"((?:[^"\\]|\\.)*)"|(\S+))')


def read_corpus(source: CorpusSource) -> Iterator[tuple[str, Utterance]]:
    """Yield (split name, utterance) pairs of the standard file sets."""

    def find_package_files(package: str, suffix: str, required: bool = True) -> dict[str, Path]:
        example = f"mngu0_s1_{package}_1.1.0/mngu0_s1_0001.{suffix}" if required else None
        pattern = rf"mngu0_(s1)_{package}[^/]*/(?:mngu0_s1_)?([^/]+)\.{suffix}"
        return source.find_files(pattern, example)

    # The normalized package has its edge silences removed, so it does not match the audio.
    ema_paths = find_package_files("ema_basic", "ema")
    audio_paths = find_package_files("wav_16kHz", "wav")
    prompt_paths = find_package_files("lab", "utt", required=False) if source.read_text else {}
    label_paths = find_package_files("lab", "lab", required=False)
    splits = _read_splits(source)
    keys = set(find_paired_keys(ema_paths, audio_paths))
    if missing := splits.keys() - keys:
        log.warning("the standard split is incomplete without %s", format_name_list(missing))
    if unlisted := keys - splits.keys():
        log.warning("excluding utterances that are in no file set: %s", format_name_list(unlisted))
    for key in sorted(keys - unlisted):
        stem = key.removeprefix("s1-")
        text = source.get_text(int(stem) if stem.isdecimal() else None, key, ema_paths[key].stem)
        utterance = LabeledUtterance(
            key,
            "s1",
            audio_paths[key],
            source.read_ema(ema_paths[key]).track,
            text=text or (_read_prompt(prompt_paths[key]) if key in prompt_paths else None),
            prompt=stem,
            phones=read_phones(label_paths.get(key)),
        )
        yield splits[key], utterance


def _read_splits(source: CorpusSource) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split, file_stem in SPLIT_FILE_STEMS.items():
        example = f"mngu0_s1_ema_filesets_1.0.0/{file_stem}.txt"
        (path,) = source.find_files(
            rf"mngu0_(s1)_ema_filesets[^/]*/{file_stem}\.txt", example
        ).values()
        for line_number, stem in read_lines(path):
            key = "s1-" + stem.lower().removeprefix("mngu0_s1_")
            if splits.setdefault(key, split) != split:
                raise InputError(f"{path}:{line_number}: {stem} is in the {splits[key]} set too")
    return splits


def _read_prompt(path: Path) -> str:
    """Return the input text of the Festival utterance file `path`."""
    if not (match := PROMPT_PATTERN.search(path.read_text("latin-1"))):
        raise InputError(f"{path}: the file has no iform feature, which holds the text")
    return re.sub(r"\\(.)", r"\1", match[1] or match[2] or "").strip('"')
