"""A very small simulated run, and the tools on its outputs."""

import shutil

import numpy as np
import pytest
import soundfile
import torch

from pyaai.evaluation.noise.scoring import invert_with_models
from pyaai.evaluation.tsv import read_tsv
from pyaai.inference.pipeline import invert_audio
from pyaai.models.base import InversionOptions, load_model
from pyaai.models.enhancement.frontend import NoisyFeatures
from pyaai.models.enhancement.joint_training import JointModule
from pyaai.models.enhancement.options import JointTrainingOptions
from pyaai.signal.mixing import Condition, read_noises
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table, read_waves

pytest.importorskip("pesq")

SYSTEMS = ["aai-c", "mt-mismatch+aai-c", "aai-mc", "dsp-se+aai-mc", "joint"]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, run_tool, root):
    directory = tmp_path_factory.mktemp("noisy aai")
    run_tool("noise-generate", directory / "noises")
    options = ["--noise", directory / "noises/generated-pink.wav", "--sentences", 6, "--epochs", 3]
    return lambda *extra_options: run_tool(
        root / "egs/noisy_aai/run.sh", "--work", directory / "work", *options, *extra_options
    ), directory / "work"


@pytest.fixture(scope="module")
def work(recipe):
    run, directory = recipe
    run("--systems", "joint dsp-se+aai-mc")
    return directory


def read_rows(path):
    return [row for _, row in read_tsv(path)]


def test_every_system_is_scored_clean_and_at_every_snr(work):
    results = read_rows(work / "results.tsv")
    assert [(row["system"], row["snr_db"]) for row in results] == [
        (system, snr_db) for system in SYSTEMS for snr_db in ["", "0", "5", "10", "15", "20"]
    ]
    assert {(row["data"], row["protocol"]) for row in results} == {("simulated", "loso")}
    assert all(np.isfinite(float(row["pcc"])) for row in results)
    assert (work / "report.html").read_text().count("<audio controls") == 3


def test_the_tables_are_written_and_labeled_as_simulated(work):
    for name in "table1", "table2", "figure2", "figure3", "figure4", "figure5", "claims":
        assert {row["data"] for row in read_rows(work / f"tables/loso/{name}.tsv")} == {"simulated"}
    noisy = [float(row["noisy"]) for row in read_rows(work / "tables/loso/table1.tsv")[:5]]
    assert noisy == sorted(noisy)
    assert {"dsp-se", "mt-mismatch", "joint"} < read_rows(work / "tables/loso/table1.tsv")[0].keys()


def test_no_part_of_a_model_is_trained_on_its_test_speaker(work):
    for system in SYSTEMS:
        assert load_model(work / f"models/{system}/loso/sim1.aai").training.speakers == ("sim2",)
    assert DataDir(work / "data/sim1/others/train").speakers == ["sim2"]
    assert "sim1/others/train" in (work / "exp/mt-mismatch/log/sim1.log").read_text()


def test_shared_scoring_agrees_with_inverting_each_model_alone(work):
    models = [load_model(work / f"models/{system}/loso/sim1.aai") for system in SYSTEMS]
    _, audio = next(DataDir(work / "data/sim1/test").waves())
    tracks = invert_with_models(models, resample(audio, 8000), "sim1")
    for model, track in zip(models, tracks, strict=True):
        expected = invert_audio(model, audio, InversionOptions())
        np.testing.assert_allclose(track.to_matrix(), expected.to_matrix(), atol=1e-3)
    assert not np.allclose(tracks[1].values, tracks[-1].values, atol=1e-3)


def test_the_joint_module_matches_inference_and_updates_both_networks(work):
    start, tuned = (
        load_model(work / f"models/{name}/loso/sim1.aai").inverter
        for name in ("mt-mismatch+aai-c", "joint")
    )
    samples = start.inverter.frontend.prepare_samples(
        next(DataDir(work / "data/sim1/test").waves())[1]
    )
    module = JointModule(start.enhancer, start.inverter, JointTrainingOptions()).eval()
    noisy = NoisyFeatures(
        *map(torch.tensor, start.enhancer.enhancer_frontend.extract_features(samples))
    )
    outputs = module.inverter_module(module.build_windows(noisy)).detach().numpy()
    network = start.inverter.network
    expected = network.forward(start.compute_features(samples))
    np.testing.assert_allclose(network.output_normalizer.denormalize(outputs), expected, atol=0.01)
    assert tuned.enhancer.fingerprint != start.enhancer.fingerprint
    assert not np.allclose(
        tuned.inverter.network.forward(start.compute_features(samples)), expected
    )


@pytest.mark.parametrize("system", ["dsp-se+aai-mc", "joint"])
def test_one_model_file_inverts_a_noisy_wav(work, run_tool, tmp_path, system):
    key, audio = next(DataDir(work / "data/sim1/test").waves())
    noises = read_noises(work.parent / "noises", audio.rate, "test")
    noisy = noises.add_noise(audio.samples, Condition("generated-engine", 5), key).noisy
    soundfile.write(tmp_path / "noisy.wav", noisy, audio.rate)
    model = shutil.copy(work / f"models/{system}/loso/sim1.aai", tmp_path)
    run_tool("aai-invert", "--out-dir", tmp_path, model, tmp_path / "noisy.wav")
    track = np.loadtxt(tmp_path / "noisy.csv", delimiter=",", skiprows=1)
    assert track[-1, 0] == pytest.approx(audio.duration, abs=0.03)
    assert (track[:, 1:].std(axis=0) > 0).any()


