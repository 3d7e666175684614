"""Print each tool's CPU time and peak memory on one utterance, many short ones and a long one.

Example: python3 -m benchmarks.scaling --shapes one hour
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.environment import describe_machine, limit_threads, use_checkout
from benchmarks.inputs import Inputs
from benchmarks.peers import WORK
from benchmarks.shapes import write_shape
from benchmarks.timing import run_shell

# Utterances, and the seconds of each.
SHAPES = {"one": (1, 3.5), "2000": (2000, 0.5), "20000": (20000, 0.5), "hour": (1, 3600)}
SMALL_NETWORK = "--hidden 32 --context 1 --epochs 1 --batch-size 1024"
MODELS = """cd {0}; hmm-init --states 64 {1} hmm.aai
hmm-align hmm.aai scp:{1}/feats.scp ark:ali
gvp-hmm-init hmm.aai scp:{1}/feats.scp gvp0.aai
gvp-hmm-acc-stats gvp0.aai scp:{1}/feats.scp scp:{1}/targets.scp ark:ali acc
gvp-hmm-est gvp0.aai acc gvp.aai
mr-hmm-acc-stats hmm.aai scp:{1}/feats.scp scp:{1}/targets.scp ark:ali acc
mr-hmm-est hmm.aai acc mr.aai
noise-generate noise"""
# Each runs in the data directory, and may use what earlier ones wrote. $SAMPLE is for validation.
ALIGNED = "scp:feats.scp scp:targets.scp ark:post acc"
COMMANDS = {
    "data-validate": ".",
    "make_feats.sh": "--nj 1 .",
    "feat-mfcc": "scp:wav.scp ark:mfcc",
    "feat-add-deltas": "ark:mfcc ark:/dev/null",
    "feat-cmvn": "--norm-vars --cmn-window 600 ark:mfcc ark:/dev/null",
    "feat-copy": "scp:feats.scp ark:/dev/null",
    "ema-sample": "ark:mfcc scp:ema.scp ark:/dev/null",
    "ema-clean": "--low-pass 20 scp:ema.scp ark:/dev/null",
    "hmm-init": "--states 64 . new.aai",
    "hmm-align": "--posteriors ../hmm.aai scp:feats.scp ark:post",
    "hmm-acc-stats": f"--posteriors ../hmm.aai {ALIGNED}",
    "gvp-hmm-acc-stats": f"--posteriors ../gvp0.aai {ALIGNED}",
    "mr-hmm-acc-stats": f"--posteriors ../hmm.aai {ALIGNED}",
    "hmm-predict": "--posteriors ../gvp.aai scp:feats.scp ark:post ark:mean ark:variance",
    "mlpg-gen": "ark:mean ark:variance ark:/dev/null",
    "nnet-train": f'{SMALL_NETWORK} . "$SAMPLE" dnn.aai',
    "nnet-predict": "dnn.aai scp:feats.scp ark:/dev/null",
    "wav-add-noise": "--snrs 5 ../noise scp:wav.scp ark:/dev/null",
    "wav-logmmse": "scp:wav.scp ark:/dev/null",
    "aai-invert": "--format ark --out-dir tracks ../gvp.aai wav.scp",
    "ema-score": ". scp:tracks/tracks.scp scores.tsv",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "scaling", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--tools", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, for reuse")
    args = parser.parse_args()
    use_checkout()
    limit_threads(1, 1)
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        directory = (args.keep or Path(scratch)).resolve()
        sample = Inputs(directory, 0).get_sample()
        if not (directory / "noise").exists():
            run_shell(MODELS, directory, sample)
        # A child's peak memory starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            for shape in (name for name in args.shapes if not (directory / name).exists()):
                pool.submit(write_shape, sample, directory / shape, *SHAPES[shape]).result()
        os.environ["SAMPLE"] = str(sample)
        print(f"{describe_machine()}. Simulated data. CPU s, and peak MB.\n")
        print("| Tool |", " | ".join(args.shapes), "|\n|---|" + "--:|" * len(args.shapes))
        for tool in args.tools:
            cells = (
                _measure_cost(f"{tool} {COMMANDS[tool]}", directory / shape)
                for shape in args.shapes
            )
            print(f"| `{tool}` |", " | ".join(cells), "|", flush=True)


def _measure_cost(line: str, directory: Path) -> str:
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(["bash", "-c", line], cwd=directory, stdout=log, stderr=log)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            log.seek(0)
            print(f"{directory.name}: {log.read()[-500:]}", file=sys.stderr)
            return "failed"
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    main()
