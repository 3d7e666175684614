"""The functions of utils/recipe.sh, in a toy recipe. test_stages.py covers staleness in detail."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pyaai.evaluation.score_files import write_scores
from pyaai.evaluation.scores import Score, ScoreSet
from pyaai.evaluation.tsv import read_tsv

RECIPE = """#!/usr/bin/env bash
# A toy recipe.
set -euo pipefail
order=1 mode=plain width=1 overrides= sources=()
. "$(dirname "$0")/../../utils/recipe.sh"
system hmm
system gvp-p1 hmm
system gvp-p1-bic gvp-p1
system dnn
declare_config frontend
declare_option width dnn
choose_systems
start_recipe order overrides sources
fault=${FAULT-}

train() {
  [ "$fault" != "$1" ]
  echo "training $2 for $1 with $cmd" >&2
  $cmd "$exp/$2/$1/log" echo "$corpus" "$nj" '>' "$exp/$2/$1/model"
  [ ! -f "$PYAAI_CALLER/$2.tsv" ] || cp "$PYAAI_CALLER/$2.tsv" "$exp/$2/scores.tsv"
}

if stage 1 "Prepare"; then
  mkdir -p "$data/train"
  printf '%s x\\n' 'a$b' 李 c >"$data/train/spk2utt"
  [ "$fault" != slow ] || sh -c 'sleep 60 >"$0"; true' "$work/alive"
fi
if stage 2 "Train the HMM" hmm; then for_each_speaker train hmm; fi
if stage 3 "Train the rest" 'gvp-*' dnn; then
  for name in $(to_build 'gvp-*' dnn); do for_each_speaker train "$name"; done
fi
finish_recipe
"""
NO_FLOCK = """
import errno, fcntl
def fail(*_):
    raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = fail
"""


@pytest.fixture
def recipe(root, tmp_path):
    """A recipe in a checkout whose path has a space, using the tests' own environment."""
    checkout = tmp_path / "check out"
    shutil.copytree(root / "utils", checkout / "utils")
    (checkout / "utils/make_env.sh").write_text(f"#!/bin/sh\necho '{Path(sys.executable).parent}'")
    (checkout / "steps").mkdir()
    (checkout / "steps/make_report.sh").write_text('#!/bin/sh\ntouch "$5/report.html"\n')
    (checkout / "steps/make_report.sh").chmod(0o755)
    for name in ("bin", "pyaai"):
        (checkout / name).symlink_to(root / name)
    directory = checkout / "egs/toy"
    (directory / "conf").mkdir(parents=True)
    for name in ("path.sh", "cmd.sh"):
        shutil.copy(root / "egs/mandarin_ema" / name, directory)
    (directory / "run.sh").write_text(RECIPE)
    for name in ("corpus a", "corpus b", "overrides"):
        (tmp_path / name).mkdir()
    return directory


@pytest.fixture
def run_recipe(recipe, tmp_path, run_tool):
    def run(*args, fails=False, fault=""):
        script = recipe.relative_to(tmp_path) / "run.sh"
        env = os.environ | {"PYAAI_CORES": "2", "FAULT": fault}
        result = run_tool(
            "bash", script, "--work", "my work", *args, check=not fails, cwd=tmp_path, env=env
        )
        assert bool(result.returncode) == fails
        return result.stderr + result.stdout.decode()

    return run


def list_built_systems(tmp_path):
    return sorted(path.name for path in tmp_path.glob("my work/exp/*"))


def list_run_stages(output):
    return re.findall(r"== Stage (\d)(?!.*finished earlier)", output)


def list_trained_systems(output):
    return sorted(set(re.findall(r"training (\S+)", output)))


def test_dependencies_are_built_for_every_speaker_and_only_once(run_recipe, tmp_path):
    run_recipe("--corpus", "corpus a", "--systems", "gvp-p1", "--nj", 4)
    assert list_built_systems(tmp_path) == ["gvp-p1", "hmm"]
    for speaker in ("a$b", "李", "c"):
        model = tmp_path / "my work/exp/hmm" / speaker / "model"
        assert model.read_text() == f"{tmp_path.resolve() / 'corpus a'} 2\n"
    output = run_recipe("--corpus", f"{tmp_path}/./corpus a/", "--nj", 3)
    assert list_run_stages(output) == ["3"]
    assert list_trained_systems(output) == ["dnn", "gvp-p1-bic"]


def test_stage_options(run_recipe, tmp_path):
    assert "stage 1 (Prepare) has not finished" in run_recipe("--stage", 3, fails=True)
    assert list_run_stages(run_recipe("--stop-stage", 2)) == ["1", "2"]
    assert list_run_stages(run_recipe("--stage", 3, "--systems", "dnn")) == ["3"]
    assert list_built_systems(tmp_path) == ["dnn", "hmm"]


def test_a_failed_stage_resumes_with_the_unfinished_speakers(run_recipe, tmp_path):
    options = "--systems", "hmm", "--nj", 1
    assert "stage 2 did not finish" in run_recipe(*options, fault="c", fails=True)
    assert re.findall(r"training hmm for (\S+)", run_recipe(*options)) == ["c"]
    run_recipe(*options, "--stage", 2, fault="c", fails=True)
    shutil.rmtree(tmp_path / "my work/exp/hmm/李")
    assert run_recipe(*options).count("training hmm") == 3


