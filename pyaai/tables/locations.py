"""Locations in a script file: `file`, `file:offset` or `command |`, with an optional range."""

import logging
import os
import re
import shlex
from contextlib import ExitStack, suppress
from io import BufferedReader
from typing import Any, NamedTuple

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.tables.archive import read_archive
from pyaai.tables.kinds import ObjectKind
from pyaai.tables.streams import open_input
from pyaai.utils.arrays import Matrix

LOCATION = re.compile(r"(?P<name>.*?)(?::(?P<offset>[0-9]{1,18}))?(?:\[(?P<range>[^\[\]/]*)\])?")
BOUNDS = re.compile(r"([0-9]{1,18}):([0-9]{1,18})")
MAX_OPEN_ARCHIVES = 32
# Ranges computed from segment times can overshoot, so Kaldi tolerates this many rows.
MAX_EXCESS_ROWS = 3
# Files that were copied or checked out together have modification times this close.
MAX_COPY_DELAY_NS = 10**9

logger = logging.getLogger(__name__)


class ScriptEntry(NamedTuple):
    """The `key` of a location in a script file, and that file's modification time."""

    key: str
    mtime_ns: int


def list_referenced_files(location: str) -> list[str]:
    """Return the file that `location` points into, or the files that its command names."""
    if not location.endswith("|"):
        return [match["name"]] if (match := LOCATION.fullmatch(location)) else []
    with suppress(ValueError):
        return [word for word in shlex.split(location) if os.path.isfile(word)]
    return []


class Loader(ExitStack):
    """A context manager that loads objects of `kind` by location, and keeps archives open."""

    def __init__(self, kind: ObjectKind) -> None:
        super().__init__()
        self._kind = kind
        self._archives: dict[str, BufferedReader] = {}
        self._indexes: dict[str, tuple[dict[int | None, str], set[str]]] = {}

    def load(self, location: str, script_entry: ScriptEntry | None = None) -> Any:
        """Load the object at `location`. `script_entry` enables the check for stale offsets."""
        match = LOCATION.fullmatch(location)
        if not match or not match["name"]:
            raise InputError("no file or command follows the key")
        if match["offset"]:
            archive = self._open_archive(match["name"])
            with error_context(location):
                value = self._read_at(archive, int(match["offset"]), script_entry)
        elif self._kind.read_file:
            return self._kind.read_file(location)
        else:
            with open_input(match["name"]) as stream, error_context(location):
                value = self._kind.read(stream)
        return value if match["range"] is None else _select_range(value, match["range"], location)

    def _open_archive(self, name: str) -> BufferedReader:
        if name not in self._archives:
            if len(self._archives) == MAX_OPEN_ARCHIVES:
                self.close()
                self._archives.clear()
            self._archives[name] = self.enter_context(open_input(name))
        return self._archives[name]

    def _read_at(
        self, archive: BufferedReader, offset: int, script_entry: ScriptEntry | None
    ) -> Any:
        key = script_entry.key.encode() if script_entry else b""
        start = max(offset - 1 - len(key), 0)
        try:
            archive.seek(start)
        except OSError:
            raise InputError(f"the archive cannot seek to offset {offset}") from None
        prefix = archive.read(offset - start)
        if offset and not (len(prefix) == offset - start and prefix[-1:].isspace()):
            raise InputError(
                f"no entry starts at offset {offset}: the archive is truncated or was rewritten"
            )
        if script_entry and prefix[:-1] != key:
            self._check_renamed_key(archive, offset, script_entry)
        return self._kind.read(archive)

    def _check_renamed_key(self, archive: BufferedReader, offset: int, entry: ScriptEntry) -> None:
        """Reject a key that differs from the archive's, if the archive was rewritten.

        A script file may rename keys, but is then newer than its archive, unless both were copied.
        """
        if (delay_ns := os.fstat(archive.fileno()).st_mtime_ns - entry.mtime_ns) <= 0:
            return
        if archive.name not in self._indexes:
            with open_input(archive.name) as stream:
                keys = {start: key for key, _, start in read_archive(stream, self._kind)}
            self._indexes[archive.name] = keys, set(keys.values())
        keys_by_offset, all_keys = self._indexes[archive.name]
        stored_key = keys_by_offset.get(offset, "")
        # Kaldi's scripts rename keys by adding a prefix or a suffix.
        has_affix = re.search(rf"(^|[-_]){re.escape(stored_key)}($|[-_])", entry.key)
        was_copied = has_affix or delay_ns < MAX_COPY_DELAY_NS
        if not stored_key or entry.key in all_keys or not was_copied:
            raise InputError(
                f"the archive has another key, {stored_key!r}, at this offset, and was rewritten "
                "after its script file; regenerate the script file, or `touch` it if its keys "
                "were renamed on purpose"
            )
        if not has_affix:
            logger.warning("%s: %s is stored under the key %s", archive.name, entry.key, stored_key)


def _select_range(matrix: Any, text: str, location: str) -> Matrix:
    """Slice `matrix` by `text`: inclusive `first:last` rows, then optionally columns."""
    parts = text.split(",")
    if not isinstance(matrix, np.ndarray) or len(parts) > matrix.ndim:
        raise InputError(f"{location}: the range has more dimensions than the object")
    slices = []
    for part, size, max_excess in zip(parts, matrix.shape, (MAX_EXCESS_ROWS, 0), strict=False):
        if part == ":":
            slices.append(slice(None))
            continue
        if not (bounds := BOUNDS.fullmatch(part)):
            raise InputError(f"{location}: expected a range such as [0:9] or [0:9,0:12]")
        first, last = int(bounds[1]), int(bounds[2])
        if first > last or first >= size or last >= size + max_excess:
            raise InputError(f"{location}: the range does not fit a shape of {matrix.shape}")
        if last >= size:
            logger.warning("%s: the range was clipped to the matrix's %d rows", location, size)
        slices.append(slice(first, last + 1))
    return matrix[tuple(slices)].copy()
