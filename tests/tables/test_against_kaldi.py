"""Compatibility with Kaldi: reading the files that it wrote, and writing files that it reads."""

import subprocess

import numpy as np
import pytest

from pyaai.formats.audio import Audio
from pyaai.tables.kinds import ALIGNMENT, MATRIX, POSTERIOR, VECTOR, WAVE, Posterior
from pyaai.tables.reader import read_table, read_waves
from pyaai.tables.writer import TableWriter

KINDS = {"ali": ALIGNMENT, "post": POSTERIOR, "vector": VECTOR}
SAMPLES = """
    ali.ark ali.scp ali_text.ark cm.ark cm.scp cm2.ark cm3.ark cm_auto.ark double.ark double.scp
    edge.ark edge_text.ark float.ark float.scp post.ark ranges.scp text.ark text.scp vector.ark
    vector_text.ark
"""
RANDOM_MATRIX = np.random.default_rng(0).normal(size=(12, 3))
POSTERIORS = Posterior(np.array([0, 2, 2, 3]), np.int32([1, 4, 9]), np.float32([0.75, 0.25, 1]))


def encode_as_text(entries, kind):
    return b"".join(key.encode() + b" " + kind.encode(value, True) for key, value in entries)


def assert_same_text(actual, expected):
    """Compare line by line and word by word, numbers to within their printed digits."""
    for line, other in zip(actual.splitlines(), expected.splitlines(), strict=True):
        for word, expected_value in zip(line.split(), other.split(), strict=True):
            assert word == expected_value or float(word) == pytest.approx(
                float(expected_value), 1e-6, 2e-5
            )


@pytest.fixture
def samples(shared, monkeypatch):
    monkeypatch.chdir(shared / "samples/kaldi")
    return shared / "samples/kaldi"


@pytest.mark.parametrize("name", SAMPLES.split())
def test_samples_match_kaldi_output(samples, name):
    stem, form = name.split(".")
    kind = KINDS.get(stem.removesuffix("_text"), MATRIX)
    answer = stem if kind is VECTOR else stem.removesuffix("_text")
    actual = encode_as_text(read_table(f"{form}:{name}", kind), kind)
    assert_same_text(actual, (samples / f"answers/{answer}.txt").read_bytes())


def test_single_matrix_and_wav_durations_match_kaldi(samples):
    ((_, matrix),) = read_table("scp:echo k single.mat |")
    assert_same_text(MATRIX.encode(matrix, True), (samples / "answers/single.txt").read_bytes())
    durations = "".join(f"{key} {audio.duration}\n" for key, audio in read_waves("scp:wav.scp"))
    assert_same_text(durations, (samples / "answers/wav_dur.txt").read_text())


@pytest.mark.parametrize("options", ["ark,scp", "ark,scp,t"])
@pytest.mark.parametrize(
    ("program", "kind", "values"),
    [
        (
            "copy-matrix",
            MATRIX,
            [RANDOM_MATRIX, RANDOM_MATRIX.T.astype("f"), np.zeros((0, 3)), [[np.nan, 1]]],
        ),
        ("copy-vector", VECTOR, [RANDOM_MATRIX[0], RANDOM_MATRIX[1].astype("f"), np.zeros(0)]),
        ("copy-int-vector", ALIGNMENT, [[1], [], [3, 70000, -1]]),
        ("copy-post", POSTERIOR, [POSTERIORS, Posterior.from_alignment([2])]),
    ],
)
def test_kaldi_reads_what_we_write(kaldi, tmp_path, options, program, kind, values):
    entries = [(f"舌-{number}", value) for number, value in enumerate(values)]
    with TableWriter(f"{options}:{tmp_path}/a.ark,{tmp_path}/a.scp", kind) as writer:
        for entry in entries:
            writer.write(*entry)
    for form in ("ark", "scp"):
        text = subprocess.check_output([kaldi / program, f"{form}:{tmp_path}/a.{form}", "ark,t:-"])
        assert_same_text(text, encode_as_text(entries, kind))


def test_audio_passes_through_kaldi_unchanged(kaldi, tmp_path):
    samples = np.arange(-32768, 32768, 99, dtype=np.float32) / 32768
    with TableWriter(f"ark,scp:{tmp_path}/a.ark,{tmp_path}/a.scp", WAVE) as writer:
        for key in "ab":
            writer.write(key, Audio(samples, 8000))
    copies = dict(read_table(f"ark:'{kaldi}/wav-copy' 'scp:{tmp_path}/a.scp' ark:- |", WAVE))
    assert list(copies) == ["a", "b"]
    np.testing.assert_array_equal(copies["b"].samples, samples)
