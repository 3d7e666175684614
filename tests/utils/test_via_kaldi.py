"""Jobs through a mock runner that treats its arguments as Kaldi's queue.pl and slurm.pl do."""

import os
import subprocess

import pytest

# Words without blanks are shell source, the log's name is not quoted, JOB is replaced everywhere,
# only PATH is passed on, and there is no pipefail.
RUNNER = """#!/usr/bin/env python3
import os, subprocess, sys
words = sys.argv[1:]
with open(os.environ["RUNNER_LOG"], "a") as file:
    print(*words, file=file)
while words[0].startswith("-"):
    del words[:2]
first, last = map(int, words[0].removeprefix("JOB=").split(":"))
line = " ".join(word if word.split() == [word] else f'"{word}"' for word in words[2:])
jobs = [
    subprocess.Popen(
        ["bash", "-c", f"( {line} ) &>{words[1]}".replace("JOB", str(job))],
        env={"PATH": os.environ["PATH"]},
    )
    for job in range(first, last + 1)
]
sys.exit(any([job.wait() for job in jobs]))
"""
STEP = """#!/usr/bin/env bash
set -euo pipefail
cmd=run.sh
. "$UTILS/parse_options.sh"
$cmd "$@"
"""


@pytest.fixture(params=["plain", "it's $a 舌 JOB"])
def step(request, root, tmp_path, monkeypatch):
    for name, text in ("queue.pl", RUNNER), ("step.sh", STEP):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    variables = {
        "RUNNER_LOG": tmp_path / "runner.log",
        "UTILS": root / "utils",
        "XDG_CACHE_HOME": tmp_path,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PYTHONPATH", "passed on")
    (directory := tmp_path / request.param).mkdir()
    monkeypatch.chdir(directory)
    return [tmp_path / "step.sh", "--cmd", f"{tmp_path}/queue.pl -q all --num-threads 3", "--"]


def test_arguments_stay_text_and_options_are_passed_on(step, run_tool, tmp_path):
    words = ["a b", "$(touch made)", "it's", '"', "*", "", "舌尖", "a|b;c"]
    script = 'printf "<%s>" "$@" "$PYTHONPATH" "$OMP_NUM_THREADS" >oJOB'
    run_tool(*step, "--mem", "2G", "JOB=1:2", "log/a.JOB.log", "sh", "-c", script, "-", *words)
    for job in "12":
        with open(f"o{job}") as file:
            assert file.read() == "".join(f"<{word}>" for word in [*words, "passed on", 3])
    assert (
        (tmp_path / "runner.log").read_text().startswith("-q all --num-threads 3 --mem 2G JOB=1:2 ")
    )
    assert sorted(os.listdir("log")) == ["a.1.log", "a.2.log"]
    assert not any(tmp_path.glob("pyaai/.*"))


def test_jobs_get_the_environment_except_host_variables_and_secrets(step, run_tool):
    names = ["PYAAI_ENCODER_DIR", "HF_HUB_CACHE", "LD_LIBRARY_PATH", "HF_TOKEN_PATH", "MY_CORPUS"]
    kept = dict.fromkeys(names, "/it's a $path")
    dropped = dict.fromkeys(["SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "HF_TOKEN"], "1")
    run_tool(*step, "a.log", "env", env=os.environ | kept | dropped)
    with open("a.log") as log:
        actual = dict(line.rstrip("\n").partition("=")[::2] for line in log)
    assert kept.items() <= actual.items() and not dropped.keys() & actual.keys()


def test_a_failure_early_in_a_pipe_shows_the_log(step, run_tool):
    result = run_tool(*step, "a.log", "ls", "absent", "|", "cat", check=False)
    assert result.returncode == 1 and "a.log ends" in result.stderr
    assert result.stderr.count("No such file") == 1


def test_a_job_ends_when_its_token_is_removed(step, tmp_path):
    os.mkfifo("alive")
    job = ["a.log", "sh", "-c", "sleep 60 >alive; touch late"]
    (tokens := tmp_path / "tokens").mkdir()
    process = subprocess.Popen([*step, *job], env=os.environ | {"PYAAI_JOB_TOKENS": str(tokens)})
    with open("alive") as alive:
        # This is all that a recipe can do about a job on a node that it cannot signal.
        next(tokens.iterdir()).unlink()
        alive.read()
    assert process.wait() != 0 and not os.path.exists("late")
