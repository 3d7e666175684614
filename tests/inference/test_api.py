"""The path from audio to tracks, with a model whose output is its input features."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

import pyaai
from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.inference import chunks
from pyaai.inference.api import LoadedModel
from pyaai.models import base
from pyaai.models.base import Model, Prediction, TrainingMetadata
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir

RATE = 16000


class CepstralInverter:
    """Returns three cepstral coefficients as positions."""

    sample_rate = RATE

    def invert(self, samples, options):
        values = Frontend().compute_features(samples)[:, :3] / 10
        return Prediction(Frontend().get_frame_times(len(values)), values, np.abs(values))


@pytest.fixture(scope="module")
def model():
    return LoadedModel(
        Model("test", TrainingMetadata(("a", "b", "c"), ("s",), False), CepstralInverter())
    )


@pytest.fixture(scope="module")
def speech(small_corpus):
    audio = next(DataDir(small_corpus / "dev").waves())[1]
    samples = soxr.resample(audio.samples, audio.rate, RATE)
    return samples[: len(samples) // 160 * 160] * 0.5 / np.abs(samples).max()


def limit_to_telephone_band(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def quantize(samples):
    return np.round(samples * 32768) / 32768


def compute_rms_difference(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_equals_the_training_front_end(model, speech):
    track, frontend = model.invert(speech, RATE), Frontend()
    expected = frontend.compute_features(frontend.prepare_samples(Audio(speech, RATE)))[:, :3] / 10
    np.testing.assert_array_equal(track.values, expected)
    assert track.times[0] == 0.0125 and track.channels == ("a", "b", "c")


def test_container_rate_level_and_offset_do_not_matter(model, speech, tmp_path):
    expected = model.invert(speech, RATE).values
    left = soxr.resample(speech, RATE, 44100)
    soundfile.write(tmp_path / "a.flac", np.column_stack([left, left[::-1]]), 44100)
    assert compute_rms_difference(model.invert(tmp_path / "a.flac").values, expected) < 0.02
    for copy in (quantize(speech / 10), speech + 0.3, (speech * 32767).astype(np.int16)):
        assert compute_rms_difference(model.invert(copy, RATE).values, expected) < 0.05


def test_speech_on_the_other_channel_is_reported(model, speech, tmp_path):
    stereo = np.column_stack([0 * speech, speech])
    soundfile.write(tmp_path / "right.wav", stereo, RATE)
    for audio in [tmp_path / "right.wav"], [stereo, RATE]:
        with pytest.raises(InputError, match="channel 0 is silent; choose channel 1"):
            model.invert(*audio)
        assert model.invert(*audio, channel=1).values.std() > 0


def test_chunked_inversion_equals_whole_file_inversion(model, speech, monkeypatch):
    samples = np.tile(speech, 20)[: 31 * RATE + 77]
    whole = model.invert(samples, RATE)
    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 14)
    chunked = model.invert(samples, RATE)
    np.testing.assert_allclose(chunked.to_matrix(), whole.to_matrix(), atol=1e-4)


@pytest.mark.parametrize("length", [120_001, 120_010, 232_000, 232_001, 400_003])
def test_chunks_are_cross_faded(length):
    def invert(start, stop):
        times = np.arange(0, stop - start - 24, 10) / 1000
        return Prediction(times, np.full((len(times), 1), start / 112_000))

    prediction = chunks.invert_in_chunks(invert, length, 1000)
    np.testing.assert_allclose(prediction.times, invert(0, length).times)
    assert np.abs(np.diff(prediction.values[:, 0])).max() < 0.006


@pytest.mark.parametrize("scale", [1, 0.1])
def test_telephone_band_is_rejected_unless_trained_on(model, speech, scale):
    narrow = quantize(scale * limit_to_telephone_band(speech))
    clipped = quantize(4 * limit_to_telephone_band(speech)).clip(-1, 1)
    for samples, rate in ((narrow, RATE), (narrow[::2], 8000), (clipped, RATE)):
        with pytest.raises(InputError, match="telephone-band"):
            model.invert(samples, rate)
    assert len(model.invert(narrow, RATE, check_bandwidth=False).times)
    training = replace(model.model.training, narrow_band=True)
    track = LoadedModel(replace(model.model, training=training)).invert(narrow, RATE)
    assert np.isfinite(track.values).all()


def test_quiet_noisy_and_silent_audio_is_accepted(model, speech):
    noise = np.random.default_rng(0).normal(0, speech.std(), len(speech))
    hum = np.sin(2 * np.pi * 50 * np.arange(RATE) / RATE)
    for samples in (quantize(speech / 100), speech + noise, speech + noise / 10, hum, 0 * speech):
        assert np.isfinite(model.invert(samples, RATE).values).all()


def test_training_data_records_its_bandwidth(small_corpus, speech, tmp_path):
    data = DataDir(small_corpus / "dev")
    utterance = Utterance(
        "s-1", "s", Audio(limit_to_telephone_band(speech), RATE), next(data.tracks())[1]
    )
    assert TrainingMetadata.from_data_dir(write_data_dir(tmp_path, [utterance])).narrow_band
    training = TrainingMetadata.from_data_dir(data)
    assert not training.narrow_band and training.tract_references[data.speakers[0]].is_measured


def test_a_simulated_model_warns(model, speech):
    training = replace(model.model.training, simulated=True)
    with pytest.warns(UserWarning, match="simulated"):
        LoadedModel(replace(model.model, training=training)).invert(speech, RATE)


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (np.zeros(800), {}, "needs its sample rate"),
        (np.zeros(800), {"rate": 16}, "sample rate"),
        (np.zeros(100), {"rate": RATE}, "one frame needs 400"),
        (np.zeros((2, 800)), {"rate": RATE}, r"\(samples, channels\)"),
        (np.full(800, np.nan), {"rate": RATE}, "NaN"),
        (np.zeros(800), {"rate": RATE, "channel": 1}, "no channel 1"),
        (np.zeros(800), {"rate": RATE, "speaker": "x"}, "no speaker 'x', only s"),
        (RATE, {"rate": np.zeros(800)}, r"order of the arguments is invert\(audio, rate\)"),
        (np.zeros(800), {"rate": "16000"}, "whole number of Hz, not of type str"),
        (np.zeros(800), {"rate": np.nan}, "whole number of Hz"),
        (np.zeros(800), {"rate": RATE, "speaker": ["s"]}, "speaker must be a string"),
        (np.zeros(800), {"rate": RATE, "channel": "0"}, "channel must be an integer"),
        (np.zeros(800, complex), {"rate": RATE}, "real numbers"),
        ((np.zeros(800), RATE), {"rate": RATE}, "rectangular array"),
        (None, {"rate": RATE}, "real numbers"),
        ("speech.wav", {"rate": "s"}, "has its own rate"),
        (io.StringIO("text"), {}, "mode 'rb'"),
        (np.zeros(121_000), {"rate": 1000, "text": "a"}, "limit with a transcript"),
    ],
)
def test_invalid_arguments_raise_input_errors(model, samples, options, cause):
    with pytest.raises(InputError, match=cause):
        model.invert(samples, **options)


def test_the_package_imports_lazily(tmp_path):
    code = "import sys, pyaai; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    with pytest.raises(InputError, match="no such file"):
        pyaai.load_model(tmp_path / "absent.aai")
    assert all(getattr(pyaai, name) for name in pyaai.__all__)


def test_tensors_file_objects_and_bytes_are_accepted(model, speech):
    torch = pytest.importorskip("torch")
    soundfile.write(file := io.BytesIO(), speech, RATE, "FLOAT", format="WAV")
    file.seek(0)
    tensor = torch.tensor(speech, requires_grad=True)
    for arguments in (tensor, RATE), (speech, float(RATE)), (file,), (file.getvalue(),):
        np.testing.assert_array_equal(
            model.invert(*arguments).values, model.invert(speech, RATE).values
        )
    file.close()
    with pytest.raises(InputError, match="closed file"):
        model.invert(file)


def test_other_invalid_calls_raise_input_errors(model, speech):
    track = model.invert(speech, RATE)
    for call, cause in [
        (lambda: model.tract_variables("s", track), "track must be a Track"),
        (lambda: pyaai.load_model(io.BytesIO()), "must be a path"),
        (model.to_torch, "no PyTorch module"),
        (lambda: LoadedModel(model.model, "cuda"), "system test cannot run on the device 'cuda'"),
        (lambda: LoadedModel(model.model, "gpu"), "must be cpu or cuda"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


def test_the_device_reaches_a_system_that_supports_it(model, speech):
    class DeviceInverter(CepstralInverter):
        supported_devices = ("cpu", "cuda")

        def invert(self, samples, options):
            devices.append(options.device)
            return super().invert(samples, options)

    devices = []
    LoadedModel(replace(model.model, inverter=DeviceInverter()), "cuda").invert(speech, RATE)
    assert set(devices) == {"cuda"}


@pytest.mark.parametrize(
    ("speakers", "reference_speaker", "speaker", "expected"),
    [
        ("s", "", None, "s"),
        ("st", "", None, ""),
        ("st", "average", None, "average"),
        ("st", "average", "t", "t"),
    ],
)
def test_coordinate_frames(speakers, reference_speaker, speaker, expected):
    references = {name: object() for name in ("s", "t", "average")}
    metadata = TrainingMetadata(
        ("a",), tuple(speakers), False, False, references, reference_speaker
    )
    frame = Model("test", metadata, CepstralInverter()).get_coordinate_frame(speaker)
    assert frame.name == expected and frame.tract_reference is references.get(expected)


def test_a_bundled_name_is_not_confused_with_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "large").mkdir()
    monkeypatch.setattr(base, "BUNDLED_DIRECTORY", tmp_path / "large")
    assert str(base.resolve_model_path("small")) == "small"
    for name in base.BUNDLED_MODELS:
        (base.BUNDLED_DIRECTORY / f"{name}.aai").touch()
    assert base.resolve_model_path("large") == base.BUNDLED_DIRECTORY / "large.aai"
    (tmp_path / "small").touch()
    assert base.resolve_model_path("./small").samefile(tmp_path / "small")
    with pytest.raises(InputError, match="both a bundled model and a file"):
        pyaai.load_model("small")
