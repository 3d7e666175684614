import os
import pty
import signal
import subprocess
import time

import pytest


@pytest.fixture
def run_jobs(root, tmp_path, run_tool):
    def run(*args, check=True, cores=2, **variables):
        env = {name: text for name, text in os.environ.items() if not name.endswith("_THREADS")}
        env |= {"PYAAI_CORES": str(cores), **variables}
        return run_tool(root / "utils/run.sh", *args, check=check, cwd=tmp_path, env=env)

    return run


def read_job_output(log):
    return [line for line in log.read_text().splitlines() if not line.startswith("# ")]


def test_jobs_are_numbered_and_piped(run_jobs, tmp_path):
    options = ["--mem", "2G", "--gpu", 0, "--num-threads", 1]
    run_jobs(
        *options, "JOB=2:4", "log/JOB.log", "echo", "aJOB.JOB", "|", "tr", "a", "b", ">", "oJOB"
    )
    assert [(tmp_path / f"o{n}").read_text() for n in (2, 3, 4)] == ["b2.2\n", "b3.3\n", "b4.4\n"]
    assert sorted(os.listdir(tmp_path / "log")) == ["2.log", "3.log", "4.log"]


def test_arguments_are_not_evaluated(run_jobs, tmp_path):
    words = ["a b", "$(touch made)", "it's", '"', "*", "", "舌尖", "a|b", "~", "JOB", "#", "{a,b}"]
    run_jobs("a.log", "printf", "<%s>\\n", *words)
    assert read_job_output(tmp_path / "a.log") == [f"<{word}>" for word in words]


@pytest.mark.parametrize("name", ["JOB", "my JOBS, 2"])
def test_a_directory_named_job_keeps_its_name(run_jobs, tmp_path, name):
    work = tmp_path / name
    work.mkdir()
    pattern = "ark,scp:{work}/a.{job}.ark,{work}/split/{job}/a.scp"
    run_jobs("JOB=1:2", work / "log/JOB.log", "echo", pattern.format(work=work, job="JOB"))
    assert read_job_output(work / "log/2.log") == [pattern.format(work=work, job=2)]


def test_a_failure_inside_a_pipe_shows_the_log_and_stops_the_queue(run_jobs, tmp_path):
    result = run_jobs("JOB=1:5", "JOB.log", "ls", "absent", "|", "cat", check=False, cores=1)
    assert result.returncode == 1
    assert "job 1 failed; 1.log ends" in result.stderr and "No such file" in result.stderr
    assert os.listdir(tmp_path) == ["1.log"]


@pytest.mark.parametrize(("options", "max_jobs"), [([], 3), (["--max-jobs-run", 2], 2)])
def test_the_number_of_parallel_jobs(run_jobs, tmp_path, options, max_jobs):
    job = "echo 1 >>count; sleep 0.5; echo -1 >>count"
    run_jobs(*options, "JOB=1:4", "JOB.log", "sh", "-c", job, cores=3)
    increments = list(map(int, (tmp_path / "count").read_text().split()))
    assert len(increments) == 8
    assert max(sum(increments[:end]) for end in range(8)) == max_jobs


@pytest.mark.parametrize(
    ("args", "variables", "threads"),
    [
        (["JOB=1:1"], {}, 8),
        (["JOB=1:3"], {}, 2),
        (["JOB=1:1"], {"OMP_NUM_THREADS": "3"}, 3),
        (["--num-threads", 4, "JOB=1:3"], {}, 4),
        (["--num-threads", 99, "JOB=1:1"], {}, 8),
    ],
)
def test_threads_never_exceed_the_cores(run_jobs, tmp_path, args, variables, threads):
    run_jobs(*args, "JOB.log", "env", cores=8, **variables)
    limits = {f"{library}_NUM_THREADS={threads}" for library in ("OMP", "OPENBLAS", "NUMBA")}
    assert limits <= set(read_job_output(tmp_path / "1.log"))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["JOB=1:0", "JOB.log", "true"], "the last job in JOB=1:0"),
        (["JOB=1:", "JOB.log", "true"], "the last job in JOB=1:"),
        (["JOB=1:2", "a.log", "true"], "needs JOB in it"),
        (["a.log"], "Usage"),
    ],
)
def test_invalid_arguments_are_named(run_jobs, args, message):
    result = run_jobs(*args, check=False)
    assert result.returncode == 1 and message in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_jobs(root, tmp_path, signal_number):
    os.mkfifo(tmp_path / "alive")
    job = ["sh", "-c", "sleep 60 >alive; true", "|", "cat"]
    process = subprocess.Popen(
        [root / "utils/run.sh", "a.log", *job],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open(tmp_path / "alive") as alive:
        start_time = time.monotonic()
        process.send_signal(signal_number)
        alive.read()
    assert time.monotonic() - start_time < 30
    assert process.wait() == 128 + signal_number


def test_a_terminal_sees_the_progress_of_a_long_job(root, tmp_path):
    controller, terminal = pty.openpty()
    job = "echo epoch 7; until [ -e seen ]; do sleep 0.2; done"
    command = [root / "utils/run.sh", "a.log", "sh", "-c", job]
    with subprocess.Popen(command, cwd=tmp_path, stderr=terminal):
        progress_line = os.read(controller, 200)
        (tmp_path / "seen").touch()
    os.close(controller)
    os.close(terminal)
    assert b"a.log epoch 7" in progress_line
