"""Import of existing data directories as all, train, dev and test."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pyaai.data.combination import combine_data_dirs
from pyaai.data.split_writer import partition_data_dir
from pyaai.data.splits import SPLIT_NAMES, SplitOptions, split_prompts
from pyaai.data.subsets import Selection, select_subset
from pyaai.errors import InputError
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.text.repetitions import normalize_prompt

log = logging.getLogger(__name__)

# A recipe computes these with its own front end.
FEATURE_FILES = ("feats.scp", "targets.scp", "cmvn.scp", "frontend.conf")


def import_data_dirs(
    roots: Sequence[Path],
    data_root: Path,
    split_options: SplitOptions,
    selection: Selection,
    fix: bool,
) -> DataDir:
    """Combine `roots` into all, train, dev and test under `data_root`, and return `all`.

    A root with the subdirectories train, dev and test keeps that split. A root that is itself a
    data directory is split by prompt according to `split_options`. `selection` is applied to the
    combination, and `fix` removes the utterances that fail validation.
    """
    directories: list[DataDir] = []
    splits: dict[str, str] = {}
    unsplit: list[DataDir] = []
    for root in roots:
        if (root / "utt2spk").exists():
            unsplit.append(DataDir(root))
        elif (root / "train").is_dir():
            for split in SPLIT_NAMES:
                directories.append(DataDir(root / split))
                splits |= dict.fromkeys(directories[-1].utt2spk, split)
        else:
            raise InputError(
                f"{root} is not a data directory, and has no subdirectories train, dev and test"
            )
    directories += unsplit
    outputs = {(data_root / name).resolve() for name in ("all", *SPLIT_NAMES)}
    if overwritten := [data.path for data in directories if data.path.resolve() in outputs]:
        raise InputError(f"{overwritten[0]} is both an input and an output; choose another output")
    splits |= _split_by_prompt(unsplit, split_options)
    output = data_root / "all"
    combine_data_dirs(directories, output, FEATURE_FILES).write(output)
    select_subset(DataDir(output), selection, output).write(output)
    return partition_data_dir(data_root, splits, fix)


def _split_by_prompt(directories: Sequence[DataDir], options: SplitOptions) -> dict[str, str]:
    """Return each utterance's split. Its prompt is its utt2prompt entry, its text, or its key."""
    prompts: dict[str, str] = {}
    prompts_by_speaker: dict[str, set[str]] = {}
    for data in directories:
        path = data.path / "utt2prompt"
        utt2prompt = read_keyed(path) if path.exists() else {}
        if not (utt2prompt or data.text):
            log.warning(
                "%s has neither utt2prompt nor text, so repetitions of a prompt may be in "
                "different splits, which would inflate the test scores",
                data.path,
            )
        for key, speaker in data.utt2spk.items():
            prompts[key] = utt2prompt.get(key) or normalize_prompt(data.text.get(key, "")) or key
            prompts_by_speaker.setdefault(speaker, set()).add(prompts[key])
    splits = split_prompts(prompts_by_speaker, options.dev_share, options.test_share)
    return {key: splits[prompt] for key, prompt in prompts.items()}
