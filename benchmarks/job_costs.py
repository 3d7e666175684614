"""Measure the cost of jobs and of summing statistics, and extrapolate to 100 hours on 100 cores.

Example: utils/private_slurm.sh python3 -m benchmarks.job_costs

It trains the triphone HMM and the GVP-HMM on two amounts of simulated speech, through a runner
that records the CPU time of each job. A line through the two times gives each job's fixed cost and
its cost for an hour of speech.
"""

import os
import re
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import make_program, measure_time, run_shell, time_alternately
from pyaai.models.base import load_model
from pyaai.models.hmm.accumulators import save_stats
from pyaai.models.hmm.gvp import GvpStats
from pyaai.tables.datadir import DataDir
from pyaai.tables.kinds import ALIGNMENT
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter

ROOT = Path(__file__).resolve().parents[1]
SENTENCES = (20, 300)
HOURS, JOBS, STATES = 100, 100, 2500
TIMED_RUNNER = """#!/usr/bin/env bash
TIMEFORMAT="%U %S $1 $2"
{ time run.sh "$@" 2>&3; } 3>&2 2>>"$JOB_TIMES"
"""


def measure_job_times(data: Path, directory: Path) -> dict[tuple[str, bool], float]:
    """Return the CPU seconds of each job, by its log's name and whether it is an array."""
    os.environ["JOB_TIMES"] = str(times := data / "times")
    options = "--nj", 1, "--cmd", directory / "timed"
    for step, *words in (
        ("make_feats", data),
        ("train_hmm", "--use-text", "true", data, data / "hmm"),
        ("train_gvp", data, data / "hmm", data / "gvp"),
    ):
        make_program(ROOT / f"steps/{step}.sh", *options, *words)()
    seconds_by_job: dict[tuple[str, bool], float] = defaultdict(float)
    for line in times.read_text().splitlines():
        user, system, start = line.split(maxsplit=2)
        name = re.findall(r"(\w+)/log/(\S+)\.log", start)[0]
        seconds_by_job["/".join(name), start.startswith("JOB=")] += float(user) + float(system)
    return seconds_by_job


def measure_sum_costs(data: Path, directory: Path) -> dict[str, tuple[float, float]]:
    """Return the MB of a file of each kind of statistics, and the CPU seconds to add one."""
    model, features = directory / "full.aai", f"scp:{data}/feats.scp"
    rng = np.random.default_rng(0)
    with TableWriter(states := f"ark:{directory}/states", ALIGNMENT) as writer:
        for key, matrix in read_table(features):
            writer.write(key, rng.integers(STATES, size=len(matrix)))
    make_program("hmm-init", "--states", STATES, "--alignments", states, data, model)()
    make_program("gvp-hmm-init", model, features, model)()
    gvp = load_model(model).inverter.cross_stream_model  # type: ignore[attr-defined]
    save_stats(directory / "GVP", GvpStats.zeros(gvp), model)
    # Discovered states count every transition, so the triphones' own file is scaled up instead.
    hmm, targets = data / "hmm/final.aai", f"scp:{data}/targets.scp"
    posteriors = "--posteriors", hmm, features, targets, f"scp:{data}/hmm/post.scp"
    make_program("hmm-acc-stats", *posteriors, directory / "HMM")()
    senones = load_model(hmm).inverter.hmm.topology.state_count  # type: ignore[attr-defined]
    costs = {}
    for kind, copies, scale in ("HMM", JOBS, STATES / senones), ("GVP", 6, 1):
        one, large_times = (
            measure_time(make_program("hmm-sum-stats", os.devnull, *[directory / kind] * count)).cpu
            for count in (1, copies)
        )
        size = (directory / kind).stat().st_size / 1e6
        costs[kind] = scale * size, scale * (large_times - one) / (copies - 1)
    return costs


def main() -> None:
    os.environ["PYAAI_CORES"] = "1"
    with TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "timed").write_text(TIMED_RUNNER)
        (directory / "timed").chmod(0o755)
        runners = [ROOT / "utils/run.sh", ROOT / "utils/slurm.sh"]
        local, slurm = time_alternately(
            *(make_program(r, directory / "log", "true") for r in runners), rounds=10
        )
        sizes = f"--speakers 1 --train {SENTENCES[1]} --dev 1 --test 1"
        run_shell(f"corpus-simulate {sizes} {{}}", directory)
        small, large = directory / "few", directory / "train"
        make_program("data-subset", "--first", SENTENCES[0], large, small)()
        hours = [sum(a.duration for _, a in DataDir(d).waves()) / 3600 for d in (small, large)]
        small_times, large_times = (
            measure_job_times(small, directory),
            measure_job_times(large, directory),
        )
        sums = measure_sum_costs(large, directory)

    print(f"An empty job: {local.wall:.2f} s with run.sh, {slurm.wall:.2f} s with slurm.sh")
    print(f"CPU seconds, from {hours[0] * 60:.1f} and {hours[1] * 60:.1f} minutes of speech:")
    print(f"{'job':28}{'fixed':>8}{'per hour':>10}{f'{HOURS} h, {JOBS} cores':>20}")
    totals = dict.fromkeys(["arrays", "single jobs", "sums", "scheduling"], 0.0)
    for (job, is_array), seconds in large_times.items():
        per_hour = max(seconds - small_times[job, is_array], 0) / (hours[1] - hours[0])
        # A job that reads only statistics scales with the states, not with the speech.
        reads_data = is_array or job.endswith(("init", "split"))
        per_hour *= reads_data
        fixed = seconds - per_hour * hours[1]
        total = fixed + per_hour * HOURS / (JOBS if is_array else 1)
        print(f"{job:28}{fixed:8.2f}{per_hour:10.1f}{total:20.1f}")
        totals["arrays" if is_array else "single jobs"] += total
        totals["scheduling"] += slurm.wall * (2 if "/acc." in job else 1)
        if "/acc." in job:
            totals["sums"] += JOBS * sums["GVP" if job.startswith("gvp") else "HMM"][1]
    for kind, (size, seconds) in sums.items():
        print(f"Adding one {kind} file of {STATES} states: {size:.0f} MB, {seconds:.3f} s")
    parts = ", ".join(f"{part} {seconds:.0f} s" for part, seconds in totals.items())
    print(f"{HOURS} hours on {JOBS} cores: {sum(totals.values()) / 60:.1f} minutes ({parts})")


if __name__ == "__main__":
    main()
