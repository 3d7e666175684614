"""Streams, aai-stream, model-export and the torch module all agree with whole-file inversion."""

import dataclasses
import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import soxr
import torch

import pyaai
from pyaai.errors import InputError
from pyaai.inference.streaming import InversionStream
from pyaai.tables.datadir import DataDir

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated data")


@pytest.fixture(scope="module")
def model(tiny_streaming_model):
    return pyaai.load_model(tiny_streaming_model)


@pytest.fixture(scope="module")
def speech(small_corpus):
    _, audio = next(DataDir(small_corpus / "test").waves())
    return soxr.resample(audio.samples, audio.rate, 16000)


def stream_chunks(stream, chunks):
    tracks = [*map(stream.push, chunks), stream.finish()]
    return np.concatenate([track.to_matrix() for track in tracks])


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_stream_equals_whole_recording_however_it_is_chunked(model, speech, rate):
    samples, speaker = soxr.resample(speech, 16000, rate), model.speakers[1]
    expected = model.invert(samples, rate, speaker=speaker).to_matrix()
    cuts = np.sort([0, 1, 1, 2, *np.random.default_rng(rate).integers(len(samples), size=60)])
    actual = stream_chunks(model.create_stream(rate, speaker), np.split(samples, cuts))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("sample_count", [0, 1, 159, 160, 279, 280, 320, 1000])
def test_stream_has_a_frame_every_ten_milliseconds(model, speech, sample_count):
    matrix = stream_chunks(model.create_stream(16000), [speech[:sample_count]])
    np.testing.assert_allclose(matrix[:, 0], np.arange(sample_count // 160 + 1) / 100)
    assert np.isfinite(matrix).all()


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_frames_are_at_most_sixty_milliseconds_old_in_twenty_millisecond_chunks(model, rate):
    stream = model.create_stream(rate)
    tracks = [stream.push(np.zeros(rate // 50)) for _ in range(20)]
    for index, track in enumerate(tracks[2:], start=3):
        np.testing.assert_allclose(index * 0.02 - track.times, [0.06, 0.05])


def test_minutes_of_silence_change_neither_memory_nor_the_following_track(model, speech):
    def invert_after_silence(seconds):
        stream = model.create_stream(16000)
        stream.push(speech[:16000])
        tracemalloc.start()
        for _ in range(seconds):
            assert np.isfinite(stream.push(np.zeros(16000)).values).all()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return stream.push(speech).values, peak_bytes

    expected, short_peak = invert_after_silence(10)
    actual, long_peak = invert_after_silence(240)
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert long_peak < 1.5 * short_peak


@pytest.mark.parametrize(
    ("chunk", "message"),
    [(np.zeros((10, 2)), "select one channel"), (0.5, "shape"), ([np.nan], "NaN")],
)
def test_invalid_chunk_is_rejected_and_the_stream_continues(model, speech, chunk, message):
    stream = model.create_stream(16000)
    with pytest.raises(InputError, match=message):
        stream.push(chunk)
    actual = stream_chunks(stream, [speech[:, None]])
    np.testing.assert_allclose(actual, model.invert(speech, 16000).to_matrix(), atol=1e-3)
    with pytest.raises(InputError, match="has finished"):
        stream.push(speech)


def test_invalid_stream_settings_are_rejected(model):
    for rate, speaker, message in [
        (16, None, "sample rate"),
        (16000.5, None, "rate"),
        (16000, "nobody", "no speaker"),
    ]:
        with pytest.raises(InputError, match=message):
            model.create_stream(rate, speaker)
    with pytest.raises(InputError, match="not causal"):
        InversionStream(dataclasses.replace(model.model, inverter=object()), 16000)
    training = dataclasses.replace(model.model.training, narrow_band=False)
    with pytest.raises(InputError, match="telephone-band"):
        InversionStream(dataclasses.replace(model.model, training=training), 8000)


def test_aai_stream_equals_aai_invert(run_tool, tiny_streaming_model, model, speech, tmp_path):
    pcm = (soxr.resample(speech, 16000, 44100) * 20000).astype("<i2")
    soundfile.write(tmp_path / "a.wav", pcm, 44100)
    arguments = ["--speaker", model.speakers[0], tiny_streaming_model]
    run_tool("aai-invert", "--out-dir", tmp_path / "out", *arguments, tmp_path / "a.wav")
    result = run_tool("aai-stream", "--sample-rate=44100", *arguments, stdin=pcm.tobytes())
    expected, actual = (tmp_path / "out/a.csv").read_bytes(), result.stdout
    assert actual.splitlines()[0] == expected.splitlines()[0]
    matrices = [np.loadtxt(io.BytesIO(x), delimiter=",", skiprows=1) for x in (actual, expected)]
    np.testing.assert_allclose(*matrices, atol=1e-3)


def test_aai_stream_writes_rows_before_its_input_ends_and_imports_no_torch(
    root, tiny_streaming_model
):
    command = [sys.executable, "-X", "importtime", root / "bin/aai-stream", tiny_streaming_model]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, "--sample-rate=16000"], **pipes) as process:
        # The odd byte count leaves half a sample for the next read.
        process.stdin.write(bytes(1921))
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"time_s,")
        assert process.stdout.readline().startswith(b"0.000000,")
        _, imports = process.communicate(bytes(1))
    assert process.returncode == 0
    assert b" torch" not in imports


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "no samples"), (b"RIFF" + bytes(100), "raw PCM"), (bytes(101), "inside a sample")],
)
def test_aai_stream_rejects_input_that_is_not_pcm(run_tool, tiny_streaming_model, data, message):
    arguments = ["--sample-rate=16000", tiny_streaming_model]
    result = run_tool("aai-stream", *arguments, stdin=data, check=False)
    assert result.returncode == 1
    assert message in result.stderr


