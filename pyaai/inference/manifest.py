"""The manifest of an output directory: which files aai-invert wrote, and from what.

The manifest is a hidden subdirectory with one JSON record per file. A record's name is derived
from the file's name and checksum, so a lookup takes constant time, an edited file has no record,
and a file's old and new records can coexist while it is being replaced.
"""

import errno
import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import BinaryIO

from pyaai.utils.files import atomic_replacement, write_text
from pyaai.utils.hashing import compute_digest

MANIFEST_DIRECTORY = ".pyaai-manifest"
FLOCK_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
LOCK_TIMEOUT_S = 120
LOCK_POLL_INTERVAL_S = 0.02


@dataclass(frozen=True)
class Provenance:
    """How one track was produced.

    Attributes:
        model: The name of a bundled model, or the absolute path of the model file.
        model_sha256: The checksum of the model file.
        system: The name of the model's system.
        simulated: Whether the model was trained on simulated data.
        coordinate_frame: The speaker whose millimetres the track is in, or "" for no one speaker.
        input: The resolved path of the audio, or its wav.scp entry and the working directory.
        relative_input: The path of the audio from the output directory, which still matches
            after both have been moved. It equals `input` if the audio is not a file.
        channel: The index of the audio channel.
        span: The start and the end of the segment in s, or None for the whole recording.
        columns: The space-separated column names of an entry of a table, which has none itself.
    """

    model: str
    model_sha256: str
    system: str
    simulated: bool
    coordinate_frame: str
    input: str = ""
    relative_input: str = ""
    channel: int = 0
    span: tuple[float, float] | None = None
    columns: str = ""

    def has_same_input(self, other: "Provenance") -> bool:
        """Return whether `other` comes from the same channel of the same recording."""
        is_same_file = self.input == other.input or self.relative_input == other.relative_input
        return is_same_file and self.channel == other.channel


@dataclass(frozen=True)
class Record:
    """The manifest's entry for one file: its own `path`, and the file's `tracks` by name."""

    path: Path
    tracks: Mapping[str, Provenance]


class Manifest:
    """The records of the files in `directory`. Change files only while holding `lock()`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._records_directory = directory / MANIFEST_DIRECTORY

    def read_record(self, name: str) -> Record | None:
        """Return the record of the file `name`, or None unless pyaai wrote exactly that content."""
        if not (self._records_directory.is_dir() and (self.directory / name).is_file()):
            return None
        path = self._get_record_path(name, compute_sha256(self.directory / name))
        try:
            tracks = json.loads(path.read_bytes())["tracks"]
            return Record(path, {key: _parse_provenance(value) for key, value in tracks.items()})
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return None  # A missing or damaged record proves nothing.

    @contextmanager
    def open_output(self, name: str, tracks: Mapping[str, Provenance]) -> Iterator[BinaryIO]:
        """Open a file that replaces the file `name`, and record that it holds `tracks`."""
        old_record = self.read_record(name)
        with atomic_replacement(self.directory / name) as file:
            yield file
            file.flush()
            # Written before the file is renamed, so that a kill leaves no file without a record.
            checksum = compute_sha256(file.name)
            path = self._get_record_path(name, checksum)
            entries = {key: asdict(provenance) for key, provenance in tracks.items()}
            write_text(path, json.dumps({"file": name, "sha256": checksum, "tracks": entries}))
        if old_record and old_record.path != path:
            old_record.path.unlink(missing_ok=True)

    def remove_file(self, name: str, record: Record) -> None:
        """Delete the file `name` and its `record`."""
        (self.directory / name).unlink()
        record.path.unlink(missing_ok=True)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other processes that write into the directory."""
        self._records_directory.mkdir(parents=True, exist_ok=True)
        with open(self._records_directory / "lock", "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError as error:
                if error.errno not in FLOCK_UNSUPPORTED:
                    raise
            else:
                yield
                return
        with _lock_by_mkdir(self._records_directory / "lock.d"):
            yield

    def lock_if_present(self) -> AbstractContextManager[None]:
        """Return `lock()`, unless that would create the manifest."""
        return self.lock() if self._records_directory.is_dir() else nullcontext()

    def _get_record_path(self, name: str, checksum: str) -> Path:
        return self._records_directory / f"{name[:40]}.{compute_digest([name, checksum])}.json"


def read_track_provenances(path: str | Path) -> Mapping[str, Provenance]:
    """Return the provenance of each track in the file `path`; empty if it has no record."""
    for candidate in dict.fromkeys([Path(os.path.abspath(path)), Path(path).resolve()]):
        if record := Manifest(candidate.parent).read_record(candidate.name):
            return record.tracks
    return {}


def read_provenance(path: str | Path) -> Provenance | None:
    """Return how aai-invert produced the track file `path`, or None if it has no record."""
    return next(iter(read_track_provenances(path).values()), None)


def compute_sha256(path: str | Path) -> str:
    """Return the SHA-256 checksum of the file `path`, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _parse_provenance(entry: Mapping[str, object]) -> Provenance:
    values = {field.name: entry[field.name] for field in fields(Provenance)}
    span = values.pop("span")
    return Provenance(**values, span=span and tuple(span))  # type: ignore[arg-type]


@contextmanager
def _lock_by_mkdir(path: Path) -> Iterator[None]:
    """Lock on a file system without flock, as some clusters have."""
    deadline = time.monotonic() + LOCK_TIMEOUT_S
    while True:
        try:
            path.mkdir()
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"{path}: the lock was not released within {LOCK_TIMEOUT_S} s; "
                    "remove it if no other aai-invert is running"
                ) from None
            time.sleep(LOCK_POLL_INTERVAL_S)
    try:
        yield
    finally:
        path.rmdir()
