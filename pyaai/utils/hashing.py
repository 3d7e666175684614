"""Digests and file signatures, used to detect that the inputs of earlier work have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pyaai.utils.files import list_files

# Larger files are identified by size and modification time, since a corpus can take hours to read.
MAX_BYTES_READ = 2**16
# The subdirectory that holds a recipe's state, and so identifies a work directory.
RECIPE_STATE = ".recipe"


def compute_digest(parts: Iterable[object]) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of `parts`: bytes, or objects by their repr."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else ascii(part).encode())
    return digest.hexdigest()[:16]


def get_file_signature(path: Path) -> object:
    """Return a value that changes with the content of `path`, or None if it is unreadable."""
    try:
        status = path.stat()
        if status.st_size <= MAX_BYTES_READ and path.is_file():
            return compute_digest([path.read_bytes()])
        return status.st_size, status.st_mtime_ns
    except OSError:
        return None


def iter_file_signatures(path: Path) -> Iterator[tuple[str, object]]:
    """Yield the relative name and signature of the file `path`, or of each file under it."""
    for file in list_tracked_files(path) if path.is_dir() else [path]:
        yield str(file.relative_to(path)), get_file_signature(file)


def list_tracked_files(root: Path) -> list[Path]:
    """List the files under `root`, if it exists, except bytecode and nested work directories."""
    return list_files(root, _is_untracked) if root.is_dir() else []


def _is_untracked(directory: Path) -> bool:
    # A corpus can contain a recipe's work directory, or an unreadable one such as lost+found.
    return (
        directory.name == "__pycache__"
        or not os.access(directory, os.R_OK | os.X_OK)
        or (directory / RECIPE_STATE).is_dir()
    )
