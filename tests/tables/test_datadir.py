from dataclasses import replace

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir, Utterance, read_channels, write_data_dir
from pyaai.tables.keyed import read_keyed, write_keyed

TRACK = Track(np.array([0, 0.5]), np.array([[1, 2], [np.nan, 4]]), ("jaw_x", "jaw_z"))


def create_utterance(key, level=0.25, **changes):
    audio = Audio(np.full(4000, level, np.float32), 8000)
    return replace(Utterance(key, key.split("-")[0], audio, TRACK), **changes)


def test_round_trip_is_sorted_and_independent_of_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    swapped = TRACK.select(["jaw_z", "jaw_x"])
    utterances = [
        create_utterance("b-../1", text="你好\n吗"),
        create_utterance("B-1", 0.5, track=swapped),
    ]
    write_data_dir("a, b", iter(utterances), simulated=True)
    monkeypatch.chdir("/")
    data = DataDir(tmp_path / "a, b")
    assert data.speakers == ["B", "b"] and data.simulated and data.text == {"b-../1": "你好 吗"}
    assert [(k, audio.samples[0]) for k, audio in data.waves()] == [("B-1", 0.5), ("b-../1", 0.25)]
    assert [key for key, _ in data.tracks()] == ["B-1", "b-../1"]
    for _, track in data.tracks():
        np.testing.assert_array_equal(track.to_matrix(), TRACK.to_matrix())


def test_rewriting_backs_up_derived_files(tmp_path):
    write_data_dir(tmp_path, [create_utterance("a-1", text="x")], simulated=True)
    for name in ("feats.scp", "notes.txt"):
        (tmp_path / name).write_text("a-1 mine\n")
    data = write_data_dir(tmp_path, [create_utterance("a-2")])
    assert not data.simulated and not data.text and (tmp_path / "notes.txt").exists()
    assert [path.read_text() for path in tmp_path.glob(".backup/*/feats.scp")] == ["a-1 mine\n"]
    with pytest.raises(InputError, match="make_feats"):
        data.table("feats")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"key": "a-1"}, "occurs twice"),
        ({"speaker": "a b"}, "white space"),
        ({"track": TRACK.select(["jaw_x"])}, "channels jaw_z"),
        ({"audio": "echo ran |"}, "parsed as a command"),
    ],
)
def test_failure_leaves_the_directory_unchanged(tmp_path, changes, cause):
    def read_all_files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    write_data_dir(tmp_path, [create_utterance("a-1")])
    before = read_all_files()
    with pytest.raises(InputError, match=cause):
        write_data_dir(
            tmp_path, [create_utterance("a-1", 0.5), replace(create_utterance("a-2"), **changes)]
        )
    assert read_all_files() == before


def test_keyed_files_are_sorted_by_bytes_and_unique(tmp_path):
    mapping = {"a-1": "x  y", "a_1": "", "B": "1", "舌": "2", "é": "3", "a-10": "4"}
    write_keyed(tmp_path / "f", mapping)
    lines = (tmp_path / "f").read_bytes().splitlines()
    assert lines == sorted(lines) and read_keyed(tmp_path / "f") == mapping
    (tmp_path / "f").write_text("a 1\n\na 2\n")
    with pytest.raises(InputError, match="f:3: a is on line 1 too"):
        read_keyed(tmp_path / "f")
    with pytest.raises(InputError, match="one line"):
        write_keyed(tmp_path / "f", {"a": "1\nb echo |"})


@pytest.mark.parametrize("text", ["a\nb\n", "a b", '\ufeff"a";"b"\r\n', "# names\na,\n\nb, # last"])
def test_channels_file_accepts_common_separators(tmp_path, text):
    (tmp_path / "channels").write_text(text)
    assert read_channels(tmp_path / "channels") == ("a", "b")


def test_phones_are_read_from_the_ctm_file(tmp_path):
    assert write_data_dir(tmp_path, [create_utterance("a-1")]).phones == {}
    (tmp_path / "phones.ctm").write_text(";; comment\na-1 1 0.25 0.25 t 0.9\na-1 1 0 0.25 sil\n")
    phones = [(item.start, item.end, item.label) for item in DataDir(tmp_path).phones["a-1"]]
    assert phones == [(0, 0.25, "sil"), (0.25, 0.5, "t")]
    (tmp_path / "phones.ctm").write_text("a-1 1 0.5 -0.25 t\n")
    with pytest.raises(InputError, match=r"phones\.ctm:1: a-1: .*reversed"):
        dict(DataDir(tmp_path).phones)
