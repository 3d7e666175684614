"""Kaldi's extended file names: a file, `-`, `command |` or `| command`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from io import BufferedReader
from typing import BinaryIO, cast

from pyaai.errors import InputError
from pyaai.utils.files import atomic_output

# With pipefail, a failure of any command in `a | b |` is reported, not only of the last.
SHELL = ("bash", "-o", "pipefail", "-c")
# SIGPIPE only means that the reader stopped early, as in `cat x | head |`.
SUCCESS_STATUSES = (0, -signal.SIGPIPE, 128 + signal.SIGPIPE)


def is_stream(name: str) -> bool:
    """Return whether `name` denotes a command, the standard input or the standard output."""
    return name == "-" or name.endswith("|") or name.startswith("|")


def open_input(name: str) -> AbstractContextManager[BufferedReader]:
    """Open the extended file name `name` for binary reading."""
    if name == "-":
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))
    if name.endswith("|"):
        return _open_command_output(name[:-1].strip())
    try:
        return open(name, "rb")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def open_output(name: str) -> AbstractContextManager[BinaryIO]:
    """Open the extended file name `name` for binary writing. Files are replaced atomically."""
    return _open_command_input(name[1:].strip()) if name.startswith("|") else atomic_output(name)


@contextmanager
def _open_command_output(command: str) -> Iterator[BufferedReader]:
    import subprocess

    with subprocess.Popen([*SHELL, command], stdout=subprocess.PIPE) as process:
        stream = cast(BufferedReader, process.stdout)
        try:
            yield stream
            while stream.read(2**16):
                pass
        except InputError:
            # If the command failed, report that rather than the invalid data that resulted.
            with suppress(subprocess.TimeoutExpired):
                _check_exit_status(command, process.wait(timeout=0.5))
            process.terminate()
            raise
        except BaseException:
            process.terminate()
            raise
    _check_exit_status(command, process.returncode)


@contextmanager
def _open_command_input(command: str) -> Iterator[BinaryIO]:
    import subprocess

    process = subprocess.Popen([*SHELL, command], stdin=subprocess.PIPE)
    try:
        with process:
            try:
                yield cast(BinaryIO, process.stdin)
            except BrokenPipeError:
                raise
            except BaseException:
                # Otherwise the command would see a normal end of input after partial data.
                process.terminate()
                with suppress(BrokenPipeError):
                    cast(BinaryIO, process.stdin).close()
                raise
    except BrokenPipeError:
        _check_exit_status(command, process.wait())
        raise
    _check_exit_status(command, process.returncode)


def _check_exit_status(command: str, status: int) -> None:
    if status not in SUCCESS_STATUSES:
        outcome = (
            f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        )
        raise InputError(f"the command `{command}` {outcome}") from None
