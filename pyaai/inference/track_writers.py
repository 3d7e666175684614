"""Writers of inverted tracks: one file for each track, or one Kaldi table for all."""

import logging
import os
import tempfile
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio
from pyaai.formats.ema import write_track_to
from pyaai.formats.track import Track
from pyaai.inference.manifest import Provenance
from pyaai.inference.outputs import OutputDirectory
from pyaai.inference.recordings import close_quietly
from pyaai.tables.archive import read_archive
from pyaai.tables.keyed import check_key, key_to_file_name
from pyaai.tables.kinds import MATRIX
from pyaai.utils.arrays import Matrix

ARCHIVE_NAME, SCRIPT_NAME, CHANNELS_NAME = "tracks.ark", "tracks.scp", "channels"
# The audio of a .mat file is held in memory, so its length is limited.
MAX_MVIEW_SECONDS = 300

logger = logging.getLogger(__name__)


class TrackWriter(Protocol):
    """The destination of the tracks of one run, each of which has a unique `key`."""

    def check(self, key: str, provenance: Provenance) -> None:
        """Raise InputError, before the track is computed, if it could not be written."""

    def write(
        self, key: str, provenance: Provenance, track: Track, load_audio: Callable[[], Audio]
    ) -> None:
        """Write `track` and, if the format stores audio, the result of `load_audio()`."""

    def invalidate(self, key: str, provenance: Provenance) -> None:
        """Mark the earlier track of an input that has now failed as stale."""

    def commit(self) -> list[InputError]:
        """Finish the run, and return an error for each track that could not be stored after all."""


class FileTrackWriter:
    """Writes each track to `<key>.<format>` in `directory`."""

    def __init__(self, directory: OutputDirectory, format: str) -> None:
        self._directory, self._format = directory, format

    def check(self, key: str, provenance: Provenance) -> None:
        self._directory.check_file(f"{key}.{self._format}", provenance)

    def write(
        self, key: str, provenance: Provenance, track: Track, load_audio: Callable[[], Audio]
    ) -> None:
        path, audio = self._directory.path / f"{key}.{self._format}", None
        if self._format == "mat" and track.times[-1] <= MAX_MVIEW_SECONDS:
            audio = load_audio()
        elif self._format == "mat":
            logger.warning("%s: audio of over %d s is left out", path, MAX_MVIEW_SECONDS)

        def write_content(file: BinaryIO) -> None:
            with error_context(path):
                write_track_to(file, track, self._format, key, audio)

        self._directory.write_file(key, path.suffix, provenance, write_content)

    def invalidate(self, key: str, provenance: Provenance) -> None:
        self._directory.invalidate_file(f"{key}.{self._format}", provenance)

    def commit(self) -> list[InputError]:
        return []


