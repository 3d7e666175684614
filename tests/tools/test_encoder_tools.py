"""The encoder's tools on simulated speech, with a tiny encoder of random weights.

They run inside this process, so that torch and transformers are imported only once.
"""

import multiprocessing
import runpy
import sys
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch

import pyaai
from pyaai.errors import InputError
from pyaai.formats.audio import Audio, write_audio
from pyaai.inference.pipeline import invert_audio
from pyaai.models.base import InversionOptions, load_model
from pyaai.models.encoder import onnx_export, torch_runner
from pyaai.signal.frontend import Frontend
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.tables.reader import read_table

SMALL = "--layers=1,2 --lora-from=2 --width=48 --bottleneck=12 --crop-seconds=1 --warmup-steps=5"
TWO_STEPS = ("--epochs=1", "--epoch-steps=2")

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")


@pytest.fixture(scope="module")
def call_tool(root):
    def call(name, *args):
        with mock.patch.object(sys, "argv", [name, *map(str, args)]):
            runpy.run_path(str(root / "bin" / name))["main"]()

    return call


@pytest.fixture(scope="module")
def train_model(call_tool, small_corpus, tiny_encoder, tmp_path_factory):
    def train(*options, data=small_corpus, family="wav2vec2-bert"):
        path = tmp_path_factory.mktemp("encoder") / "all.aai"
        options = ["--encoder", tiny_encoder(family), *SMALL.split(), *options]
        call_tool("encoder-train", *options, data / "train", data / "dev", path)
        return path

    return train


@pytest.fixture(scope="module")
def trained(train_model):
    return train_model("--epochs=3", "--epoch-steps=50", "--learning-rate=5e-3")


def score_model(model, data, name_speakers=True):
    """Return the mean correlation, the RMSE in mm, and the coverage of the 90% band."""
    tracks, correlations, errors, is_covered = dict(data.tracks()), [], [], []
    for key, audio in data.waves():
        options = InversionOptions(data.utt2spk[key] if name_speakers else None)
        predicted = invert_audio(model, audio, options)
        for name in data.channels:
            measured = np.interp(predicted.times, tracks[key].times, tracks[key][name])
            correlations.append(np.corrcoef(measured, predicted[name])[0, 1])
            errors.extend(error := measured - predicted[name])
            if predicted.deviations is not None:
                deviations = predicted.select([name]).deviations[:, 0]
                is_covered.extend(np.abs(error) < 1.645 * deviations)
    return np.mean(correlations), np.sqrt(np.mean(np.square(errors))), np.mean(is_covered or [0])


def copy_data_dir(source, destination, transform):
    """Write the utterances of `source` as `transform` returns them, leaving out None."""
    data = DataDir(source)
    tracks = dict(data.tracks())
    utterances = (Utterance(k, data.utt2spk[k], audio, tracks[k]) for k, audio in data.waves())
    return write_data_dir(destination, filter(None, map(transform, utterances)))


def test_the_default_family_learns_with_adapters_and_is_calibrated(trained, small_corpus):
    model, test = load_model(trained), DataDir(small_corpus / "test")
    correlation, error, _ = score_model(model, test)
    assert correlation > 0.25
    assert np.abs(model.inverter.extractor.weights["adapters.0.up.weight"]).max() > 0.01
    assert 0.9 < score_model(model, DataDir(small_corpus / "dev"))[2] < 0.94
    unnamed_correlation, unnamed_error, _ = score_model(model, test, name_speakers=False)
    assert unnamed_correlation > 0.25
    assert unnamed_error > error
    assert model.training.reference_speaker == test.speakers[0]


@pytest.mark.parametrize("seconds", [0.001, 0.5, 40])
def test_silence_of_any_length_gives_a_finite_track(trained, seconds):
    silence = np.zeros(round(seconds * 16000), np.float32)
    prediction = load_model(trained).inverter.invert(silence, InversionOptions())
    assert prediction.times[-1] == pytest.approx(seconds, abs=0.01)
    assert np.isfinite(prediction.values).all()
    assert (prediction.deviations > 0).all()


def test_a_probe_learns_and_refuses_the_telephone_band(train_model, trained, small_corpus):
    probe = load_model(train_model("--head=linear", "--low-pass=6", family="whisper"))
    test = DataDir(small_corpus / "test")
    assert score_model(probe, test)[0] > 0.25
    telephone = resample(next(test.waves())[1], 8000)
    track = invert_audio(load_model(trained), telephone, InversionOptions())
    assert np.isfinite(track.values).all()
    with pytest.raises(InputError, match="telephone"):
        invert_audio(probe, telephone, InversionOptions())


def test_training_in_noise_is_reproducible(train_model, tmp_path):
    write_audio(tmp_path / "hiss.wav", Audio(np.random.default_rng(0).random(16000, "f"), 16000))
    noise = ["--noise", tmp_path]
    files = [train_model(*TWO_STEPS, *o, family="wavlm").read_bytes() for o in (noise, noise, [])]
    assert files[0] == files[1] != files[2]


