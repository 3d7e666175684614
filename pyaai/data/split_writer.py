"""Writing a corpus as the data directories all, train, dev and test."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pyaai.data.phone_labels import LabeledUtterance
from pyaai.data.repair import repair_data_dir
from pyaai.data.splits import SPLIT_NAMES
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.palate import write_palate
from pyaai.tables.contents import DataDirContents
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.text.lexicon import CMUDICT, Lexicon, format_lexicon, read_lexicon
from pyaai.utils.arrays import Matrix
from pyaai.utils.progress import show_progress

log = logging.getLogger(__name__)

# If more utterances than this have no usable text, the lexicon or the transcripts are wrong.
MAX_UNTRANSCRIBED_FRACTION = 0.5


def write_splits(
    data_root: Path,
    utterances: Iterable[tuple[str, Utterance]],
    palates: Mapping[str, Matrix],
    lexicon_path: Path | None,
    fix: bool,
    simulated: bool = False,
) -> DataDir:
    """Write (split name, utterance) pairs under `data_root`, and return the directory `all`.

    `palates` maps speakers to (points, 2) traces in mm. Without `lexicon_path`, text must be
    Mandarin. An utterance with an unknown word is written without text, and logged. `fix`
    removes the utterances that fail validation. `simulated` marks the data as simulated.
    """
    splits: dict[str, str] = {}
    phones: dict[str, list[str]] = {}
    lexicon = read_lexicon(lexicon_path) if lexicon_path else Lexicon()

    def iter_checked_utterances() -> Iterator[Utterance]:
        texts = {}
        for split, utterance in show_progress(utterances, desc="importing"):
            splits[utterance.key], texts[utterance.key] = split, utterance.text or ""
            if isinstance(utterance, LabeledUtterance) and (lines := utterance.format_ctm_lines()):
                phones[utterance.key] = lines
            has_unknown_word = lexicon.find_unknown_words(texts[utterance.key])
            yield replace(utterance, text=None) if has_unknown_word else utterance
        # Errors raised inside this generator leave an earlier import unchanged.
        _check_splits(splits.values())
        if lexicon_path or any(texts.values()):
            _check_texts(texts, splits, lexicon)

    data = write_data_dir(data_root / "all", iter_checked_utterances(), simulated)
    # An earlier import's lexicon, labels and palates are moved to the backup.
    kept_names = ("channels", "simulated") if simulated else ("channels",)
    metadata = {name: (data.path / name).read_bytes() for name in kept_names}
    if lexicon_path:
        is_built_in = str(lexicon_path) == CMUDICT
        metadata["lexicon.txt"] = (
            format_lexicon(lexicon).encode() if is_built_in else lexicon_path.read_bytes()
        )
    labels = {"phones.ctm": phones} if phones else {}
    replace(DataDirContents.read(data), labels=labels, descriptive=metadata).write(data.path)
    for speaker in palates.keys() & set(data.speakers):
        write_palate(data.path / "palate" / f"{speaker}.csv", palates[speaker])
    return partition_data_dir(data_root, splits, fix)


def partition_data_dir(data_root: Path, splits: Mapping[str, str], fix: bool) -> DataDir:
    """Write train, dev and test from `data_root`/all, which is returned.

    `splits` maps each utterance to its split name. `fix` first removes invalid utterances.
    """
    if fix:
        for removal in repair_data_dir(data_root / "all").removals:
            log.warning("removed %s", removal)
    data = DataDir(data_root / "all")
    _check_splits([splits[key] for key in data.utt2spk])
    contents = DataDirContents.read(data)
    for split in SPLIT_NAMES:
        keys = [key for key in data.utt2spk if splits[key] == split]
        contents.select_utterances(keys).write(data_root / split)
        if missing := set(data.speakers) - {data.utt2spk[key] for key in keys}:
            log.warning(
                "the %s set has no utterance of %s, so a recipe cannot train a model for them",
                split,
                format_name_list(missing),
            )
    return data


def _check_splits(split_names: Collection[str]) -> None:
    if empty := [name for name in SPLIT_NAMES if name not in split_names]:
        raise InputError(f"there is no utterance of the {' or '.join(empty)} set")


def _check_texts(texts: Mapping[str, str], splits: Mapping[str, str], lexicon: Lexicon) -> None:
    """Log the utterances that phone HMMs cannot train on; raise InputError if most are such."""
    training_keys = [key for key in texts if splits[key] != "test"]
    untranscribed = [key for key in training_keys if not texts[key]]
    if len(untranscribed) > MAX_UNTRANSCRIBED_FRACTION * len(training_keys):
        raise InputError(
            f"there is no text for {format_name_list(untranscribed)}; give it with --transcripts, "
            "exclude those speakers, or omit --transcripts and --lexicon"
        )
    keys_by_word: dict[str, list[str]] = {}
    for key, text in texts.items():
        for word in lexicon.find_unknown_words(text):
            keys_by_word.setdefault(word, []).append(key)
    if len(set().union(*keys_by_word.values())) > MAX_UNTRANSCRIBED_FRACTION * len(texts):
        with error_context("most transcripts have unknown words"):
            lexicon.get_pronunciations(" ".join(keys_by_word))
    if untranscribed:
        log.warning(
            "excluding %s from phone training, since they have no text",
            format_name_list(untranscribed),
        )
    for word, keys in keys_by_word.items():
        log.warning(
            "excluding %s from phone training, since there is no pronunciation for %r",
            ", ".join(keys),
            word,
        )
