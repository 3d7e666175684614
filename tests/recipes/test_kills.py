"""A recipe that is killed at random moments ends with the files of an undisturbed run.

PYAAI_KILLS sets the number of kills; `make test-kills` makes 30.
"""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import pytest

KILL_COUNT = int(os.environ.get("PYAAI_KILLS", 1))
SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]


@pytest.fixture
def start_recipe(root, tmp_path):
    overrides = tmp_path / "overrides"
    overrides.mkdir()
    (overrides / "states.conf").write_text("--passes=1\n")
    (overrides / "networks.conf").write_text("--epochs=30\n--patience=30\n--dropout=0.1\n")
    options = ["--systems", "gvp-p1 dnn", "--sentences", "8", "--use-text", "false", "--nj", "1"]
    command = [root / "egs/mandarin_ema/run.sh", *options, "--overrides", overrides, "--work"]

    def start(work):
        with open(tmp_path / "output", "w") as output:
            return subprocess.Popen(
                [*command, work],
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    return start


def read_results(work):
    paths = [work / "results.tsv", *work.glob("models/*/*.aai"), *work.glob("exp/**/scores.tsv")]
    return {path.relative_to(work): path.read_bytes() for path in paths}


def test_kills_do_not_change_the_results(start_recipe, tmp_path):
    output, start_time = tmp_path / "output", time.monotonic()
    assert start_recipe(tmp_path / "reference").wait() == 0, output.read_text()
    duration, expected = time.monotonic() - start_time, read_results(tmp_path / "reference")
    assert len(expected) == 8

    rng, kill_count, run_index = random.Random(0), 0, 0
    while kill_count < KILL_COUNT:
        process = start_recipe(work := tmp_path / f"work {run_index}")
        with suppress(subprocess.TimeoutExpired):
            assert process.wait(rng.uniform(0, duration / 2)) == 0, output.read_text()
            assert read_results(work) == expected
            run_index += 1
            continue
        os.killpg(process.pid, signal_number := rng.choice(SIGNALS))
        process.wait()
        kill_count += 1
        stages = [line for line in output.read_text().splitlines() if line.startswith("== ")]
        print(f"kill {kill_count}: {signal_number.name} in {work.name},", *stages[-1:])

    # One more kill comes during the network's training, so that its checkpoint is needed.
    process = start_recipe(work)
    while process.poll() is None and not any(work.glob("exp/dnn/*/*.checkpoint")):
        time.sleep(0.02)
    if was_training := process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert start_recipe(work).wait() == 0, output.read_text()
    assert output.read_text().count("(finished earlier)") >= 4, output.read_text()
    assert not was_training or "resuming after" in (work / "exp/dnn/sim1/log/train.log").read_text()
    assert read_results(work) == expected
    print(f"{kill_count + was_training} kills; {run_index + 1} runs gave the reference files")
