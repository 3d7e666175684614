"""Speakers, metadata and options of the network and enhancer tools, called in this process."""

import multiprocessing
import shutil
from dataclasses import replace

import numpy as np
import pytest

import pyaai
from pyaai.errors import InputError
from pyaai.models.base import load_model
from pyaai.models.enhancement.system import load_enhancer
from pyaai.signal.mlpg import generate_track
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter

SMALL_NETWORK = ["--hidden=16", "--context=1", "--epochs=2", "--warmup-steps=2"]
SMALL_ENHANCER = ["--hidden=4", "--epochs=1"]
ORIGIN_SHIFT_MM = 50


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, call_tool, small_corpus):
    """A directory with train, dev and noise. The origin of sim2 is shifted by ORIGIN_SHIFT_MM.

    The features have no deltas, as joint training requires, and the marker `simulated` is removed.
    """
    directory = tmp_path_factory.mktemp("networks")
    for name, prompt_count in ("train", 3), ("dev", 1):
        source = DataDir(small_corpus / name)
        prompts = (source.path / "utt2prompt").read_text().split()[1::2][:prompt_count]
        call_tool("data-subset", "--prompts", " ".join(prompts), source.path, directory / name)
        data = DataDir(directory / name)
        features, targets = (dict(read_table(data.table(n))) for n in ("feats", "targets"))
        with TableWriter(f"ark,scp:{data.path}/feats.ark,{data.path}/feats.scp") as writer:
            for key, matrix in features.items():
                writer.write(key, matrix[:, :13])
        with TableWriter(f"ark,scp:{data.path}/targets.ark,{data.path}/targets.scp") as writer:
            for key, matrix in targets.items():
                is_position = np.arange(matrix.shape[1]) < len(data.channels)
                shift = ORIGIN_SHIFT_MM * is_position * (data.utt2spk[key] == "sim2")
                writer.write(key, matrix + shift.astype(np.float32))
        with open(data.path / "frontend.conf", "a") as file:
            file.write("--delta-order=0\n")
        (data.path / "simulated").unlink()
    shutil.copytree(small_corpus / "test/wav", directory / "noise")
    return directory


@pytest.fixture(scope="module")
def sets(corpus):
    return corpus / "train", corpus / "dev", corpus / "noise"


@pytest.fixture(scope="module")
def models(corpus, sets, call_tool):
    """The corpus directory, with the files dnn, enhancer and enhanced added."""
    call_tool("nnet-train", *SMALL_NETWORK, *sets[:2], corpus / "dnn")
    call_tool("nnet-se-train", *SMALL_ENHANCER, *sets, corpus / "enhancer")
    call_tool(
        "model-add-enhancer", "--enhancer", *(corpus / n for n in ("enhancer", "dnn", "enhanced"))
    )
    return corpus


def get_mean_position(data, speaker):
    targets = [m for key, m in read_table(data.table("targets")) if data.utt2spk[key] == speaker]
    return np.nanmean(np.vstack(targets)[:, : len(data.channels)], axis=0)


def assert_speaker_selects_the_origin(model_path, train_path):
    model, data = pyaai.load_model(model_path), DataDir(train_path)
    _, audio = next(data.waves())
    expected = {speaker: get_mean_position(data, speaker) for speaker in data.speakers}
    expected[None] = np.mean(list(expected.values()), axis=0)
    for speaker, mean_position in expected.items():
        track = model.invert(audio.samples, audio.rate, speaker=speaker)
        np.testing.assert_allclose(track.values.mean(axis=0), mean_position, atol=3)


@pytest.mark.parametrize(
    "options", [[], ["--delta-targets"], ["--z-score-targets"], ["--output=sigmoid"]]
)
def test_speaker_selects_the_coordinate_frame(options, sets, call_tool, tmp_path):
    call_tool("nnet-train", *SMALL_NETWORK, *options, *sets[:2], tmp_path / "model")
    assert_speaker_selects_the_origin(tmp_path / "model", sets[0])


def test_multi_condition_and_joint_models_honor_the_speaker(models, sets, call_tool, tmp_path):
    call_tool("nnet-mc-train", *SMALL_NETWORK, *sets, tmp_path / "mc")
    call_tool("nnet-joint-train", "--epochs=1", *sets, models / "enhanced", tmp_path / "joint")
    for name in "mc", "joint":
        assert_speaker_selects_the_origin(tmp_path / name, sets[0])


def test_joint_training_adds_speakers_only_to_a_normalized_model(models, sets, call_tool, tmp_path):
    subsets = tmp_path / "train", tmp_path / "dev"
    for source, subset in zip(sets, subsets, strict=False):
        call_tool("data-subset", "--speaker=sim1", source, subset)

    def train_jointly(*options):
        call_tool("nnet-train", *SMALL_NETWORK, *options, *subsets, tmp_path / "dnn")
        call_tool("model-add-enhancer", "--enhancer", models / "enhancer", tmp_path / "dnn", start)
        call_tool("nnet-joint-train", "--epochs=1", *sets, start, tmp_path / "joint")

    start = tmp_path / "start"
    with pytest.raises(InputError, match="frame of sim1, so it cannot be trained on sim2"):
        train_jointly()
    train_jointly("--z-score-targets")
    assert_speaker_selects_the_origin(tmp_path / "joint", sets[0])


