"""File system helpers: size-limited reads, directory listing, atomic writes, temporary files."""

import codecs
import errno
import os
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pyaai.errors import InputError, error_context

MAX_FILE_BYTES = 2**30
MAX_TEXT_BYTES = 2**29
BLOCK_BYTES = 2**22
OUT_OF_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def list_files(root: Path, is_excluded: Callable[[Path], bool] | None = None) -> list[Path]:
    """List the files at any depth under the directory `root`, sorted by directory and name.

    Symbolic links to directories are followed. Each directory is listed once, under its real
    name if it has one below `root`, and links to ancestors of `root` are skipped as cycles.
    Hidden entries are skipped, as are subdirectories for which `is_excluded(path)` is true.
    An unreadable directory raises OSError.
    """
    if not root.is_dir():
        raise InputError(f"{root}: there is no such directory")
    visited, pending = set(root.resolve().parents), deque([root])
    files = []
    while pending:
        directory = pending.popleft()
        if (real_path := directory.resolve()) in visited:
            continue
        visited.add(real_path)
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            path = directory / entry.name
            if entry.name.startswith("."):
                continue
            if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):
                files.append(path)
            elif is_excluded and is_excluded(path):
                continue
            elif entry.is_symlink():
                pending.append(path)
            else:
                pending.appendleft(path)
    return sorted(files, key=lambda path: (path.parts[:-1], path.name))


def read_file_bytes(path: str | Path) -> bytes:
    """Read the file or named pipe `path`, up to MAX_FILE_BYTES. Errors do not repeat `path`."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= MAX_FILE_BYTES:
                data = file.read(size or MAX_FILE_BYTES + 1)
                if len(data) <= MAX_FILE_BYTES:
                    return data
    except OSError as error:
        raise InputError(error.strerror) from None
    raise InputError(f"the file is over {MAX_FILE_BYTES >> 20} MiB, the limit; split it")


def get_encoding(data: bytes) -> str:
    """Return UTF-16 if `data` starts with its byte-order mark, and otherwise UTF-8."""
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decode_text(data: bytes) -> str:
    """Decode `data` as `get_encoding` says. An error names the first invalid line."""
    try:
        text = data.decode(get_encoding(data))
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode(error.encoding, errors="replace") + "\0"
    if "\0" in text:
        line_number = len(split_text(text.partition("\0")[0]))
        raise InputError(f"line {line_number} is not UTF-8 text; save the file as UTF-8")
    return text


def split_text(text: str) -> list[str]:
    """Split `text` at LF, CRLF and CR, but not at the other breaks that `splitlines` knows."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_lines(path: str | Path) -> list[tuple[int, str]]:
    """Return the line number and stripped text of each non-blank line of the text file `path`."""
    try:
        with open(path, "rb") as file:
            return split_lines(file, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def split_lines(stream: BinaryIO, name: str) -> list[tuple[int, str]]:
    """Read an open `stream` like `read_lines`; `name` identifies it in error messages."""
    if len(data := read_up_to(stream, MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise InputError(f"{name}: the file is over {MAX_TEXT_BYTES >> 20} MiB, the limit for text")
    with error_context(name):
        text = decode_text(data)
    # Concatenated files can have a byte-order mark at the start of any line.
    lines = (line.lstrip("\ufeff").strip() for line in split_text(text))
    return [(line_number, line) for line_number, line in enumerate(lines, 1) if line]


def read_up_to(stream: BinaryIO, size: int) -> bytes:
    """Read at most `size` bytes from `stream`, allocating memory only for bytes that exist."""
    blocks = []
    while size > 0 and (block := stream.read(min(size, BLOCK_BYTES))):
        blocks.append(block)
        size -= len(block)
    return b"".join(blocks)


def write_text(path: str | Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with atomic_output(path) as file:
        file.write(text.encode())


@contextmanager
def atomic_output(path: str | Path) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only if the block succeeds.

    Parent directories are created and symbolic links are followed. `-` is the standard output;
    it, devices and named pipes are written directly.
    """
    try:
        with _open_output(path) as file:
            yield file
    except OSError as error:
        if _is_unnamed_space_error(error):
            error.filename = "standard output" if str(path) == "-" else str(path)
        raise


@contextmanager
def atomic_replacement(
    path: str | Path, get_final_path: Callable[[], Path] | None = None
) -> Iterator[BinaryIO]:
    """Open the regular file `path` like `atomic_output`.

    If given, `get_final_path` is called after the block and overrides the destination.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
        temporary.replace(get_final_path() if get_final_path else target)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and (
            error.filename == str(temporary) or _is_unnamed_space_error(error)
        ):
            error.filename = str(path)
        raise


@contextmanager
def temporary_file_errors() -> Iterator[None]:
    """Attribute out-of-space errors in the block to the temporary directory.

    The error stays an OSError, so `error_context` does not prefix it with an input's name.
    """
    try:
        yield
    except OSError as error:
        if not _is_unnamed_space_error(error):
            raise
        import tempfile

        cause = f"the temporary directory is full ({error.strerror}); set TMPDIR to a larger one"
        raise OSError(error.errno, cause, tempfile.gettempdir()) from None


def is_replaceable(path: str | Path) -> bool:
    """Return whether the output `path` is a regular file or absent, rather than a stream."""
    return not _is_stdout(path) and (os.path.isfile(path) or not os.path.exists(path))


def _is_unnamed_space_error(error: OSError) -> bool:
    return error.errno in OUT_OF_SPACE_ERRNOS and not error.filename


def _is_stdout(path: str | Path) -> bool:
    with suppress(OSError):
        return str(path) == "-" or os.path.samestat(os.stat(path), os.fstat(1))
    return False


def _open_output(path: str | Path) -> AbstractContextManager[BinaryIO]:
    if _is_stdout(path):
        sys.stdout.flush()
        # Reopening /dev/stdout would truncate a file that the shell is appending to.
        return open(1, "wb", closefd=False)
    return atomic_replacement(path) if is_replaceable(path) else open(path, "wb")
