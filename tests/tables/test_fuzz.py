"""For any input, a parser returns a value or raises a one-line InputError, without warnings."""

import io
import struct
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pyaai.cli.config import read_config
from pyaai.data.validation import validate_data_dir
from pyaai.errors import InputError
from pyaai.formats.audio import Audio, read_audio
from pyaai.tables.archive import read_archive
from pyaai.tables.keyed import read_segments
from pyaai.tables.kinds import ALIGNMENT, MATRIX, POSTERIOR, VECTOR, WAVE, Posterior
from pyaai.tables.locations import Loader
from pyaai.tables.specifiers import parse_rspecifier, parse_wspecifier

pytestmark = pytest.mark.filterwarnings("error")

POSTERIORS = Posterior(np.array([0, 2, 2, 3]), np.int32([1, 4, 9]), np.float32([0.75, 0.25, 1]))
VALUES = [
    (MATRIX, np.ones((2, 2), np.float32)),
    (VECTOR, np.ones(2)),
    (ALIGNMENT, np.arange(3)),
    (POSTERIOR, POSTERIORS),
]
OBJECTS = [(kind, kind.encode(value, text)) for kind, value in VALUES for text in (False, True)]
OBJECTS += [
    (MATRIX, b"\0BCM " + struct.pack("<ffii4H", 0, 1, 2, 1, 0, 1, 2, 3) + b"ab"),
    (MATRIX, b"\0BCM2 " + struct.pack("<ffii", 0, 1, 2, 1) + b"abcd"),
    (WAVE, WAVE.encode(Audio(np.zeros(4), 8000), False)),
]
PIECES = st.binary(max_size=4) | st.sampled_from([b"\xff\xff\xff\x7f", bytes(4), b"[", b"]", b"\n"])
EDITS = st.lists(st.tuples(st.integers(0, 99), st.integers(0, 4), PIECES), min_size=1, max_size=3)


def apply_edits(data, edits):
    for position, length, piece in edits:
        position %= len(data) + 1
        data = data[:position] + piece + data[position + length :]
    return data


def parse_archive(data, kind):
    return [value for _, value, _ in read_archive(io.BufferedReader(io.BytesIO(data), 8), kind)]


def build_text_strategy(*choices):
    return st.lists(st.sampled_from(choices), max_size=9).map("".join)


@contextmanager
def expect_value_or_one_line_error():
    try:
        yield
    except InputError as error:
        assert len(str(error).splitlines()) == 1


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=300)
@given(st.sampled_from(OBJECTS), EDITS)
def test_damaged_archives(sample, edits):
    for kind in (MATRIX, VECTOR, ALIGNMENT, POSTERIOR, WAVE):
        with expect_value_or_one_line_error():
            parse_archive(apply_edits(b"a " + sample[1] + b"b " + sample[1], edits), kind)


@pytest.mark.parametrize(("kind", "data"), OBJECTS, ids=range(len(OBJECTS)))
def test_every_truncation_is_detected(kind, data):
    assert len(parse_archive(b"key " + data, kind)) == 1
    # A text matrix or vector is complete at its bracket.
    for length in range(1, len(b"key " + data) - data.endswith(b"]\n")):
        with pytest.raises(InputError):
            parse_archive((b"key " + data)[:length], kind)


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2)), st.booleans())
def test_matrices_survive_a_round_trip(matrix, text):
    (actual,) = parse_archive(b"k " + MATRIX.encode(matrix, text), MATRIX)
    np.testing.assert_allclose(actual, matrix, rtol=1e-6 if text else 0, atol=1e-44 * text)


@settings(max_examples=200)
@given(st.sampled_from(["WAV", "WAVEX", "NIST", "AIFF", "FLAC"]), EDITS)
def test_damaged_audio(format, edits):
    soundfile.write(file := io.BytesIO(), np.zeros(50), 8000, format=format)
    with expect_value_or_one_line_error():
        assert len(read_audio(apply_edits(file.getvalue(), edits)).samples)


@given(build_text_strategy("ark", "scp", ",", ":", "t", "|", "-", "a.ark", " "))
def test_specifiers(text):
    for parser in (parse_rspecifier, parse_wspecifier):
        with expect_value_or_one_line_error():
            specifier = parser(text)
            assert specifier.archive or specifier.script


@given(build_text_strategy(":", "[", "]", ",", "0", "1", "2", "-", "9" * 30, ":2[", "0:1"))
def test_script_locations(directory, tail):
    (directory / "a.ark").write_bytes(b"k " + OBJECTS[0][1])
    with expect_value_or_one_line_error(), Loader(MATRIX) as loader:
        assert loader.load(f"{directory}/a.ark{tail}").size


@given(
    build_text_strategy(
        "a ", "r ", "0 ", "1 ", "-1", "nan ", "inf ", "\n", "\r", "=", "#", "\ufeff", "\0"
    )
)
def test_arbitrary_text_files(directory, text):
    for name in ("utt2spk", "spk2utt", "segments", "phones.ctm"):
        (directory / name).write_text(text)
    for reader in (read_segments, read_config):
        with expect_value_or_one_line_error():
            reader(directory / "segments")
    assert any(
        "wav.scp" in line and "missing" in line
        for line in validate_data_dir(directory).format_lines()
    )
