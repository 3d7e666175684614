"""Import of a public corpus, in its distributed layout, as all, train, dev and test."""

import importlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pyaai.articulation.cleaning import CleaningOptions
from pyaai.corpora.options import MANDARIN_CORPORA, SHARED_SPLIT_CORPORA, UNFILTERED
from pyaai.corpora.source import CorpusSource
from pyaai.data.split_writer import write_splits
from pyaai.errors import InputError, format_name_list
from pyaai.tables.datadir import DataDir, Utterance
from pyaai.text.lexicon import CMUDICT


def import_corpus(
    name: str,
    root: Path,
    data_root: Path,
    transcripts: Path | None = None,
    lexicon: Path | None = None,
    speakers: tuple[str, ...] = (),
    fix: bool = False,
    channels: tuple[str, ...] = (),
    cleaning: CleaningOptions = UNFILTERED,
    split: str = "default",
) -> DataDir:
    """Import the corpus `name` from `root` into `data_root`, and return the directory `all`.

    English text is imported only if `transcripts` or `lexicon` is given; `lexicon` then defaults
    to CMUdict. Empty `speakers` or `channels` select the importer's defaults. `fix` removes
    utterances that fail validation. `split` is one of `SPLIT_SCHEMES`.
    """
    if not root.is_dir():
        raise InputError(f"{root}: there is no such directory")
    if split == "shared" and name not in SHARED_SPLIT_CORPORA:
        raise InputError(
            f"--split=shared applies only to {' and '.join(SHARED_SPLIT_CORPORA)}, not to {name}"
        )
    if transcripts and not lexicon and name not in MANDARIN_CORPORA:
        lexicon = Path(CMUDICT)
    read_text = bool(lexicon) or name in MANDARIN_CORPORA
    source = CorpusSource(
        root, transcripts, speakers, read_text, channels, cleaning, shared_split=split == "shared"
    )
    importer = importlib.import_module(f"pyaai.corpora.{name.replace('-', '_')}")

    def iter_utterances() -> Iterator[tuple[str, Utterance]]:
        imported_speakers = set()
        for split_name, utterance in importer.read_corpus(source):
            imported_speakers.add(utterance.speaker.lower())
            yield split_name, utterance if read_text else replace(utterance, text=None)
        if missing := [speaker for speaker in speakers if speaker.lower() not in imported_speakers]:
            raise InputError(f"{root} has no speaker {format_name_list(missing)}")

    palates = importer.read_palates(source) if hasattr(importer, "read_palates") else {}
    return write_splits(data_root, iter_utterances(), palates, lexicon, fix)
