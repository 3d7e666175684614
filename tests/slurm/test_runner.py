import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

RECIPE = """#!/usr/bin/env bash
set -euo pipefail
. "$ROOT/utils/recipe.sh"
start_recipe
sleep_in_jobs() { $cmd JOB=1:2 "$exp/$1/JOB.log" sleep 99; }
if stage 1 "Wait"; then for_each sleep_in_jobs a b c; fi
finish_recipe
"""


@pytest.fixture
def directory(tmp_path):
    (path := tmp_path / 'it\'s $a "%j" 舌 JOB').mkdir()
    return path


@pytest.fixture
def run_slurm(root, directory, run_tool):
    return lambda *args, **options: run_tool(
        root / "utils/slurm.sh", *args, cwd=directory, **options
    )


def list_queued_jobs():
    command = ["squeue", "--noheader", "--array", "--format=%i", "--states=PD,R"]
    return subprocess.run(command, capture_output=True, check=True).stdout.split()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_the_daemons_listen_on_loopback_alone():
    ports = re.findall(r"Port=(\d+)", Path(os.environ["SLURM_CONF"]).read_text())
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    for port in ports:
        addresses = re.findall(rf": (\w+):{int(port):04X} \S+ 0A ", tables)
        assert addresses and all(re.fullmatch(r"\w{6}7F", address) for address in addresses)
    assert len(ports) == 2


def test_an_array_keeps_its_arguments_as_text(run_slurm, directory):
    words = ["a b", "$(touch made)", "it's", '"', "*", "", "舌尖", "a|b", "%a", "\\", "a\nb"]
    run_slurm(
        "JOB=2:4",
        directory / "log/JOB.log",
        "printf",
        "<%s>",
        *words,
        "JOB",
        "|",
        "cat",
        ">",
        "oJOB",
    )
    for job in "234":
        assert (directory / f"o{job}").read_text() == "".join(f"<{word}>" for word in [*words, job])
    assert sorted(os.listdir(directory / "log")) == ["2.log", "3.log", "4.log"]


def test_requests_reach_slurm_and_the_job(run_slurm, directory):
    options = ["--mem", "2G", "--num-threads", 3, "--gpu", 1, "--time", 7, "--partition", "main"]
    script = "scontrol show job $SLURM_JOB_ID; echo threads=$OMP_NUM_THREADS"
    run_slurm(*options, "--sbatch", "--nice=5", "a.log", "sh", "-c", script)
    expected = {"MinMemoryNode=2G", "CPUs/Task=3", "TimeLimit=00:07:00", "Nice=5", "threads=3"}
    output = (directory / "a.log").read_text()
    assert expected <= set(output.split()) and re.search(r"TresPerNode=gres.gpu.1", output)


def test_parallel_jobs_are_limited(run_slurm, directory):
    job = "echo 1 >>count; sleep 1; echo -1 >>count"
    run_slurm("--max-jobs-run", 2, "JOB=1:4", "JOB.log", "sh", "-c", job)
    increments = list(map(int, (directory / "count").read_text().split()))
    assert len(increments) == 8 and max(sum(increments[:end]) for end in range(8)) <= 2


def test_a_failure_shows_its_log_and_cancels_the_rest(run_slurm):
    job = "[ JOB = 2 ] || sleep 99; echo the cause; exit 3"
    result = run_slurm("JOB=1:3", "JOB.log", "sh", "-c", job, "|", "cat", check=False, timeout=60)
    assert result.returncode == 1 and "job 2 failed; 2.log ends" in result.stderr
    assert result.stderr.count("    the cause") == 1 and not list_queued_jobs()


def test_a_job_that_slurm_ends_is_a_failure(run_slurm):
    result = run_slurm(
        "a.log", "sh", "-c", "scancel $SLURM_JOB_ID; sleep 99", check=False, timeout=60
    )
    assert result.returncode == 1 and "a.log ends" in result.stderr


def test_an_impossible_request_is_refused(run_slurm, directory):
    result = run_slurm("--mem", "999G", "a.log", "true", check=False)
    assert result.returncode == 1 and "Slurm refused the jobs" in result.stderr
    assert not os.listdir(directory)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_recipe_leaves_no_jobs_to_the_next(root, directory, run_tool, signal_number):
    (directory / "run.sh").write_text(RECIPE)
    (directory / "cmd.sh").write_text("cmd=slurm.sh")
    (directory / "path.sh").write_text('. "$ROOT/utils/path.sh"')
    command = ["bash", directory / "run.sh", "--work", directory / "work", "--nj", "6"]
    env = os.environ | {"ROOT": str(root), "PYAAI_CORES": "1"}
    with subprocess.Popen(
        command,
        env=env,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # All three calls are in the queue at once, though this machine is given one core.
        wait_until(lambda: len(list_queued_jobs()) == 6)
        (os.kill if signal_number == signal.SIGTERM else os.killpg)(process.pid, signal_number)
    if signal_number == signal.SIGKILL:
        assert len(list_queued_jobs()) == 6
        run_tool(*command, "--stage", 0, "--stop-stage", 0, env=env)
    assert not list_queued_jobs()
