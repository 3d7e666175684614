"""Time pyaai beside its peers on simulated data, check the outputs, and print a Markdown table.

Example: make bench BENCH="--scale 0.1 mfcc mlpg"
"""

import argparse
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.environment import describe_machine, limit_threads, use_checkout
from benchmarks.inputs import Inputs
from benchmarks.peers import WORK
from benchmarks.rows import run_row
from benchmarks.table import HEADER, Comparison, format_failure_row

# The module of each row, and whether it gets one thread only.
ROWS = {
    "mfcc": ("features", False),
    "pipe": ("features", False),
    "alignment": ("alignment", True),
    "gvp": ("gvp", True),
    "mlpg": ("mlpg", True),
    "logmmse": ("enhancement", True),
    "dnn": ("dnn", False),
    "encoder": ("encoder", False),
    "startup": ("startup", False),
    "sentence": ("startup", False),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help=f"any of {' '.join(ROWS)} (default: all)")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="fraction of the data (default: 1)"
    )
    parser.add_argument(
        "--cores", type=int, default=2, help="maximum threads for each program (default: 2)"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, for reuse")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no such row: {min(unknown)}; choose from {' '.join(ROWS)}")
    if not (0 < args.scale <= 10 and args.cores > 0):
        parser.error("--scale must be above 0 and at most 10, and --cores at least 1")

    use_checkout()
    WORK.mkdir(exist_ok=True)
    lines, failed = [HEADER], False
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        directory = (args.keep or Path(scratch)).resolve() / f"scale-{args.scale:g}"
        directory.mkdir(parents=True, exist_ok=True)
        for row in args.rows or ROWS:
            print(f"benchmarks: {row}", end="", file=sys.stderr, flush=True)
            start = time.perf_counter()
            limit_threads(1 if ROWS[row][1] else args.cores, args.cores)
            try:
                # A separate process applies the thread limit and isolates a crash.
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    future = pool.submit(run_row, ROWS[row][0], row, Inputs(directory, args.scale))
                    lines += map(Comparison.format_row, future.result())
            except Exception as error:
                traceback.print_exception(error)
                lines.append(format_failure_row(row, error))
                failed = True
            print(f", {time.perf_counter() - start:.0f} s", file=sys.stderr)
    print(f"{describe_machine()}. Simulated data, scale {args.scale:g}.\n", *lines, sep="\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