def test_exported_graph_inverts_a_whole_recording(
    run_tool, root, tiny_streaming_model, model, speech, tmp_path
):
    speaker, path = model.speakers[1], tmp_path / "a.onnx"
    run_tool("model-export", "--speaker", speaker, tiny_streaming_model, path)
    onnx.checker.check_model(path, full_check=True)
    assert bytes(root) not in path.read_bytes()
    session = onnxruntime.InferenceSession(path)
    metadata = session.get_modelmeta().custom_metadata_map
    assert tuple(json.loads(metadata["channels"])) == model.channels
    for samples in (speech, speech[:4801]):
        expected = model.invert(samples, 16000, speaker=speaker)
        positions, deviations = session.run(None, {"waveform": samples})
        np.testing.assert_allclose(positions, expected.values, atol=1e-3)
        np.testing.assert_allclose(deviations, expected.deviations, atol=1e-3)


def test_exported_streaming_graph_carries_its_state(
    run_tool, tiny_streaming_model, model, speech, tmp_path
):
    run_tool("model-export", "--streaming", tiny_streaming_model, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    assert session.get_modelmeta().custom_metadata_map["first_frame_time_s"] == "-0.0375"
    state, frames = np.zeros(session.get_inputs()[1].shape, np.float32), []
    for step in np.pad(speech, (40, 0))[:16000].reshape(-1, 1, 320):
        positions, _, state = session.run(None, {"samples": step, "state": state})
        frames.extend(positions)
    np.testing.assert_allclose(frames[4:], model.invert(speech, 16000).values[:96], atol=1e-3)


def test_torch_module_equals_onnxruntime(model, speech):
    speaker = model.speakers[0]
    module = model.model.inverter.create_module(speaker)
    positions, _ = module(torch.tensor(speech[None]), torch.tensor([len(speech)]))
    expected = model.invert(speech, 16000, speaker=speaker).values
    np.testing.assert_allclose(positions[0], expected, atol=1e-3)
