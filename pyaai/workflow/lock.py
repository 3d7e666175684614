"""An exclusive lock for a shell script, also on file systems without flock."""

import fcntl
import os
import random
import time
from pathlib import Path

from pyaai.errors import InputError

# The jobs of a run that was just interrupted may still hold the lock.
TIMEOUT_SECONDS = 3.0


def acquire_lock(path: Path, descriptor: int, owner: str, busy_message: str) -> None:
    """Lock the file `path`, or raise InputError if another process holds it.

    With flock, the lock ends with the last process that inherited `descriptor`. Without it, the
    lock is the file `path`.d/`owner`, which the owner removes when it exits.

    Args:
        path: The lock file.
        descriptor: A descriptor of `path`, inherited from the owner.
        owner: `PID@HOST` of the process that is to hold the lock.
        busy_message: The error message for a lock that is held.
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            detail = ""
        except OSError:
            if not (holder := _claim_directory(Path(f"{path}.d"), owner)):
                return
            process, _, host = holder.name.partition("@")
            detail = f". It is process {process} on {host}; if that has ended, delete {holder}"
        if time.monotonic() > deadline:
            raise InputError(busy_message + detail)
        time.sleep(random.uniform(0.05, 0.2))


def _claim_directory(directory: Path, owner: str) -> Path | None:
    """Add a claim to `directory`. If another is there, withdraw it and return the other.

    Two simultaneous claims see each other and both withdraw, so at most one succeeds.
    """
    directory.mkdir(exist_ok=True)
    (claim := directory / owner).touch()
    for other in directory.glob("[0-9]*@*"):
        if other == claim:
            continue
        process, _, host = other.name.partition("@")
        if host != owner.partition("@")[2] or _is_running(int(process)):
            claim.unlink()
            return other
        other.unlink(missing_ok=True)
    return None


def _is_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