class TableTrackWriter(ExitStack):
    """Adds tracks to the table tracks.ark in `directory`. Use it in a `with` block.

    `keys` are those of the whole run. Tracks wait in a temporary file until `commit` merges them
    with the table as it is by then, so concurrent runs keep one another's entries.
    """

    def __init__(self, directory: OutputDirectory, keys: Collection[str]) -> None:
        super().__init__()
        if (directory.path / "ema.scp").exists():
            raise InputError(f"{directory.path} is a data directory; use another --out-dir")
        self._directory, self._keys = directory, keys
        self._archive_path = Path(os.path.abspath(directory.path / ARCHIVE_NAME))
        with directory.manifest.lock_if_present():
            self._existing = self._read_existing_entries()
        self._new: dict[str, Provenance] = {}
        self._failed: dict[str, Provenance] = {}
        self._channels: tuple[str, ...] = ()
        self._columns = ""
        self._staging_file = tempfile.TemporaryFile(dir=directory.path)  # noqa: SIM115
        self.callback(close_quietly, self._staging_file)

    def check(self, key: str, provenance: Provenance) -> None:
        check_key(key)
        if existing := self._existing.get(key):
            self._directory.check_same_input(f"{self._archive_path}: {key}", existing, provenance)

    def write(
        self, key: str, provenance: Provenance, track: Track, load_audio: Callable[[], Audio]
    ) -> None:
        if not self._columns:
            self._channels, self._columns = track.channels, " ".join(track.column_names)
            self._select_compatible_entries(self._existing.keys() - self._keys)
        try:
            _write_entry(self._staging_file, key, track.to_matrix().astype(np.float32))
            self._staging_file.flush()
        except OSError as error:
            error.filename = str(self._archive_path)
            raise
        self._new[key] = replace(provenance, columns=self._columns)

    def invalidate(self, key: str, provenance: Provenance) -> None:
        if key in self._existing and key not in self._new:
            self._failed[key] = provenance

    def commit(self) -> list[InputError]:
        if not (self._new or self._failed):
            return []
        errors = []
        with self._directory.manifest.lock():
            self._existing = self._read_existing_entries()
            for key, provenance in list(self._new.items()):
                try:
                    self.check(key, provenance)
                except InputError as error:
                    errors.append(error)
                    del self._new[key]
            stale_keys = {
                key
                for key, provenance in self._failed.items()
                if key in self._existing and provenance.has_same_input(self._existing[key])
            }
            kept = self._select_compatible_entries(
                self._existing.keys() - {*self._new, *stale_keys}
            )
            self._replace_table(kept, stale_keys)
            for key, provenance in self._new.items():
                self._directory.remove_stale_file(_get_entry_file_name(key), provenance)
        models = {provenance.model_sha256 for provenance in (self._new | kept).values()}
        if self._new and len(models) > 1:
            logger.warning("%s: the table now has tracks of several models", self._archive_path)
        return errors

    def _read_existing_entries(self) -> Mapping[str, Provenance]:
        """Check that the table's files may be replaced, and return the entries to merge with."""
        record, *_ = map(self._directory.check_file, (ARCHIVE_NAME, SCRIPT_NAME, CHANNELS_NAME))
        return record.tracks if record else {}

    def _select_compatible_entries(self, keys: Collection[str]) -> dict[str, Provenance]:
        """Return the existing entries among `keys` that have the columns of the new tracks."""
        entries = {key: self._existing[key] for key in keys}
        compatible = {k: v for k, v in entries.items() if self._columns in ("", v.columns)}
        if len(compatible) < len(entries) and not self._directory.overwrite:
            # Not an InputError, which would fail only the current input.
            raise FileExistsError(
                f"{self._archive_path} holds tracks with other channels or deviations; "
                "use another --out-dir, or --overwrite to discard them"
            )
        return compatible

    def _replace_table(self, kept: dict[str, Provenance], stale_keys: Collection[str]) -> None:
        manifest, offsets = self._directory.manifest, {}
        with ExitStack() as outputs:
            # The files are renamed in the reverse order, so the script appears last.
            script = outputs.enter_context(manifest.open_output(SCRIPT_NAME, {}))
            if self._new:
                channels = outputs.enter_context(manifest.open_output(CHANNELS_NAME, {}))
                channels.write("".join(f"{name}\n" for name in self._channels).encode())
                channels.flush()
            archive = outputs.enter_context(manifest.open_output(ARCHIVE_NAME, kept | self._new))
            if kept or stale_keys:
                with open(self._archive_path, "rb") as old_archive:
                    for key, matrix, _ in read_archive(old_archive, MATRIX):
                        if key in kept:
                            offsets[key] = _write_entry(archive, key, matrix)
                        elif key in stale_keys:
                            self._directory.write_stale_file(
                                _get_entry_file_name(key),
                                {key: self._existing[key]},
                                partial(_write_entry, key=key, matrix=matrix),
                            )
            self._staging_file.seek(0)
            for key, matrix, _ in read_archive(cast(BufferedReader, self._staging_file), MATRIX):
                if key in self._new:
                    offsets[key] = _write_entry(archive, key, matrix)
            archive.flush()
            path = os.fsencode(self._archive_path)
            script.writelines(b"%s %s:%d\n" % (k.encode(), path, v) for k, v in offsets.items())
            script.flush()
            # A kill between the renames then leaves no script, rather than one with old offsets.
            (self._directory.path / SCRIPT_NAME).resolve().unlink(missing_ok=True)


def _get_entry_file_name(key: str) -> str:
    return f"{key_to_file_name(key)}.ark"


def _write_entry(file: BinaryIO, key: str, matrix: Matrix) -> int:
    """Append `matrix` to the archive `file`, and return its offset for a script."""
    file.write(key.encode() + b" ")
    offset = file.tell()
    file.write(MATRIX.encode(matrix, False))
    return offset
