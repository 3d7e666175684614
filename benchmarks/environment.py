"""The machine, and the variables that the timed programs run under."""

import compileall
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
THREAD_LIMITS = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")),
    "VECLIB_MAXIMUM_THREADS",
)


def use_checkout() -> None:
    """Let commands find this checkout's tools and steps, byte-compiled as when installed."""
    checkout_directories = [
        ROOT / "bin",
        Path(sys.executable).parent,
        *(ROOT / n for n in ("steps", "local", "utils")),
    ]
    os.environ["PATH"] = os.pathsep.join([*map(str, checkout_directories), os.environ["PATH"]])
    os.environ["PYTHONPATH"] = str(ROOT)
    compileall.compile_dir(ROOT / "pyaai", quiet=2)


def limit_threads(threads: int, cores: int) -> None:
    """Limit the threads of each process started from now on, and the jobs that steps run."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)), PYAAI_CORES=str(cores))


def describe_machine() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    extensions = [flag for flag in ("avx2", "avx512f", "avx512_bf16") if flag in text.split()]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "torch"))
    processor = name[1] if name else platform.processor()
    return (
        f"{processor} ({' '.join(extensions) or platform.machine()}), {os.cpu_count()} cores; "
        f"Python {platform.python_version()}, {libraries}"
    )
