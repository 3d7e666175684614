"""Reading tables: sequentially, joined by key, and as segments of recordings."""

import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio, Recording, read_audio
from pyaai.tables.archive import read_archive
from pyaai.tables.keyed import Segment, index_lines, read_segments
from pyaai.tables.kinds import MATRIX, RECORDING, ObjectKind
from pyaai.tables.locations import Loader, ScriptEntry
from pyaai.tables.specifiers import parse_rspecifier
from pyaai.tables.streams import is_stream, open_input
from pyaai.utils.files import split_lines

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    """An entry of a table. `origin` identifies it in messages.

    `value` is the object, or None until it is loaded from `location`.
    """

    key: str
    origin: str
    location: str | None
    value: Any = None


class Table(ExitStack):
    """A context manager for one pass over the table `rspecifier`, whose objects are of `kind`."""

    def __init__(self, rspecifier: str, kind: ObjectKind = MATRIX) -> None:
        super().__init__()
        specifier = parse_rspecifier(rspecifier)
        self.name = specifier.archive or specifier.script or ""
        self.display_name = "standard input" if self.name == "-" else self.name
        self._is_permissive = "p" in specifier.options
        self._kind = kind
        self._loader = self.enter_context(Loader(kind))
        self._script_mtime_ns: int | None = None
        entries = self._iter_archive() if specifier.archive else self._iter_script()
        self._entries = self.enter_context(closing(entries))
        self._skipped_entries: dict[str, Entry] = {}

    def __iter__(self) -> Iterator[Entry]:
        """Yield the entries in order, with their objects loaded."""
        is_empty = True
        for entry in self._entries:
            try:
                loaded = self.load(entry)
            except InputError as error:
                self.raise_or_warn(error)
                continue
            is_empty = False
            yield loaded
        if is_empty:
            self.raise_or_warn(InputError(f"{self.display_name}: the table is empty"))

    def find(self, key: str) -> Entry:
        """Return the entry of `key`, possibly not loaded. Each key can be requested only once."""
        if key in self._skipped_entries:
            return self._skipped_entries.pop(key)
        for entry in self._entries:
            if entry.key == key:
                return entry
            # An object that can be loaded again is not kept in memory.
            unloaded = entry._replace(value=None) if entry.location else entry
            self._skipped_entries[entry.key] = unloaded
        raise InputError(f"{self.display_name}: the table has no entry for {key}")

    def load(self, entry: Entry) -> Entry:
        """Return `entry` with its object loaded."""
        if entry.value is not None:
            return entry
        mtime_ns = self._script_mtime_ns
        script_entry = ScriptEntry(entry.key, mtime_ns) if mtime_ns else None
        with error_context(entry.origin):
            value = self._loader.load(entry.location or "", script_entry)
        return Entry(entry.key, entry.origin, entry.location, value)

    def finish(self) -> None:
        """Read the remaining entries, to detect a truncated archive or a failed command."""
        for _ in self._entries:
            pass

    def raise_or_warn(self, error: InputError) -> None:
        """Raise `error`, or log it as a warning if the rspecifier has the option `p`."""
        if not self._is_permissive:
            raise error
        logger.warning("skipped: %s", error)

    def _iter_archive(self) -> Generator[Entry, None, None]:
        try:
            with open_input(self.name) as stream, error_context(self.display_name):
                for key, value, offset in read_archive(stream, self._kind):
                    is_reloadable = offset is not None and not is_stream(self.name)
                    location = f"{self.name}:{offset}" if is_reloadable else None
                    yield Entry(key, f"{self.display_name}: {key}", location, value)
        except InputError as error:
            self.raise_or_warn(error)

    def _iter_script(self) -> Generator[Entry, None, None]:
        with open_input(self.name) as stream:
            lines = index_lines(split_lines(stream, self.display_name), self.display_name)
        if not is_stream(self.name) and os.path.isfile(self.name):
            self._script_mtime_ns = os.stat(self.name).st_mtime_ns
        for line_number, key, location in lines.values():
            yield Entry(key, f"{self.display_name}:{line_number}: {key}", location)


def read_table(rspecifier: str, kind: ObjectKind = MATRIX) -> Iterator[tuple[str, Any]]:
    """Yield each key of `rspecifier` and its object of `kind`. An empty table is an error."""
    with Table(rspecifier, kind) as table:
        for entry in table:
            yield entry.key, entry.value


def join_tables(tables: Sequence[tuple[str, ObjectKind]]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Yield each key of the first of `tables`, (rspecifier, kind) pairs, and all its objects.

    The other tables may have more keys, in any order. Only entries that arrive from a pipe before
    they are needed are kept in memory.
    """
    with ExitStack() as stack:
        first, *others = [stack.enter_context(Table(*table)) for table in tables]
        if [table.name for table in (first, *others)].count("-") > 1:
            raise InputError("only one table can be read from the standard input")
        for entry in first:
            values = [other.load(other.find(entry.key)).value for other in others]
            yield entry.key, (entry.value, *values)
        for other in others:
            other.finish()


def read_waves(
    rspecifier: str, segments: str | Path | None = None, channel: int = 0
) -> Iterator[tuple[str, Audio]]:
    """Yield the key and audio of each recording of `rspecifier`, or of each line of `segments`.

    `channel`, counted from 0, applies wherever `segments` has no fifth column.
    """
    return map_waves(lambda audio: audio, rspecifier, segments, channel)


def map_waves(
    function: Callable[[Audio], Result],
    rspecifier: str,
    segments: str | Path | None = None,
    channel: int = 0,
) -> Iterator[tuple[str, Result]]:
    """Yield each key and `function(audio)`, for the audio that `read_waves` would yield.

    The rspecifier's option `p` also skips utterances for which `function` raises InputError.
    """
    with Table(rspecifier, RECORDING) as table:
        whole = ((entry.key, entry.origin, entry.value, None) for entry in table)
        sources = _iter_segments(table, segments) if segments else whole
        for key, origin, recording, segment in sources:
            try:
                with error_context(origin):
                    result = function(
                        segment.read(recording, channel)
                        if segment
                        else read_audio(recording, channel)
                    )
            except InputError as error:
                table.raise_or_warn(error)
                continue
            yield key, result


def _iter_segments(
    table: Table, path: str | Path
) -> Iterator[tuple[str, str, Recording, Segment | None]]:
    """Yield the key, origin, recording and times of each line of the segments file `path`."""
    if not (segments := read_segments(path)):
        raise InputError(f"{path}: the file is empty")
    last_keys = {segment.recording: key for key, segment in segments.items()}
    entries: dict[str, Entry] = {}
    loaded = None
    for key, segment in segments.items():
        origin, name = f"{path}: {key}", segment.recording
        try:
            with error_context(origin):
                if name not in entries:
                    entries[name] = table.find(name)
                # Consecutive segments of a recording share one run of its command.
                if loaded is None or loaded.key != name:
                    loaded = table.load(entries[name])
        except InputError as error:
            table.raise_or_warn(error)
            continue
        yield key, origin, loaded.value, segment
        if last_keys[name] == key:
            del entries[name]
    table.finish()