def test_each_loss_and_adapter_option_changes_the_model(train_model, small_corpus, tmp_path):
    keys = DataDir(small_corpus / "train").utt2spk
    (tmp_path / "groups").write_text("".join(f"{key} {key.split('-')[-1]}\n" for key in keys))
    options = ["--seed=0", "--correlation-weight=0", "--independent-weight=0", "--lora-scale=1"]
    options += [f"--parallel={tmp_path}/groups"]
    heads = [load_model(train_model(*TWO_STEPS, o)).inverter.independent for o in options]
    assert len({head.mean.weights.tobytes() for head in heads}) == len(options)


def test_unnamed_tracks_use_the_reference_speakers_palate(trained, small_corpus):
    model, test = pyaai.load_model(trained), DataDir(small_corpus / "test")
    track = next(test.tracks())[1]
    unnamed, first, second = (
        model.tract_variables(track, speaker).values for speaker in (None, *test.speakers)
    )
    np.testing.assert_array_equal(unnamed, first)
    assert np.abs(unnamed - second).mean() > 0.1


def test_training_continues_from_a_model_on_a_subset_of_its_channels(
    call_tool, trained, small_corpus, tmp_path
):
    channels = DataDir(small_corpus / "test").channels[:4:-1]
    train, dev, test = (
        copy_data_dir(
            small_corpus / name,
            tmp_path / name,
            lambda u: replace(u, track=u.track.select(channels)),
        )
        for name in ("train", "dev", "test")
    )
    arguments = ["--start", trained, *TWO_STEPS, "--learning-rate=1e-9", train.path, dev.path]
    call_tool("encoder-train", *arguments, path := tmp_path / "continued.aai")
    assert load_model(path).training.channels == channels
    for name_speakers in (True, False):
        expected = score_model(load_model(trained), test, name_speakers)[:2]
        actual = score_model(load_model(path), test, name_speakers)[:2]
        assert actual == pytest.approx(expected, abs=0.005)
    with pytest.raises(InputError, match="--width=8 conflicts with --start"):
        call_tool("encoder-train", "--width=8", *arguments, path)


@pytest.mark.parametrize("head", ["temporal", "linear"])
def test_speakers_may_have_different_sensors(train_model, small_corpus, tmp_path, head):
    first, second = DataDir(small_corpus / "train").speakers

    def remove_sensor(utterance):
        values = utterance.track.values.copy()
        values[:, :2] = np.nan if utterance.speaker == first else values[:, :2]
        return replace(utterance, track=replace(utterance.track, values=values))

    for name in ("train", "dev"):
        copy_data_dir(small_corpus / name, tmp_path / name, remove_sensor)
    model = pyaai.load_model(train_model(*TWO_STEPS, f"--head={head}", data=tmp_path))
    audio = next(DataDir(small_corpus / "test").waves())[1]
    for speaker in (first, second, None):
        values = model.invert(audio.samples, audio.rate, speaker=speaker).values
        assert np.isfinite(values[:, 2:]).all()
        assert np.isnan(values[:, :2]).all() if speaker == first else np.isfinite(values).all()


