"""Inverting a long recording, against a linear probe on wav2vec2. Both are barely trained."""

from pathlib import Path

import numpy as np
from transformers import Wav2Vec2Model

from benchmarks.inputs import Inputs
from benchmarks.peer_programs import wav2vec2_probe as peer
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import make_program, run_shell, time_alternately
from pyaai.formats.audio import write_audio
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table

SECONDS = 900
RIDGE = 100.0


def compare_encoder(inputs: Inputs) -> list[Comparison]:
    directory, data = inputs.directory / "encoder", inputs.get_test_set()
    model, probe, wave = directory / "all.aai", directory / "probe.npy", directory / "long.wav"
    if not model.exists():
        directory.mkdir(exist_ok=True)
        _fit_probe(data, probe)
        run_shell(
            "encoder-train --epochs 1 --epoch-steps 20 --warmup-steps 3 {0} {0} {1}", data, model
        )
    write_audio(wave, speech := inputs.concatenate_speech(inputs.scale_amount(SECONDS)))
    ours, theirs = time_alternately(
        make_program("aai-invert", "--out-dir", directory, model, wave),
        make_program("python3", peer.__file__, wave, probe, directory / "peer.csv"),
    )

    expected = np.loadtxt(directory / "peer.csv", delimiter=",")
    actual = np.genfromtxt(directory / "long.csv", delimiter=",", names=True)[1::2][: len(expected)]
    channels = zip(DataDir(data).channels, expected[: len(actual)].T, strict=True)
    correlation = np.mean([np.corrcoef(actual[name], column)[0, 1] for name, column in channels])
    is_complete = abs(len(actual) - speech.duration * 50) <= 2
    outputs = check_agreement(
        is_complete and correlation > 0.3, f"the two models correlate at {correlation:.2f}"
    )
    work = f"`aai-invert` with `encoder`, {speech.duration / 60:.2g} min"
    against = "wav2vec2-base in transformers, linear probe"
    return [Comparison(work, against, ours, theirs, outputs)]


def _fit_probe(data: Path, path: Path) -> None:
    model = Wav2Vec2Model.from_pretrained(peer.CHECKPOINT)
    tracks, rows, targets = dict(read_table(f"scp:{data}/targets.scp")), [], []
    for key, audio in DataDir(data).waves():
        track = tracks[key][::2, : tracks[key].shape[1] // 3]
        rows.append(peer.compute_hidden_states(model, audio.samples)[: len(track)])
        targets.append(track[: len(rows[-1])])
    x, y = np.vstack(rows).astype(np.float64), np.vstack(targets)
    penalties = np.diag([*[RIDGE] * (x.shape[1] - 1), 0])
    np.save(path, np.linalg.solve(x.T @ x + penalties, x.T @ y))
