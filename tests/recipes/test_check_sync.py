"""The recipes' synchronization check, on EMA that is a tiny model's own output, delayed."""

import os
from dataclasses import replace

import numpy as np
import pytest

import pyaai
from pyaai.evaluation.tsv import read_tsv
from pyaai.formats.audio import Audio, read_audio
from pyaai.tables.datadir import Utterance, write_data_dir

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")

RECIPE = """set -euo pipefail
. "$ROOT/utils/recipe.sh"
start_recipe
data=$corpus
if stage 1 "Check"; then check_synchronization; fi
finish_recipe
"""


@pytest.fixture
def model(root):
    return root / "tests/reliability/stored/format-1/dnn.aai"


@pytest.fixture
def write_corpus(model, tmp_path):
    def write(lags_s, simulated=False):
        speech, utterances = read_audio(model.with_name("speech.flac")), []
        for index, lag_s in enumerate(lags_s):
            audio = Audio(np.roll(speech.samples, 5000 * index), speech.rate)
            track = pyaai.load_model(model).invert(audio.samples, audio.rate)
            track = replace(track, times=track.times + lag_s)
            utterances.append(Utterance(f"anna-{index}", "anna", audio, track))
        return write_data_dir(tmp_path / "corpus/all", utterances, simulated).path

    return write


@pytest.fixture
def run_recipe(root, model, tmp_path, run_tool):
    (tmp_path / "run.sh").write_text(RECIPE)
    (tmp_path / "cmd.sh").write_text("cmd=run.sh")
    (tmp_path / "path.sh").write_text('. "$ROOT/utils/path.sh"')
    command = "bash", "run.sh", "--corpus=corpus", "--work=work", f"--sync-model={model}"
    env = os.environ | {"ROOT": str(root)}
    return lambda *options: run_tool(*command, *options, cwd=tmp_path, env=env, check=False)


def test_an_utterance_that_is_out_of_step_is_listed(write_corpus, run_recipe, tmp_path):
    write_corpus([0.04, 0.04, 0.3])
    result = run_recipe()
    assert result.returncode == 0 and "anna-2" in result.stderr and "anna-1" not in result.stderr
    lags_s = [float(row["lag_s"]) for _, row in read_tsv(tmp_path / "work/exp/sync/all.tsv")]
    assert lags_s == pytest.approx([0.04, 0.04, 0.3], abs=0.003)


def test_a_speaker_wide_lag_of_60_ms_stops_the_recipe(write_corpus, run_recipe):
    write_corpus([-0.06] * 3)
    result = run_recipe()
    assert result.returncode == 1 and "speaker anna" in result.stderr
    assert "--sync-model none" in result.stderr
    assert run_recipe("--sync-model=none").returncode == 0


def test_simulated_data_is_not_checked(write_corpus, run_recipe, tmp_path):
    write_corpus([0.2], simulated=True)
    assert run_recipe().returncode == 0 and not (tmp_path / "work/exp").exists()


def test_data_without_the_models_channels_gets_a_warning(write_corpus, root, model, run_tool):
    data = write_corpus([0.2])
    (data / "channels").write_text("ch5_x\nch5_y\nch5_z\n")
    result = run_tool(root / "steps/check_sync.sh", model, data, data / "lags.tsv")
    assert "predicts none of its channels" in result.stderr