def test_a_missing_encoder_stops_inversion_at_once(call_tool, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("PYAAI_ENCODER_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"all\.aai: .*no longer holds"):
        call_tool("aai-invert", "--out-dir", tmp_path, trained, "a.wav", "b.wav")


def test_adaptation_adds_a_speaker_with_fewer_sensors(call_tool, trained, small_corpus, tmp_path):
    everyone = DataDir(small_corpus / "test")

    def rename_second_speaker(utterance):
        if utterance.speaker != everyone.speakers[1]:
            return None
        return replace(
            utterance, speaker="new", track=utterance.track.select(everyone.channels[2:])
        )

    train, test = (
        copy_data_dir(small_corpus / name, tmp_path / name, rename_second_speaker)
        for name in ("train", "test")
    )
    call_tool("encoder-adapt", trained, train.path, tmp_path / "adapted.aai")

    before, after = load_model(trained), load_model(tmp_path / "adapted.aai")
    assert set(after.training.speakers) == {"new", *before.training.speakers}
    _, error, coverage = score_model(after, test)
    assert error < 0.8 * score_model(before, test, name_speakers=False)[1]
    assert coverage > 0.7
    assert score_model(after, everyone) == score_model(before, everyone)


def test_folds_calibrate_the_amplitude_and_band_of_the_average_speaker(
    call_tool, train_model, small_corpus, tmp_path
):
    dev = DataDir(small_corpus / "dev")
    held_out = dev.speakers[0]
    for name in ("train", "dev"):
        call_tool(
            "data-subset", "--exclude-speaker", held_out, small_corpus / name, tmp_path / name
        )
    options = ["--epochs=1", "--epoch-steps=30", "--reference-speaker=average"]
    fold = train_model(*options, data=tmp_path)
    call_tool("encoder-calibrate", "--fold", fold, fold, dev.path, tmp_path / "calibrated.aai")

    model, tracks = load_model(tmp_path / "calibrated.aai"), dict(dev.tracks())
    assert model.get_coordinate_frame().name == "average"
    assert len(model.get_coordinate_frame().tract_reference.palate)
    parts = []
    for key, audio in dev.waves():
        if dev.utt2spk[key] == held_out:
            track = invert_audio(model, audio, InversionOptions())
            measured = [np.interp(track.times, tracks[key].times, x) for x in tracks[key].values.T]
            parts.append(np.stack([track.values, np.transpose(measured), track.deviations]))
    predicted, measured, deviations = np.concatenate(parts, axis=1)
    assert np.median(predicted.std(axis=0) / measured.std(axis=0)) == pytest.approx(1, abs=0.25)
    errors = predicted - measured
    assert 0.82 < np.mean(np.abs(errors - errors.mean(axis=0)) < 1.645 * deviations) < 0.97
    with pytest.raises(InputError, match="trained on every speaker"):
        call_tool("encoder-calibrate", "--fold", fold, fold, tmp_path / "dev", tmp_path / "x.aai")


def test_features_have_the_frames_of_the_data(
    call_tool, trained, small_corpus, tiny_encoder, tmp_path
):
    data, frontend = DataDir(small_corpus / "dev"), Frontend()
    call_tool("encoder-feats", "--model", trained, data.path, f"ark:{tmp_path}/bottleneck")
    hubert = ["--encoder", tiny_encoder("hubert"), "--layers=1,3", "--device=cpu"]
    call_tool("encoder-feats", *hubert, data.path, f"ark:{tmp_path}/layers")
    bottleneck, layers = (dict(read_table(f"ark:{tmp_path}/{n}")) for n in ("bottleneck", "layers"))
    system, waves = load_model(trained).inverter, dict(data.waves())
    for key, mfcc in read_table(data.table("feats")):
        assert (bottleneck[key].shape, layers[key].shape) == ((len(mfcc), 12), (len(mfcc), 64))
        inputs = frontend.prepare_samples(waves[key]), frontend.get_frame_times(len(mfcc))
        np.testing.assert_array_equal(bottleneck[key], system.extract_bottleneck(*inputs))


def test_the_torch_module_equals_inversion_and_passes_gradients(trained, small_corpus):
    model = pyaai.load_model(trained)
    waves = [audio.samples for _, audio in DataDir(small_corpus / "test").waves()]
    waves = [np.concatenate(waves), 0.1 * waves[0][:-77]]
    batch = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, waves)), batch_first=True)
    module = model.to_torch().train()
    positions, frame_counts = module(batch.requires_grad_(), torch.tensor(list(map(len, waves))))
    for samples, actual, count in zip(waves, positions.detach(), frame_counts, strict=True):
        np.testing.assert_allclose(actual[:count], model.invert(samples, 16000).values, atol=0.1)
    positions.square().sum().backward()
    assert batch.grad.isfinite().all()
    assert batch.grad[1, : len(waves[1])].abs().mean() > 0
    assert not batch.grad[1, len(waves[1]) :].any()


def test_the_quantized_export_is_cached_and_equals_torch(
    trained, small_corpus, tmp_path, monkeypatch
):
    audio = next(DataDir(small_corpus / "test").waves())[1]
    expected = pyaai.load_model(trained).invert(audio.samples, audio.rate).values
    monkeypatch.setenv("PYAAI_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(onnx_export, "MIN_HIDDEN_SIZE", 32)
    first = pyaai.load_model(trained).invert(audio.samples, audio.rate).values
    assert 1e-3 < np.sqrt(np.mean((first - expected) ** 2)) < 0.1
    monkeypatch.delattr(torch_runner, "build_network")
    second = pyaai.load_model(trained).invert(audio.samples, audio.rate).values
    np.testing.assert_array_equal(second, first)


def test_a_model_that_has_run_in_threads_works_in_forked_workers(trained, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    samples = np.random.default_rng(0).standard_normal(12 * 16000, np.float32)
    invert = partial(pyaai.load_model(trained).invert, rate=16000)
    expected = invert(samples).values
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(invert, [samples]).get(120).values, expected)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--reference-speaker=nobody", "must be one of"),
        ("--layers=0", "counted from 1"),
        ("--lora-from=9", "the last of --layers"),
        ("--telephone=2", "from 0 to 1"),
        ("--min-snr=30", "exceeds --max-snr"),
        ("--encoder=/no/such/directory", "no config.json"),
    ],
)
def test_bad_options_are_explained(train_model, option, message):
    with pytest.raises(InputError, match=message):
        train_model(option)
