"""slurm.sh on mock Slurm programs, for the conditions that a private Slurm cannot produce."""

import os
import subprocess
import time

import pytest

# The job starts after $START_DELAY on the cluster `other`, unless $VANISH is set.
SBATCH = """#!/usr/bin/env bash
script=${*: -1}
if [ -z "${VANISH-}" ]; then
  touch "$MOCK/queued"
  export SLURM_ARRAY_TASK_ID=1
  (sleep "${START_DELAY-0}"; bash "$script"; rm -f "$MOCK/queued") &>/dev/null &
fi
echo '12;other'
"""
SQUEUE = """#!/usr/bin/env bash
[[ " $* " == *" --clusters=other "* && -z ${SQUEUE_PARTITION-}${HIDDEN-} ]] || exit 0
echo 'CLUSTER: other'
[ ! -e "$MOCK/queued" ] || echo '12 (null)'
"""
SCANCEL = """#!/usr/bin/env bash
echo "$*" >"$MOCK/cancelled"
rm "$MOCK/queued"
"""


@pytest.fixture
def start_slurm_job(root, tmp_path):
    def start(name, *command, **variables):
        (directory := tmp_path / name).mkdir()
        for program, text in ("sbatch", SBATCH), ("squeue", SQUEUE), ("scancel", SCANCEL):
            (directory / program).write_text(text)
            (directory / program).chmod(0o755)
        env = os.environ | {"PATH": f"{directory}:{os.environ['PATH']}", "MOCK": str(directory)}
        return subprocess.Popen(
            [root / "utils/slurm.sh", "--sbatch", "--clusters=one,other", "a.log", *command],
            cwd=directory,
            env=env | {"PYAAI_FILE_TIMEOUT": "2", **variables},
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def test_a_job_fails_only_if_neither_squeue_nor_its_files_show_it(start_slurm_job):
    """The cases run at the same time, because each waits for several calls of squeue."""
    successful = [
        start_slurm_job("pending", "true", START_DELAY="12", SQUEUE_PARTITION="gpu"),
        start_slurm_job("unlisted", "sleep", "12", HIDDEN="1"),
        start_slurm_job("late files", "true", START_DELAY="12", HIDDEN="1", PYAAI_FILE_TIMEOUT=""),
    ]
    lost = start_slurm_job("lost", "true", VANISH="1")
    assert "failed; it wrote no log" in lost.communicate(timeout=60)[1] and lost.returncode == 1
    for process in successful:
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)


def test_an_interruption_cancels_the_job_on_its_cluster(start_slurm_job, tmp_path):
    process = start_slurm_job("job", "sleep", "60")
    deadline = time.monotonic() + 30
    while not (tmp_path / "job/a.log").exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    time.sleep(0.5)
    process.terminate()
    process.communicate(timeout=30)
    assert (tmp_path / "job/cancelled").read_text() == "--clusters=other --quiet 12\n"


def test_private_slurm_rejects_a_node_without_cores(run_tool, root):
    result = run_tool(root / "utils/private_slurm.sh", "--cpus", 0, "true", check=False)
    assert result.returncode
    assert "--cpus" in result.stderr