def test_predicted_gaussians_generate_the_predicted_track(sets, call_tool, tmp_path):
    model, features = tmp_path / "model", f"scp:{sets[1]}/feats.scp"
    options = ["--delta-targets", "--output=mixture", "--bottleneck=3"]
    call_tool("nnet-train", *SMALL_NETWORK, *options, *sets[:2], model)
    outputs = {}
    for kind in "track", "means", "variances", "bottleneck":
        table = f"ark:{tmp_path / kind}"
        call_tool("nnet-predict", "--speaker=sim2", "--write", kind, model, features, table)
        outputs[kind] = next(read_table(table))[1]
    generated = generate_track(outputs["means"], outputs["variances"])
    np.testing.assert_allclose(generated, outputs["track"][:, 1:], atol=1e-3)
    assert outputs["bottleneck"].shape == (len(generated), 3)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--speaker=sim3", "no speaker 'sim3'"),
        ("--write=bottleneck", "no bottleneck layer"),
        ("--frontend={small_corpus}/dev/frontend.conf", "--delta-order is 2 in .* but 0 in"),
    ],
)
def test_predict_rejects_what_the_model_lacks(option, message, models, small_corpus, call_tool):
    tables = f"scp:{models}/dev/feats.scp", "ark:/dev/null"
    with pytest.raises(InputError, match=message):
        call_tool("nnet-predict", option.format(small_corpus=small_corpus), models / "dnn", *tables)


def test_simulated_training_data_marks_every_derived_model(models, sets, call_tool, tmp_path):
    call_tool("data-subset", sets[0], train := tmp_path / "train")
    (train / "simulated").touch()
    call_tool(
        "nnet-joint-train", "--epochs=1", train, *sets[1:], models / "enhanced", tmp_path / "joint"
    )
    call_tool("nnet-se-train", *SMALL_ENHANCER, train, *sets[1:], tmp_path / "enhancer")
    assert not load_model(models / "enhanced").training.simulated
    assert load_model(tmp_path / "joint").training.simulated
    for name in "joint", "enhancer":
        combined = tmp_path / f"{name}+dnn"
        call_tool("model-add-enhancer", "--enhancer", tmp_path / name, models / "dnn", combined)
        assert load_model(combined).training.simulated


def test_an_enhancer_trains_on_a_directory_of_audio_files(sets, call_tool, tmp_path, capsys):
    audio_directory = sets[2]
    arguments = *SMALL_ENHANCER, audio_directory, audio_directory, sets[2], tmp_path / "enhancer"
    with pytest.raises(InputError, match="--frontend"):
        call_tool("nnet-se-train", *arguments)
    call_tool("nnet-se-train", "--frontend", sets[0] / "frontend.conf", *arguments)
    assert f"done {len(list(audio_directory.iterdir())) - 1} utterances" in capsys.readouterr().err
    assert load_enhancer(tmp_path / "enhancer").frontend.delta_order == 0


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_enhanced_models_work_in_worker_processes(start_method, models, call_tool, tmp_path):
    call_tool("model-add-enhancer", models / "dnn", tmp_path / "dsp-se")
    _, audio = next(DataDir(models / "dev").waves())
    with multiprocessing.get_context(start_method).Pool(1) as pool:
        for model in map(pyaai.load_model, (models / "enhanced", tmp_path / "dsp-se")):
            expected = model.invert(audio.samples, audio.rate)
            actual = pool.apply_async(model.invert, (audio.samples, audio.rate)).get(timeout=120)
            np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_worker_processes_do_not_change_the_enhancer(models, sets, call_tool, tmp_path):
    call_tool("nnet-se-train", *SMALL_ENHANCER, "--num-workers=2", *sets, tmp_path / "enhancer")
    assert (tmp_path / "enhancer").read_bytes() == (models / "enhancer").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        "--weight-decay=5",
        "--gradient-limit=0.001",
        "--seed=1",
        "--stride=1",
        "--activation=tanh",
        "--summary-columns=2",
        "--summary-columns=2 --summary-window=9",
        "--summary-columns=2 --summary-noise=1",
        "--output=mixture --components=2",
        "--output=mixture --shared-variance=false",
        "--low-pass=3",
    ],
)
def test_each_network_option_changes_the_track(options, sets, call_tool, tmp_path):
    tracks = []
    for used_options in options.split(), options.split()[:-1]:
        call_tool("nnet-train", *SMALL_NETWORK, *used_options, *sets[:2], tmp_path / "model")
        _, features = next(read_table(f"scp:{sets[1]}/feats.scp"))
        tracks.append(load_model(tmp_path / "model").inverter.invert_features(features).values)
    assert not np.array_equal(*tracks)


@pytest.mark.parametrize(
    "option",
    [
        "--max-duration=1",
        "--snr-spread=20",
        "--speed=0",
        "--colour=0",
        "--second-noise=1",
        "--invented-noise=1",
        "--compression=0.6",
        "--mfcc-weight=9",
        "--sharpness=1",
        "--least-gain=0.5",
    ],
)
def test_each_enhancer_option_changes_the_audio(option, models, sets, call_tool, tmp_path):
    call_tool("nnet-se-train", *SMALL_ENHANCER, option, *sets, tmp_path / "enhancer")
    _, audio = next(DataDir(sets[1]).waves())
    audio = replace(audio, samples=audio.samples[:8000])
    changed, default = (load_enhancer(d / "enhancer").enhance(audio) for d in (tmp_path, models))
    assert not np.array_equal(changed.samples, default.samples)