def test_a_silent_file_is_reported_and_scoring_continues(work, run_tool, tmp_path):
    data = shutil.copytree(work / "data/sim1/test", tmp_path / "test")
    key, audio = next(DataDir(data).waves())
    soundfile.write(tmp_path / "silent.wav", 0 * audio.samples, audio.rate)
    _, *others = (data / "wav.scp").read_text().splitlines(keepends=True)
    (data / "wav.scp").write_text(f"{key} {tmp_path / 'silent.wav'}\n" + "".join(others))
    arguments = "--snrs=0", data, work.parent / "noises/generated-pink.wav", tmp_path
    models = [work / f"models/{system}/loso/sim1.aai" for system in SYSTEMS]

    assert f"{key} is silent" in run_tool("noise-score", *arguments, *models).stderr
    measured = run_tool("noise-quality", f"--enhancer=joint={models[-1]}", *arguments)
    assert f"{key}, joint at 0 dB: the clean audio is silent" in measured.stderr
    assert [bool(row["pesq"]) for row in read_rows(tmp_path / "joint/quality.tsv")] == [False, True]
    assert len({row["utterance"] for row in read_rows(tmp_path / "joint/scores.tsv")}) == 2


def test_the_enhancer_in_a_model_writes_audio_spectra_and_mfccs(work, run_tool, tmp_path):
    model, waves = (
        work / "models/mt-mismatch+aai-c/loso/sim1.aai",
        f"scp:{work}/data/sim1/test/wav.scp",
    )
    for output in "audio", "spectra", "mfcc":
        run_tool("nnet-se-forward", "--output", output, model, waves, f"ark:{tmp_path / output}")
    (_, audio), (_, enhanced) = (next(read_waves(t)) for t in (waves, f"ark:{tmp_path}/audio"))
    spectra, mfcc = (next(read_table(f"ark:{tmp_path / name}"))[1] for name in ("spectra", "mfcc"))
    assert (len(enhanced.samples), enhanced.rate) == (len(audio.samples), audio.rate)
    assert spectra.shape == (len(mfcc), 129)
    system = load_model(model).inverter
    expected = system.compute_features(system.inverter.frontend.prepare_samples(audio))
    np.testing.assert_allclose(
        system.inverter.frontend.postprocess_cepstra(mfcc), expected, atol=1e-4
    )


def test_a_model_without_an_enhancer_is_refused(work, run_tool):
    model = work / "models/aai-c/loso/sim1.aai"
    result = run_tool("nnet-se-forward", model, "ark:-", "ark:-", check=False)
    assert "contains no DNN enhancer" in result.stderr


def test_an_unknown_protocol_is_rejected_before_any_output(run_tool, root, tmp_path):
    recipe = root / "egs/noisy_aai/run.sh"
    result = run_tool(recipe, "--protocol", "both", "--work", tmp_path / "work", check=False)
    assert "loso or per-speaker" in result.stderr
    assert not (tmp_path / "work").exists()


def test_the_other_protocol_keeps_the_enhancers_and_adds_its_rows(recipe, work):
    enhancer = work / "exp/mt-mismatch/sim1.se"
    modification_time = enhancer.stat().st_mtime_ns
    recipe[0]("--protocol", "per-speaker", "--systems", "mt-mismatch+aai-c")
    assert enhancer.stat().st_mtime_ns == modification_time
    assert load_model(work / "models/mt-mismatch+aai-c/sim1.aai").training.speakers == ("sim1",)
    assert {row["protocol"] for row in read_rows(work / "results.tsv")} == {"loso", "per-speaker"}


def test_one_enhancer_on_unlabeled_speech_serves_every_fold(work, run_tool, root, tmp_path):
    (overrides := tmp_path / "overrides").mkdir()
    (overrides / "enhancer.conf").write_text("--hidden=7\n")
    unlabeled = shutil.copytree(work / "data/dev/wav", tmp_path / "speech")
    run_tool(
        root / "egs/noisy_aai/run.sh",
        *("--data", work / "data", "--tract-variables", "--unlabeled", unlabeled),
        *("--noise", work.parent / "noises/generated-pink.wav", "--overrides", overrides),
        *("--systems", "mt-mismatch+aai-c", "--epochs", 1, "--hidden", 9, "--stop-stage", 6),
        *("--work", tmp_path / "work"),
    )
    models = [load_model(path) for path in tmp_path.glob("work/models/mt-*/loso/*.aai")]
    assert [path.name for path in tmp_path.glob("work/exp/mt-mismatch/*.se")] == ["all.se"]
    assert len(models) == 2
    assert len({model.inverter.enhancer.fingerprint for model in models}) == 1
    assert models[0].inverter.enhancer.config.hidden == (7,)
    assert models[0].inverter.inverter.network.architecture.hidden == (9,)
    assert "LA" in models[0].training.channels
