"""A damaged model file gives either the model that was saved or a one-line error."""

import json
import struct

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.models.base import load_model, save_model

MODEL_NAMES = ["hmm", "gvp-bic", "mr-hmm", "mdn-bn-gvp", "mt+dnn"]


def get_load_error(path):
    with pytest.raises(InputError) as caught:
        load_model(path)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}: ")
    return line


def rewrite_model(source, target, modify):
    with safetensors.safe_open(source, "numpy") as file:
        header = json.loads(file.metadata()["pyaai"])
    arrays = safetensors.numpy.load_file(source)
    modify(header, arrays)
    safetensors.numpy.save_file(arrays, target, {"pyaai": json.dumps(header)})
    return target


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@settings(max_examples=300)
@given(st.sampled_from(MODEL_NAMES), st.integers(0, 999), st.integers(0, 999), st.integers(1, 255))
def test_a_changed_byte_never_gives_another_model(
    stored_models, directory, name, coarse, fine, bits
):
    source = stored_models / f"{name}.aai"
    data = bytearray(source.read_bytes())
    data[(len(data) * coarse // 1000 + fine) % len(data)] ^= bits
    (directory / "damaged").write_bytes(data)
    try:
        model = load_model(directory / "damaged")
    except InputError as error:
        assert len(str(error).splitlines()) == 1
        return
    save_model(directory / "actual", model)
    save_model(directory / "expected", load_model(source))
    assert (directory / "actual").read_bytes() == (directory / "expected").read_bytes()


@given(st.sampled_from(MODEL_NAMES), st.floats(0, 1, exclude_max=True))
def test_every_truncation_is_detected(stored_models, directory, name, fraction):
    data = (stored_models / f"{name}.aai").read_bytes()
    (directory / "truncated").write_bytes(data[: int(fraction * len(data))])
    assert "is truncated" in get_load_error(directory / "truncated")


KEYS = st.sampled_from(["type", "items", "array", "system", "training", "inverter", "channels"])
WORDS = st.sampled_from(["Model", "HmmSystem", "TrainingData", "os.system", "a\nb", "x"])
TREES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(max_examples=200)
@given(TREES)
def test_a_random_header_is_refused(directory, tree):
    header = json.dumps({"format_version": 1, "record": tree})
    safetensors.numpy.save_file({"x": np.zeros(1)}, directory / "random", {"pyaai": header})
    get_load_error(directory / "random")


def test_a_newer_format_asks_for_an_upgrade(stored_models, tmp_path):
    path = rewrite_model(
        stored_models / "hmm.aai", tmp_path / "m", lambda h, _: h.update(format_version=99)
    )
    assert "format version 99" in get_load_error(path) and "upgrade" in get_load_error(path)


def test_a_changed_weight_is_detected(stored_models, tmp_path):
    path = rewrite_model(
        stored_models / "dnn.aai", tmp_path / "m", lambda _, a: a[min(a)].fill(np.nan)
    )
    assert "checksum" in get_load_error(path)


def test_the_error_says_what_another_file_is(stored_models, tmp_path):
    assert "'DnnEnhancer', not a 'Model'" in get_load_error(stored_models / "mt.se")
    assert "not a pyaai file" in get_load_error(stored_models / "whisper/model.safetensors")
    assert "not a regular file" in get_load_error(tmp_path)
    assert "no such file" in get_load_error(tmp_path / "absent")
    (tmp_path / "huge").write_bytes(struct.pack("<Q", 2**62) + b"{}")
    assert "damaged" in get_load_error(tmp_path / "huge")
