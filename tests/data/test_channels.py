"""Combination and selection of channels."""

import numpy as np
import pytest

from pyaai.data.validation import validate_data_dir
from pyaai.formats.audio import Audio
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter

CHANNELS = {"a": ("jaw_x", "jaw_z", "velum_x"), "b": ("T3_x", "jaw_z", "jaw_x")}
VALUES = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)


@pytest.fixture
def combined(tmp_path, run_tool):
    """Combine two speakers who differ in channels and sample rate. Their deltas are -VALUES."""
    for (speaker, channels), rate in zip(CHANNELS.items(), (16000, 22050), strict=True):
        audio, track = Audio(np.zeros(rate), rate), Track(np.arange(100) / 100, VALUES, channels)
        utterances = [
            Utterance(f"{speaker}-{number}", speaker, audio, track) for number in range(3)
        ]
        path = write_data_dir(tmp_path / speaker, utterances).path
        with TableWriter(f"ark,scp:{path}/targets.ark,{path}/targets.scp") as writer:
            for utterance in utterances:
                writer.write(utterance.key, np.hstack([VALUES, -VALUES]))
    run_tool("data-combine", tmp_path / "both", tmp_path / "a", tmp_path / "b")
    return DataDir(tmp_path / "both")


def test_combination_has_the_union_of_channels(combined):
    assert combined.channels == ("jaw_x", "jaw_z", "velum_x", "T3_x")
    expected = np.column_stack([VALUES[:, 2], VALUES[:, 1], np.full(100, np.nan), VALUES[:, 0]])
    np.testing.assert_array_equal(dict(combined.tracks())["b-0"].values, expected)
    targets = dict(read_table(combined.table("targets")))["b-0"]
    np.testing.assert_array_equal(targets, np.hstack([expected, -expected]))
    assert not validate_data_dir(combined.path).issues


def test_speaker_subset_drops_absent_channels(combined, run_tool, tmp_path):
    run_tool("data-subset", "--speaker=a", combined.path, tmp_path / "subset")
    subset = DataDir(tmp_path / "subset")
    assert subset.channels == CHANNELS["a"] and not (subset.path / "spk2channels").exists()
    np.testing.assert_array_equal(next(subset.tracks())[1].values, VALUES)


def test_selecting_channels_in_place_keeps_other_subsets_readable(combined, run_tool, tmp_path):
    run_tool("data-subset", "--first=4", combined.path, tmp_path / "subset")
    run_tool("data-subset", "--channels=jaw", combined.path, combined.path)
    assert DataDir(combined.path).channels == ("jaw_x", "jaw_z")
    assert next(read_table(combined.table("targets")))[1].shape == (100, 4)
    assert not validate_data_dir(tmp_path / "subset").issues


@pytest.mark.parametrize(("name", "message"), [("nose", "nose"), ("velum", "was measured for b")])
def test_unavailable_channels_are_errors(combined, run_tool, tmp_path, name, message):
    result = run_tool(
        "data-subset", "--channels", name, combined.path, tmp_path / "out", check=False
    )
    assert result.returncode and message in result.stderr and not (tmp_path / "out").exists()


def test_import_of_prepared_data_selects_speakers_and_omits_features(combined, run_tool, tmp_path):
    run_tool("corpus-import-data", "--speakers=b", "--channels=T3", combined.path, tmp_path / "out")
    test = DataDir(tmp_path / "out/test")
    assert (test.speakers, test.channels, len(test.utt2spk)) == (["b"], ("T3_x",), 1)
    assert not (test.path / "targets.scp").exists()
    result = run_tool("corpus-import-data", tmp_path / "out", tmp_path / "out", check=False)
    assert "both an input and an output" in result.stderr
