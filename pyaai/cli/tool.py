"""A tool's messages on stderr, error handling and exit status."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pyaai.errors import InputError

# The extra of pyaai that installs each optional module.
EXTRA_BY_MODULE = {
    "torch": "train",
    "onnxscript": "train",
    "threadpoolctl": "train",
    "transformers": "encoder",
    "huggingface_hub": "encoder",
    "pesq": "quality",
    "pystoi": "quality",
}


def log_info(text: str) -> None:
    """Print `text` on stderr, prefixed with the tool's name."""
    print(f"{Path(sys.argv[0]).name}: {text}", file=sys.stderr)


def log_summary(count: int, noun: str = "utterance", detail: str = "") -> None:
    """Print the final line: the `count` of `noun` items processed, and an optional `detail`."""
    summary = f"done {count} {noun}{'' if count == 1 else 's'}"
    log_info(f"{summary}, {detail}" if detail else summary)


def run_main(main: Callable[[], None]) -> None:
    """Run `main`, reporting errors that users can cause as one line and a non-zero exit status."""
    _reopen_closed_streams()
    name = Path(sys.argv[0]).name.replace("%", "%%")
    logging.basicConfig(format=f"{name}: warning: %(message)s")
    # Raising SystemExit lets context managers remove unfinished outputs.
    for signal_number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(signal_number) is not signal.SIG_IGN:
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
    try:
        main()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has closed the pipe, as after `| head`.
        _discard_stdout()
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (InputError, OSError, MemoryError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and not _get_extra(error):
            raise
        # The log may be on the disk that is full.
        with suppress(OSError):
            log_info(f"error: {_format_error(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_stdout()
        sys.exit(1)


def _reopen_closed_streams() -> None:
    """Reopen closed standard streams, whose descriptors the next opened files would get."""
    if sys.stdin is None:
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stdout is None:
        # Use the read end of a pipe, so that writes still fail.
        read_end, write_end = os.pipe()
        os.close(write_end)
        sys.stdout = open(read_end, "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115


def _discard_stdout() -> None:
    """Redirect stdout to the null device, so that the flush at exit does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _get_extra(error: ModuleNotFoundError) -> str | None:
    return EXTRA_BY_MODULE.get((error.name or "").partition(".")[0])


def _format_error(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        extra = _get_extra(error)
        return (
            f"the module {error.name} is not installed; it is in the extra '{extra}': "
            f"{Path(sys.executable).name} -m pip install 'pyaai[{extra}]'"
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, OSError) and error.errno == errno.EBADF:
        return "the standard input or output is closed"
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)
