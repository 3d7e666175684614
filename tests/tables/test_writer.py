import os
from pathlib import Path

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.tables.kinds import ALIGNMENT, MATRIX, POSTERIOR, VECTOR, Posterior
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(wspecifier, entries, kind=MATRIX):
    with TableWriter(wspecifier, kind) as writer:
        for key, value in entries:
            writer.write(key, value)


def read_entries(rspecifier):
    return {key: matrix.tolist() for key, matrix in read_table(rspecifier)}


@pytest.mark.parametrize(
    ("kind", "value", "text", "binary"),
    [
        (
            MATRIX,
            np.float32([[1], [2]]),
            " [\n  1 \n  2 ]\n",
            "464d20 0402000000 0401000000 0000803f 00000040",
        ),
        (MATRIX, np.zeros((0, 3), np.float32), " [ ]\n", "464d20 0400000000 0400000000"),
        (VECTOR, np.float64([1]), " [ 1 ]\n", "445620 0401000000 000000000000f03f"),
        (ALIGNMENT, np.int64([7, -1]), "7 -1 \n", "0402000000 0407000000 04ffffffff"),
        (
            POSTERIOR,
            Posterior.from_alignment([7]),
            "[ 7 1 ] \n",
            "0401000000 0401000000 0407000000 040000803f",
        ),
    ],
)
def test_encoding_matches_kaldi(kind, value, text, binary):
    write_table("ark,t:a.txt", [("k", value)], kind)
    write_table("ark:a.ark", [("k", value)], kind)
    assert Path("a.txt").read_text() == "k " + text
    assert Path("a.ark").read_bytes() == b"k \0B" + bytes.fromhex(binary)


@pytest.mark.parametrize("options", ["ark,scp", "ark,t,scp"])
def test_special_characters_are_preserved_and_script_paths_are_absolute(options, monkeypatch):
    directory, entries = "new, $(x) '舌'", {"舌尖-1": [[1.0]], "$a'\"b": [[2.0]]}
    write_table(f"{options}:{directory}/a.ark,{directory}/a.scp", entries.items())
    monkeypatch.chdir(directory)
    assert read_entries("scp:a.scp") == entries


@pytest.mark.parametrize("key", ["", "a b", "a\tb", "a\n", "a\u3000b", "a\0", "k" * 2000, "first"])
def test_invalid_key_leaves_the_old_table_unchanged(key):
    write_table("ark,scp:a.ark,a.scp", [("old", [[1]])])
    with pytest.raises(InputError, match="key"):
        write_table("ark,scp:a.ark,a.scp", [("first", [[2]]), (key, [[3]])])
    assert read_entries("scp:a.scp") == {"old": [[1]]} and sorted(os.listdir()) == [
        "a.ark",
        "a.scp",
    ]


@pytest.mark.parametrize("failing_rename", [1, 2])
def test_interrupted_rename_never_leaves_a_mismatched_script(failing_rename, monkeypatch):
    write_table("ark,scp:a.ark,a.scp", [("old", [[1]])])
    renames, replace = [], Path.replace

    def replace_or_interrupt(source, target):
        renames.append(target)
        if len(renames) == failing_rename:
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_table("ark,scp:a.ark,a.scp", [("new", [[2]])])
    assert os.listdir() == ["a.ark"]
    assert read_entries("ark:a.ark") == ({"old": [[1]]} if failing_rename == 1 else {"new": [[2]]})


def test_the_input_can_be_the_output():
    write_table("ark,scp:a.ark,a.scp", [("a", [[1]]), ("b", [[2]])])
    write_table("ark,scp:a.ark,a.scp", ((k, np.tile(m, 2)) for k, m in read_table("scp:a.scp")))
    assert read_entries("scp:a.scp") == {"a": [[1, 1]], "b": [[2, 2]]}


def test_commands_are_waited_for_and_checked():
    write_table("ark:| gzip > a.gz", [("k", [[1]])])
    assert read_entries("ark:gunzip -c a.gz |") == {"k": [[1]]}
    for command in ("exit 3", "cat > /dev/null; exit 3"):
        with pytest.raises(InputError, match="exited with status 3"):
            write_table(f"ark:| {command}", [("k", np.zeros((500, 100)))])


def test_a_script_can_name_a_file_for_each_key():
    Path("a.scp").write_text("a one.mat\nb two.mat\n")
    write_table("scp,p:a.scp", [("a", [[1]]), ("b", [[2]]), ("c", [[3]])])
    assert read_entries("scp:a.scp") == {"a": [[1]], "b": [[2]]}
    with pytest.raises(InputError, match="no file for c"):
        write_table("scp:a.scp", [("c", [[3]])])


@pytest.mark.parametrize(
    "wspecifier",
    ["a.ark", "scp,ark:a,b", "ark,scp:a", "ark,scp:a,./a", "ark,scp:-,b", "ark:cat |", "ark,x:a"],
)
def test_invalid_wspecifier_writes_nothing(wspecifier):
    with pytest.raises(InputError):
        write_table(wspecifier, [("k", [[1]])])
    assert not os.listdir()
