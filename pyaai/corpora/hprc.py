"""Importer of the Haskins Production Rate Comparison corpus: 8 speakers, 720 IEEE sentences."""

import logging
from collections.abc import Iterator

from pyaai.corpora.source import CorpusSource, get_split_by_number
from pyaai.data.phone_labels import LabeledUtterance, find_phone_tier
from pyaai.errors import InputError
from pyaai.formats.palate import read_palate
from pyaai.tables.datadir import Utterance
from pyaai.text.repetitions import normalize_prompt
from pyaai.utils.arrays import Matrix

log = logging.getLogger(__name__)

SENTENCES_PER_BLOCK = 60
STEM_PATTERN = r"([FM]\d\d)_B(\d\d)_S(\d\d)_R(\d\d)"
PALATE_PATTERN = r"([FM]\d\d)_palate\.mat"


def read_corpus(source: CorpusSource) -> Iterator[tuple[str, Utterance]]:
    """Yield (split name, utterance) pairs of the normal speaking rate.

    The split is by sentence number. The stored text verifies that a number identifies a sentence.
    """
    source.warn_of_unmatched_files(".mat", rf"{STEM_PATTERN}_[NF]\.mat|{PALATE_PATTERN}")
    paths = source.find_files(rf"{STEM_PATTERN}_N\.mat", "F01/data/F01_B01_S01_R01_N.mat")
    splits_by_text: dict[str, str] = {}
    for file_key, path in paths.items():
        speaker, block, sentence, repetition = file_key.upper().split("-")
        ema_file = source.read_ema(path)
        if ema_file.audio is None:
            raise InputError(f"{path}: the file contains no audio")
        number = (int(block) - 1) * SENTENCES_PER_BLOCK + int(sentence)
        prompt = f"B{block}_S{sentence}"
        key = f"{speaker}-{prompt}_R{repetition}"
        utterance = LabeledUtterance(
            key,
            speaker,
            ema_file.audio,
            ema_file.track,
            text=source.get_text(number, key, path.stem) or ema_file.text,
            prompt=prompt,
            phones=find_phone_tier(ema_file.tiers),
        )
        split = get_split_by_number(number)
        other_split = splits_by_text.setdefault(
            normalize_prompt(ema_file.text or "") or prompt, split
        )
        if other_split != split:
            log.warning(
                "%s (%s) has the same text as a sentence of the %s set", key, split, other_split
            )
        yield split, utterance


def read_palates(source: CorpusSource) -> dict[str, Matrix]:
    """Return each speaker's (points, 2) palate trace, in mm."""
    paths = source.find_files(PALATE_PATTERN)
    return {speaker.upper(): read_palate(path) for speaker, path in paths.items()}
