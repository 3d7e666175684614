"""Model files of every release still load, and give the tracks that they gave then."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import pyaai
from pyaai.errors import InputError
from pyaai.models.base import INVERTER_MODULES, load_model, save_model
from pyaai.models.serialization import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")
MODEL_PATHS = sorted(STORED.glob("*/*.aai"))


def read_header(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["pyaai"])


def check_track(model_path, directory, expected, tolerance_mm, text=None):
    with pytest.warns(match="simulated"):
        track = pyaai.load_model(model_path).invert(directory / "speech.flac", text=text)
    deviations = [] if track.deviations is None else [track.deviations]
    actual = np.column_stack([track.times, track.values, *deviations])[::5]
    assert np.ptp(expected[:, 1:4], axis=0).max() > 5 * tolerance_mm
    np.testing.assert_allclose(actual[:, 0], expected[:, 0], atol=1e-6)
    assert np.sqrt(np.mean((actual - expected) ** 2)) < tolerance_mm


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_its_stored_track_also_when_saved_again(path, monkeypatch, tmp_path):
    directory, tolerance_mm = path.parent, 2e-3
    if path.stem.startswith(("encoder", "probe")):
        pytest.importorskip("transformers")
        family = "conformer" if path.stem.endswith("conformer") else "whisper"
        monkeypatch.setenv("PYAAI_ENCODER_DIR", str(directory / family))
        tolerance_mm = 0.1  # some processors run an encoder in bfloat16
    text = (directory / "speech.txt").read_text().strip() if path.stem == "triphones" else None
    expected = np.load(directory / "expected.npz")[path.stem]
    save_model(tmp_path / "saved.aai", load_model(path))
    assert read_header(tmp_path / "saved.aai")["format_version"] == FORMAT_VERSION
    for model_path in (path, tmp_path / "saved.aai"):
        check_track(model_path, directory, expected, tolerance_mm, text)


@pytest.mark.parametrize("directory", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_triphone_model_gives_its_stored_track_without_text(directory):
    expected = np.load(directory / "triphones_without_text.npy")
    check_track(directory / "triphones.aai", directory, expected, 2e-3)


def test_the_migration_keeps_an_encoders_reference_speaker():
    model = load_model(STORED / "format-1/encoder.aai")
    assert model.training.reference_speaker == model.training.speakers[0]


def test_every_kind_of_model_is_stored_in_the_current_format():
    headers = [h for h in map(read_header, MODEL_PATHS) if h["format_version"] == FORMAT_VERSION]
    kinds = {header["record"]["items"]["inverter"]["type"] for header in headers}
    assert kinds == set(INVERTER_MODULES)


@pytest.mark.parametrize("addition", ["field", "class"])
def test_an_unknown_field_or_class_asks_for_an_upgrade(tmp_path, addition):
    save_model(path := tmp_path / "model.aai", load_model(STORED / "format-1/hmm.aai"))
    header = read_header(path)
    inverter = header["record"]["items"]["inverter"]
    if addition == "field":
        inverter["items"]["new_name"] = 1
    else:
        inverter["type"] = "new_name"
    del header["crc32"]
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(path), path, {"pyaai": json.dumps(header)}
    )
    with pytest.raises(InputError, match=r"'new_name'.*newer release, so upgrade pyaai"):
        load_model(path)


@pytest.mark.parametrize("name", ["hmm", "gvp", "dnn", "mt+dnn"])
def test_a_model_with_one_output_for_several_speakers_refuses_a_speaker(name):
    model = load_model(STORED / f"format-1/{name}.aai")
    model.check_speaker(model.training.speakers[0])
    pooled = replace(model, training=replace(model.training, speakers=("a", "b")))
    assert pooled.get_coordinate_frame().name == ""
    with pytest.raises(InputError, match="one output for all of its speakers"):
        pooled.get_coordinate_frame("b")
