import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import pyaai
from pyaai.formats.ema import read_ema_file, read_track
from pyaai.models.base import Model, TrainingMetadata, save_model
from pyaai.models.feedforward.network import Network
from pyaai.models.feedforward.options import Architecture
from pyaai.models.feedforward.system import NetworkSystem
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.tables.reader import read_table
from pyaai.training.normalization import Normalizer

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")


@pytest.fixture(scope="module")
def wave(small_corpus):
    return next(iter(read_keyed(small_corpus / "dev/wav.scp").values()))


@pytest.fixture(scope="module")
def model(small_corpus, tmp_path_factory):
    """An untrained network: these tests do not depend on its accuracy."""
    data = DataDir(small_corpus / "dev")
    rng, outputs = np.random.default_rng(0), len(data.channels)
    weights = {
        "layers.0.weight": rng.normal(size=(4, 39)),
        "layers.0.bias": np.zeros(4),
        "layers.1.weight": rng.normal(size=(outputs, 4)),
        "layers.1.bias": np.zeros(outputs),
    }
    normalizers = (Normalizer(np.zeros(size), np.ones(size)) for size in (39, outputs))
    network = Network(
        Architecture(context=0, hidden=(4,), summary_columns=0), *normalizers, weights
    )
    path = tmp_path_factory.mktemp("model") / "all.aai"
    save_model(
        path,
        Model(
            "dnn",
            TrainingMetadata.from_data_dir(data),
            NetworkSystem(
                Frontend(),
                network,
                speaker_normalizers=dict.fromkeys(
                    data.speakers, Normalizer(np.zeros(outputs), np.ones(outputs))
                ),
            ),
        ),
    )
    return path


def test_writes_what_the_api_returns_without_torch(run_tool, model, wave, tmp_path):
    shutil.copy(wave, tmp_path / "a b.1.wav")
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    result = run_tool("aai-invert", "--out-dir", tmp_path / "out", model, tmp_path, env=environment)
    assert "simulated" in result.stderr and "done 1 utterance" in result.stderr
    assert " numpy" in result.stderr and " torch" not in result.stderr
    assert " swift_f0" not in result.stderr
    written, expected = read_track(tmp_path / "out/a b.1.csv"), pyaai.load_model(model).invert(wave)
    assert written.channels == expected.channels
    np.testing.assert_allclose(written.to_matrix(), expected.to_matrix(), atol=1e-3)


def test_bad_files_are_named_and_the_others_are_inverted(run_tool, model, wave, tmp_path):
    (tmp_path / "broken.wav").write_text("not audio")
    soundfile.write(tmp_path / "phone.wav", soundfile.read(wave)[0][::2], 8000)
    soundfile.write(tmp_path / "short.wav", np.zeros(99), 16000)
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 16000)
    out = tmp_path / "out"
    result = run_tool("aai-invert", "--out-dir", out, model, "absent.wav", tmp_path, check=False)
    assert result.returncode == 1 and "4 of 5 failed" in result.stderr
    for message in (
        "absent.wav: No",
        "broken.wav: ",
        "phone.wav: the audio is tele",
        "short.wav: ",
    ):
        assert message in result.stderr
    assert [path.name for path in out.glob("[!.]*")] == ["silent.csv"]
    assert np.isfinite(read_track(out / "silent.csv").values).all()


def test_a_script_with_a_command_and_segments_gives_a_table(run_tool, model, wave, tmp_path):
    (tmp_path / "wav.scp").write_text(f"rec cat '{wave}' |\n")
    (tmp_path / "segments").write_text("one rec 0 0.5\ntwo rec 0.3 1\n")
    (tmp_path / "utt2spk").write_text("one sim1\ntwo unseen\n")
    options = [f"--{name}={tmp_path / name}" for name in ("segments", "utt2spk")]
    options += ["--format=ark", "--tract-variables", "--view", f"--out-dir={tmp_path}/out"]
    result = run_tool("aai-invert", *options, model, tmp_path / "wav.scp")
    assert "unknown to the model: unseen" in result.stderr
    channels = (tmp_path / "out/channels").read_text().split()
    shapes = {key: matrix.shape for key, matrix in read_table(f"scp:{tmp_path}/out/tracks.scp")}
    assert "TTCD" in channels
    assert "<audio" in (tmp_path / "out/two.html").read_text()
    assert shapes == {"one": (48, 1 + len(channels)), "two": (68, 1 + len(channels))}


def test_an_mview_file_holds_the_audio(run_tool, model, wave, tmp_path):
    run_tool("aai-invert", "--format=mat", "--out-dir", tmp_path, model, wave)
    [written] = map(read_ema_file, tmp_path.glob("*.mat"))
    np.testing.assert_array_equal(written.audio.samples, soundfile.read(wave, dtype="float32")[0])
    assert written.track.channels == pyaai.load_model(model).channels


