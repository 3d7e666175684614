"""The files of a data directory: listing them, and replacing them with a backup."""

import os
import shutil
import time
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pyaai.utils.files import atomic_output

UTTERANCE, RECORDING, SPEAKER = "utterance", "recording", "speaker"
# The kind of key in a file, given by the first pattern that matches its name.
KEYED_FILES = {
    "wav.scp": RECORDING,
    "reco2*": RECORDING,
    "cmvn.scp": SPEAKER,
    "spk2*": SPEAKER,
    "text": UTTERANCE,
    "segments": UTTERANCE,
    "utt2*": UTTERANCE,
    "*.scp": UTTERANCE,
}
# In these files a key may have an empty value.
OPTIONAL_VALUES = ("text", "utt2prompt")
EDITOR_BACKUP_SUFFIXES = ("~", ".bak", ".orig", ".old", ".tmp")
METADATA_FILES = ("channels", "simulated", "lexicon.txt", "frame_shift", "*.conf", "palate/*")


def get_key_kind(name: str) -> str:
    """Return UTTERANCE, RECORDING or SPEAKER for the file `name`, or "" if it is not keyed."""
    if name.startswith(".") or name.endswith(EDITOR_BACKUP_SUFFIXES):
        return ""
    return next((kind for glob, kind in KEYED_FILES.items() if fnmatchcase(name, glob)), "")


def list_keyed_files(directory: Path) -> list[str]:
    """Return the names of the keyed files in `directory`."""
    return sorted(p.name for p in directory.glob("*") if get_key_kind(p.name) and not p.is_dir())


def list_label_files(directory: Path) -> list[str]:
    """Return the names of the CTM files in `directory`."""
    return sorted(path.name for path in directory.glob("[!.]*.ctm"))


def list_metadata_files(directory: Path) -> list[str]:
    """Return the relative paths of the files in `directory` that apply to all utterances."""
    paths = (path for glob in METADATA_FILES for path in directory.glob(glob))
    return sorted(str(p.relative_to(directory)) for p in paths if p.is_file() and p.name[0] != ".")


def find_used_keys(
    utt2spk: Mapping[str, str], segments: Mapping[str, str] | None
) -> dict[str, set[str]]:
    """Return the keys that `utt2spk` and `segments` refer to, by kind of key."""
    recordings = set(utt2spk)
    if segments is not None:
        recordings = {segments[key].split()[0] for key in utt2spk if segments.get(key)}
    return {UTTERANCE: set(utt2spk), RECORDING: recordings, SPEAKER: set(utt2spk.values())}


def invert_utt2spk(utt2spk: Mapping[str, str]) -> dict[str, str]:
    """Return spk2utt, the space-separated utterances of each speaker in `utt2spk`."""
    utterances: dict[str, list[str]] = {}
    for key in sorted(utt2spk):
        utterances.setdefault(utt2spk[key], []).append(key)
    return {speaker: " ".join(keys) for speaker, keys in utterances.items()}


def replace_files(directory: Path, files: Mapping[str, bytes], old: Iterable[str]) -> Path | None:
    """Write `files`, by name, to `directory`, and delete the `old` files not among them.

    Files that change or are deleted are first copied to a backup directory, which is returned.
    """
    changed = {
        name: data for name, data in files.items() if not _has_content(directory / name, data)
    }
    stale = [name for name in old if name not in files]
    backup = _create_backup(directory, [n for n in (*changed, *stale) if (directory / n).exists()])
    for name in stale:
        (directory / name).unlink(missing_ok=True)
    for name, data in changed.items():
        if (directory / name).is_symlink():
            # The link may point into another data directory, which must not change.
            (directory / name).unlink()
        with atomic_output(directory / name) as file:
            file.write(data)
    return backup


def _has_content(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _create_backup(directory: Path, names: Collection[str]) -> Path | None:
    if not names:
        return None
    backup = directory / ".backup" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    for name in names:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(directory / name, backup / name)
    return backup
