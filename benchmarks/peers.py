"""Finding the peers, and installing them beside the benchmarks when they are first needed."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks.timing import run_shell

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"
PYTHON_PEERS = WORK / "peers" / "python"


def use_kaldi() -> None:
    """Put Kaldi on PATH: from KALDI_BIN, from PATH itself, or from conda-forge."""
    prefix = WORK / "peers" / "kaldi"
    directories = [os.environ.get("KALDI_BIN"), os.environ["PATH"], str(prefix / "bin")]
    # The checkout's directories stay first: conda's has a Python of its own.
    first = os.environ["PATH"].split(os.pathsep)[:2]
    os.environ["PATH"] = os.pathsep.join(filter(None, first + directories))
    if shutil.which("compute-mfcc-feats"):
        return
    if not shutil.which("micromamba"):
        raise RuntimeError(
            "install micromamba, or set KALDI_BIN to the directory of Kaldi's programs"
        )
    run_shell("micromamba create -y -p {} -c conda-forge 'kaldi=*=cpu*'", prefix)


def use_python_peers() -> None:
    """Make the packages of peers.txt importable, here and in child processes."""
    requirements, installed = HERE / "peers.txt", PYTHON_PEERS / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        shutil.rmtree(PYTHON_PEERS, ignore_errors=True)
        run_shell("python3 -m pip install --no-deps --target {} -r {}", PYTHON_PEERS, requirements)
        shutil.copy(requirements, installed)
    sys.path.insert(0, str(PYTHON_PEERS))
    os.environ["PYTHONPATH"] += f"{os.pathsep}{PYTHON_PEERS}"
