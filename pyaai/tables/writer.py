"""Writing tables. Output files are replaced only when the `with` block succeeds."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, Self

from pyaai.errors import InputError, error_context
from pyaai.tables.keyed import check_key, read_keyed
from pyaai.tables.kinds import MATRIX, ObjectKind
from pyaai.tables.specifiers import Specifier, parse_wspecifier
from pyaai.tables.streams import is_stream, open_output
from pyaai.utils.files import atomic_replacement, is_replaceable

HASH_DIGITS = 16


class TableWriter:
    """A context manager that writes objects of `kind` to the table `wspecifier`.

    The table is an archive, an archive and its script file, or the files that a script file lists.
    With the option h, `a.ark` is stored as `a.<hash of its content>.ark`, so that a copy of an
    earlier script file cannot point into it.
    """

    def __init__(self, wspecifier: str | Specifier, kind: ObjectKind = MATRIX) -> None:
        self._specifier = (
            parse_wspecifier(wspecifier) if isinstance(wspecifier, str) else wspecifier
        )
        self._kind = kind
        self._keys: set[str] = set()
        self._archive: BinaryIO | None = None
        self._script: BinaryIO | None = None
        self._offset = 0
        self._hash = None
        if "h" in self._specifier.options:
            import hashlib

            self._hash = hashlib.sha256()
        self._offsets: list[tuple[bytes, int]] = []

    def __enter__(self) -> Self:
        archive, script = self._specifier.archive, self._specifier.script
        with ExitStack() as outputs:
            if self._hash:
                outputs.push(self._remove_earlier_versions)
            if archive and script:
                if os.path.realpath(archive) == os.path.realpath(script) and is_replaceable(script):
                    raise InputError(f"{script}: the archive and its script file must differ")
                self._script = outputs.enter_context(open_output(script))
            if archive:
                opened = (
                    atomic_replacement(archive, self._get_archive_path)
                    if self._hash
                    else open_output(archive)
                )
                self._archive = outputs.enter_context(opened)
            else:
                self._destinations = read_keyed(str(script))
            outputs.push(self._finish_script)
            self._outputs = outputs.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._outputs.__exit__(*exception)

    def write(self, key: str, value: Any) -> None:
        """Append `value` under `key`, which must be new to the table."""
        check_key(key)
        if key in self._keys:
            raise InputError(f"the key {key} occurs twice")
        self._keys.add(key)
        with error_context(key):
            data = self._kind.encode(value, "t" in self._specifier.options)
        if self._archive is None:
            self._write_file(key, data)
            return
        prefix = key.encode() + b" "
        if self._script:
            self._offsets.append((prefix, self._offset + len(prefix)))
        for part in prefix, data:
            self._offset += self._archive.write(part)
            if self._hash:
                self._hash.update(part)
        if "nf" not in self._specifier.options:
            # Flushing lets the next tool in a pipe process this entry immediately.
            self._archive.flush()

    def _write_file(self, key: str, data: bytes) -> None:
        if destination := self._destinations.get(key):
            with open_output(destination) as file:
                file.write(data)
        elif "p" not in self._specifier.options:
            raise InputError(f"{self._specifier.script}: the script file lists no file for {key}")

    def _get_archive_path(self) -> Path:
        path = Path(os.path.abspath(self._specifier.archive or ""))
        if not self._hash:
            return path
        return path.with_stem(f"{path.stem}.{self._hash.hexdigest()[:HASH_DIGITS]}")

    def _remove_earlier_versions(self, exception_type: object, *_: object) -> None:
        if exception_type:
            return
        requested, current = Path(self._specifier.archive or ""), self._get_archive_path()
        pattern = (
            rf"{re.escape(requested.stem)}\.[0-9a-f]{{{HASH_DIGITS}}}{re.escape(requested.suffix)}"
        )
        for path in current.parent.iterdir():
            if path != current and re.fullmatch(pattern, path.name):
                path.unlink()

    def _finish_script(self, exception_type: object, *_: object) -> None:
        """Write the new script file, and delete the old one before the archive is replaced.

        Two files cannot be renamed atomically. With this order, a crash between the renames
        leaves no script file, rather than one whose offsets belong to another archive.
        """
        if exception_type or not (self._archive and self._script and self._specifier.script):
            return
        self._archive.flush()
        path = os.fsencode(self._get_archive_path())
        self._script.writelines(
            b"%s%s:%d\n" % (prefix, path, offset) for prefix, offset in self._offsets
        )
        self._script.flush()
        if not (self._hash or is_stream(self._specifier.script)) and is_replaceable(
            self._specifier.script
        ):
            Path(self._specifier.script).resolve().unlink(missing_ok=True)
