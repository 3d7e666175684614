"""ema-sync on a directory whose EMA is a model's own output, delayed by known lags."""

from dataclasses import replace

import numpy as np
import pytest

import pyaai
from pyaai.evaluation.tsv import read_tsv
from pyaai.formats.audio import Audio, read_audio
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.tables.keyed import read_keyed

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")

LAGS_S = {"a-1": 0, "a-2": 0, "a-3": -0.3, "b-1": 0.1, "b-2": 0.1, "b-3": 0.17}


@pytest.fixture(scope="module")
def model(root):
    return root / "tests/reliability/stored/format-1/dnn.aai"


@pytest.fixture(scope="module")
def data(model, tmp_path_factory):
    speech, loaded, utterances = (
        read_audio(model.with_name("speech.flac")),
        pyaai.load_model(model),
        [],
    )
    for index, (key, lag_s) in enumerate(LAGS_S.items()):
        audio = Audio(np.roll(speech.samples, 5000 * index), speech.rate)
        track = loaded.invert(audio.samples, audio.rate)
        track = replace(track, times=track.times + lag_s, values=2 * track.values + 20)
        utterances.append(Utterance(key, key[0], audio, track.select(track.channels[1:])))
    data = write_data_dir(tmp_path_factory.mktemp("data"), utterances)
    (data.path / "targets.scp").write_text((data.path / "ema.scp").read_text())
    return data


def read_rows(path):
    return {row["utterance"]: row for _, row in read_tsv(path)}


def test_lags_are_reported_and_corrected(run_tool, model, data, tmp_path):
    output = run_tool(
        "ema-sync", f"--out-dir={tmp_path}/synced", model, data.path, tmp_path / "lags"
    )
    rows = read_rows(tmp_path / "lags")
    assert list(rows["a-1"])[:3] == ["utterance", "speaker", "lag_s"]
    assert {key: float(row["lag_s"]) for key, row in rows.items()} == pytest.approx(
        LAGS_S, abs=0.004
    )
    assert [row["status"] for row in rows.values()] == ["ok"] * 2 + ["out_of_step"] * 4
    assert float(rows["b-3"]["speaker_lag_s"]) == pytest.approx(0.1, abs=0.004)
    lines = [line for line in output.stdout.decode().splitlines() if line.startswith("unsync")]
    assert [line.split()[1] for line in lines] == ["a-3:", "b-3:"] and lines[0].endswith("early")

    corrected = dict(DataDir(tmp_path / "synced").tracks())
    assert [track.times[0] for track in corrected.values()] == pytest.approx(
        [0.0125] * 6, abs=0.004
    )
    assert not (tmp_path / "synced/targets.scp").exists()


def test_a_speaker_wide_lag_fails_the_check(run_tool, model, data, tmp_path):
    options = ["--max-speaker-lag=0.06", "--tolerance=0.2", "--max-lag=0.25", "--device=cpu"]
    options += ["--correct=speaker", f"--out-dir={tmp_path}/synced"]
    result = run_tool("ema-sync", *options, model, data.path, tmp_path / "lags", check=False)
    assert result.returncode == 1 and "speaker b, the EMA is 0.10" in result.stderr
    assert "speaker a" not in result.stderr
    rows = read_rows(tmp_path / "lags")
    assert rows["b-3"]["status"] == "ok" and not abs(float(rows["a-3"]["lag_s"] or 0)) > 0.26
    shifts = list(map(float, read_keyed(tmp_path / "synced/utt2lag").values()))
    assert shifts == pytest.approx([0] * 3 + [0.1] * 3, abs=0.004)


def test_existing_data_is_never_replaced(run_tool, model, data, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    for directory, message in (data.path, "holds the EMA"), (tmp_path, "is not empty"):
        result = run_tool("ema-sync", "--out-dir", directory, model, data.path, "-", check=False)
        assert result.returncode == 1 and message in result.stderr
