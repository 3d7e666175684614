"""Running and timing commands and functions."""

import resource
import shlex
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Time(NamedTuple):
    """Wall-clock seconds, and user plus system seconds of all threads and child processes."""

    wall: float
    cpu: float


def run_shell(template: str, *words: object) -> str:
    """Run bash on a template whose {} stand for quoted words, and return its output."""
    line = template.format(*(shlex.quote(str(word)) for word in words))
    return _run(["bash", "-e", "-o", "pipefail", "-c", line])


def make_command(template: str, *words: object) -> Callable[[], str]:
    """Return a function that calls `run_shell`."""
    return partial(run_shell, template, *words)


def make_program(*words: object) -> Callable[[], str]:
    """Return a function that runs one program, with no shell to add to a short time."""
    return partial(_run, [str(word) for word in words])


def _run(words: list[str]) -> str:
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"{shlex.join(words)} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def measure_time(work: Callable[[], object]) -> Time:
    wall, cpu = time.perf_counter(), _get_cpu_seconds()
    work()
    return Time(time.perf_counter() - wall, _get_cpu_seconds() - cpu)


def time_alternately(*functions: Callable[[], object], rounds: int = 1) -> list[Time]:
    """Run `functions` in turn, `rounds` times, and return the minimum times of each."""
    rounds_times = [[measure_time(work) for work in functions] for _ in range(rounds)]
    return [Time(*map(min, zip(*times, strict=True))) for times in zip(*rounds_times, strict=True)]


def _get_cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
