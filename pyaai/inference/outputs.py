"""The output directory of aai-invert, and the rules for replacing files in it.

Without `overwrite`, a file is replaced only if the manifest proves that aai-invert wrote it from
the same input. An input is never replaced.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pyaai.errors import InputError
from pyaai.inference.manifest import Manifest, Provenance, Record

STALE_SUFFIX = ".stale"

logger = logging.getLogger(__name__)


class OutputDirectory:
    """Writes into `path`, but not over `input_paths` nor, without `overwrite`, unknown files."""

    def __init__(self, path: Path, input_paths: Iterable[str | Path], overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self.manifest = Manifest(path)
        self._input_paths = set(map(os.path.realpath, input_paths))
        path.mkdir(parents=True, exist_ok=True)
        self.resolved_path = path.resolve()

    def check_file(self, name: str, provenance: Provenance | None = None) -> Record | None:
        """Raise InputError unless the file `name` may be written; return its record, if any.

        If `provenance` is given, an existing file must come from the same input.
        """
        if "/" in name:
            raise InputError(f"{name!r} cannot name a file, because it has a slash; rename the key")
        if not os.path.lexists(path := self.path / name):
            return None
        if os.path.realpath(path) in self._input_paths:
            raise InputError(f"{path} is one of the inputs; use another --out-dir")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} exists and is not a regular file; use another --out-dir")
        record = self.manifest.read_record(name)
        if record is None and not self.overwrite:
            raise InputError(
                f"{path} exists, and may hold measured EMA or edits: the manifest does not show "
                "that aai-invert wrote it; use another --out-dir, or --overwrite to replace it"
            )
        if record and provenance:
            for existing in record.tracks.values():
                self.check_same_input(path, existing, provenance)
        return record

    def check_same_input(self, location: object, existing: Provenance, new: Provenance) -> None:
        """Raise InputError if the track `new` would replace that of another input at `location`."""
        if not (self.overwrite or existing.has_same_input(new)):
            raise InputError(
                f"{location} is the output for channel {existing.channel} of {existing.input}, so "
                f"channel {new.channel} of {new.input} was not written; use another --out-dir, "
                "or --overwrite to replace it"
            )

    def write_file(
        self, key: str, suffix: str, provenance: Provenance, write: Callable[[BinaryIO], object]
    ) -> None:
        """Create or replace the file `key` + `suffix`, whose content `write(file)` produces."""
        with self.manifest.lock():
            # Another process may have written the file since it was first checked.
            self.check_file(key + suffix, provenance)
            with self.manifest.open_output(key + suffix, {key: provenance}) as file:
                write(file)
            self.remove_stale_file(key + suffix, provenance)

    def invalidate_file(self, name: str, provenance: Provenance) -> None:
        """Rename the earlier output `name` of an input that has now failed to `name`.stale."""
        if "/" in name or not os.path.isfile(path := self.path / name):
            return
        with self.manifest.lock_if_present():
            record = self._read_matching_record(name, provenance)
            if record is None:
                logger.warning("%s: the file was not written by this run, and is unchanged", path)
                return
            with open(path, "rb") as source:
                self.write_stale_file(name, record.tracks, partial(shutil.copyfileobj, source))
            self.manifest.remove_file(name, record)

    def write_stale_file(
        self, name: str, tracks: Mapping[str, Provenance], write: Callable[[BinaryIO], object]
    ) -> None:
        """Keep the outdated `tracks` as `name`.stale. The caller holds the lock."""
        stale_name = name + STALE_SUFFIX
        while os.path.lexists(self.path / stale_name):
            stale_name += STALE_SUFFIX
        with self.manifest.open_output(stale_name, tracks) as file:
            write(file)
        logger.warning("the failed input's earlier output is now %s", self.path / stale_name)

    def remove_stale_file(self, name: str, provenance: Provenance) -> None:
        """Delete `name`.stale if it has the input of `provenance`. The caller holds the lock."""
        if record := self._read_matching_record(name + STALE_SUFFIX, provenance):
            self.manifest.remove_file(name + STALE_SUFFIX, record)

    def _read_matching_record(self, name: str, provenance: Provenance) -> Record | None:
        record = self.manifest.read_record(name)
        is_match = record and any(map(provenance.has_same_input, record.tracks.values()))
        return record if is_match else None