def test_only_the_systems_whose_inputs_changed_are_rebuilt(run_recipe, recipe, tmp_path):
    options = ["--systems", "gvp-p1 dnn"]
    run_recipe(*options)

    (recipe / "conf/dnn.conf").write_text("# Only a comment.\n")
    for script in recipe / "run.sh", recipe / "../../steps/make_report.sh":
        script.write_text(script.read_text() + "\n# A comment.\n")
    (recipe / "cmd.sh").write_text("cmd='run.sh --mem 1G'")
    assert not list_run_stages(run_recipe(*options))

    (tmp_path / "overrides/hmm.conf").write_text("--states=3")
    output = run_recipe(*options, "--overrides", tmp_path / "overrides")
    assert list_trained_systems(output) == ["gvp-p1", "hmm"] and "hmm.conf has changed" in output
    assert sorted(os.listdir(tmp_path / "my work/previous.1/exp")) == ["gvp-p1", "hmm"]

    options += ["--overrides", tmp_path / "overrides", "--width", 2]
    assert list_trained_systems(run_recipe(*options)) == ["dnn"]
    output = run_recipe(*options, "--mode", "other", "--stop-stage", 1)
    assert list_run_stages(output) == ["1"] and "--mode has changed" in output


@pytest.mark.parametrize("change", ["contents", "repeated option"])
def test_outputs_of_other_settings_are_set_aside(run_recipe, tmp_path, change):
    options = ["--corpus", "corpus a", "--sources", "first", "--sources", tmp_path / "corpus b"]
    run_recipe(*options, "--systems", "dnn")
    (tmp_path / ("corpus a" if change == "contents" else "corpus b") / "new.wav").touch()
    assert "was made with --" in run_recipe(*options, "--stage", 2, fails=True)
    assert "previous.1" in run_recipe(*options, "--systems", "hmm")
    assert list_built_systems(tmp_path) == ["hmm"]
    assert (tmp_path / "my work/previous.1/exp/dnn/c/model").exists()


def test_the_tables_hold_the_current_scores_in_the_declared_order(run_recipe, tmp_path):
    def list_table_systems():
        return [row["system"] for _, row in read_tsv(tmp_path / "my work/results.tsv")]

    for system in ("dnn", "hmm"):
        scores = ScoreSet({"system": system}, [Score("c", "c-1", "jaw_z", 9, 1.25, 0.5, 0.9)])
        write_scores(tmp_path / f"{system}.tsv", [scores])
    assert "1.250" in run_recipe("--systems", "dnn hmm")
    assert list_table_systems() == ["hmm", "dnn"]
    assert (tmp_path / "my work/report.html").exists()

    (tmp_path / "my work/data/train/spk2utt").write_text("c x\n")
    output = run_recipe("--systems", "dnn", "--stage", 2)
    assert list_table_systems() == ["dnn"]
    assert "hmm" not in (tmp_path / "my work/differences.tsv").read_text()
    assert "omit the stale scores of hmm, because data/train/spk2utt has changed" in output


def test_the_job_limit_is_divided_among_speakers(run_recipe):
    output = run_recipe("--systems", "hmm", "--nj", 9, "--cmd", "run.sh --max-jobs-run 4")
    assert output.count("with run.sh --max-jobs-run 4 --max-jobs-run 2") == 3


def test_a_directory_with_the_users_data_is_refused(run_recipe, tmp_path):
    (tmp_path / "my work/data").mkdir(parents=True)
    assert "was not made by a recipe" in run_recipe(fails=True)
    assert os.listdir(tmp_path / "my work") == ["data"]


@pytest.mark.parametrize("has_flock", [True, False])
def test_one_run_at_a_time_until_it_is_killed(run_recipe, recipe, tmp_path, monkeypatch, has_flock):
    if not has_flock:
        (tmp_path / "sitecustomize.py").write_text(NO_FLOCK)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (work := tmp_path / "my work").mkdir()
    os.mkfifo(work / "alive")
    command = ["bash", recipe / "run.sh", "--work", work]
    first = subprocess.Popen(command, env=os.environ | {"FAULT": "slow"}, start_new_session=True)
    with open(work / "alive") as alive:
        assert "another run is using" in run_recipe(fails=True)
        start_time = time.monotonic()
        # SIGTERM makes the recipe stop its jobs; SIGKILL leaves its claim on the lock behind.
        first.terminate() if has_flock else os.killpg(first.pid, signal.SIGKILL)
        alive.read()
    assert first.wait() != 0 and time.monotonic() - start_time < 30
    run_recipe("--stop-stage", 1)
    assert (work / ".recipe/lock.d").exists() != has_flock
    assert not list(work.glob(".recipe/lock.d/*"))


def test_a_runner_is_found_from_the_callers_directory(run_recipe, tmp_path):
    (tmp_path / "queue").write_text('#!/bin/sh\necho "queued $1"; shift; exec run.sh "$@"\n')
    (tmp_path / "queue").chmod(0o755)
    assert run_recipe("--cmd", "./queue --big", "--systems", "hmm").count("queued --big") == 3


def test_help_lists_the_common_options(run_recipe):
    output = run_recipe("--help")
    assert output.startswith("A toy recipe.") and "--stop-stage N" in output


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--systems", "hmm gvp"], "run.sh: error: unknown system 'gvp'; this recipe has: hmm gvp"),
        (["--systems", "hmm", "dnn"], "unexpected argument 'dnn'"),
        (["--corpus", "nowhere"], "nowhere: there is no such"),
        (["--stage", "two"], "--stage must be a whole number"),
        (["--stage", 3, "--stop-stage", 2], "--stop-stage must be a whole number from 3"),
        (["--cmd", "absent.pl"], "cannot find the job runner"),
        (["--overrides", "../overrides"], "did you mean ../overrides/dnn.conf?"),
    ],
)
def test_invalid_options_are_refused_before_any_work(run_recipe, tmp_path, args, message):
    (tmp_path / "overrides/dnn.cfg").write_text("--epochs=1")
    assert message in run_recipe(*args, fails=True)
    assert not (tmp_path / "my work").exists()