def test_piped_audio_serves_the_track_and_the_page(run_tool, model, wave, tmp_path):
    arguments = ["--format=mat", "--view", "--out-dir", tmp_path, model, "/dev/stdin"]
    result = run_tool("aai-invert", *arguments, stdin=b"not audio", check=False)
    assert "error: /dev/stdin: " in result.stderr
    run_tool("aai-invert", *arguments, stdin=Path(wave).read_bytes())
    assert len(read_ema_file(tmp_path / "stdin.mat").audio.samples) == soundfile.info(wave).frames
    assert (tmp_path / "stdin.html").exists()


def test_measured_ema_is_replaced_only_with_overwrite(run_tool, model, wave, tmp_path):
    (tmp_path / "wavfiles").mkdir()
    shutil.copy(wave, tmp_path / "wavfiles/a.wav")
    (tmp_path / "a.mat").write_text("measured")
    (tmp_path / "wav.scp").write_text(f"../c {wave}\n")
    arguments = ["--format=mat", "--out-dir", tmp_path, model, tmp_path / "wavfiles"]
    result = run_tool("aai-invert", *arguments, tmp_path / "wav.scp", check=False)
    assert result.returncode == 1 and "2 of 2 failed" in result.stderr
    assert (tmp_path / "a.mat").read_text() == "measured"
    run_tool("aai-invert", "--overwrite", *arguments)
    assert read_track(tmp_path / "a.mat").channels == pyaai.load_model(model).channels


def test_source_features_come_from_the_chosen_channel(run_tool, model, tmp_path):
    tones = np.sign(np.sin(2 * np.pi * np.arange(16000)[:, None] / 16000 * [100, 200] + 0.1)) / 10
    soundfile.write(tmp_path / "a.wav", tones, 16000)
    options = ["--source-features", "--channel=1", "--check-bandwidth=false", "--view"]
    run_tool("aai-invert", *options, "--out-dir", tmp_path, model, tmp_path / "a.wav")
    track = read_track(tmp_path / "a.csv")
    assert track.channels[-3:] == ("f0_hz", "periodicity", "loudness_db")
    assert np.nanmedian(track["f0_hz"]) == pytest.approx(200, rel=0.01)
    options = {"channel": 1, "check_bandwidth": False, "source_features": True}
    expected = pyaai.load_model(model).invert(tmp_path / "a.wav", **options)
    np.testing.assert_allclose(track.to_matrix(), expected.to_matrix(), atol=1e-3)
    variables = pyaai.load_model(model).tract_variables(expected)
    assert "LA" in variables.channels and variables.channels[-3:] == track.channels[-3:]


def test_an_unsupported_device_stops_the_run(run_tool, model, wave, tmp_path):
    result = run_tool(
        "aai-invert", "--device=cuda", "--out-dir", tmp_path, model, wave, check=False
    )
    assert result.returncode == 1 and "dnn cannot run on the device 'cuda'" in result.stderr


def test_a_full_temporary_directory_is_named(run_tool, model, tmp_path):
    soundfile.write(tmp_path / "long.flac", np.zeros(300 * 16000), 16000)
    result = run_tool(
        *("aai-invert", "--out-dir", tmp_path / "out", model, tmp_path / "long.flac"),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        check=False,
    )
    assert result.returncode == 1 and "TMPDIR" in result.stderr and "long.flac" not in result.stderr


def test_scoring_uses_the_recorded_coordinate_frame(run_tool, model, small_corpus, tmp_path):
    data = small_corpus / "dev"
    for name, options in ("own", [f"--utt2spk={data}/utt2spk"]), ("other", ["--speaker=sim1"]):
        options += ["--format=ark", f"--out-dir={tmp_path / name}"]
        run_tool("aai-invert", *options, model, data / "wav.scp")
        output = run_tool("ema-score", "--by=speaker", data, f"scp:{tmp_path / name}/tracks.scp")
        rows = [
            line
            for line in output.stdout.decode().splitlines()
            if " sim1 " in line or " sim2 " in line
        ]
        assert ["removed" in row for row in rows] == [False, name == "other"]


def test_model_info(run_tool, model):
    lines = run_tool("model-info", model).stdout.decode().splitlines()
    assert {"system\tdnn", "data\tsimulated", "speakers\tsim1 sim2"} <= set(lines)
    assert run_tool("model-info", "--field=sample rate", model).stdout == b"16000\n"
    fields = [f"--get={name}" for name in ("speakers", "coefficients", "simulated", "causal")]
    assert run_tool("model-info", *fields, model).stdout == b"sim1 sim2\n\ntrue\nfalse\n"
