import os
import pickle
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyaai.errors import InputError
from pyaai.formats.audio import Audio, write_audio
from pyaai.tables.kinds import ALIGNMENT, MATRIX, POSTERIOR, VECTOR, WAVE
from pyaai.tables.reader import join_tables, read_table, read_waves
from pyaai.tables.writer import TableWriter

GRID = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encode_header(rows, columns):
    return b"\0BFM " + struct.pack("<bibi", 4, rows, 4, columns)


def write_table(wspecifier, entries, kind=MATRIX):
    with TableWriter(wspecifier, kind) as writer:
        for key, value in entries.items():
            writer.write(key, value)


def read_entries(data, kind=MATRIX):
    Path("a.ark").write_bytes(data)
    return dict(read_table("ark:a.ark", kind))


def test_text_and_binary_mix_in_one_archive():
    table = read_entries(
        b"a " + encode_header(4, 3) + GRID.tobytes() + b"b  [\r\n 0 1e-05\r\n nan 2 ]\r\nc [ ]"
    )
    np.testing.assert_array_equal(table["a"], GRID)
    np.testing.assert_array_equal(table["b"], np.float32([[0, 1e-5], [np.nan, 2]]))
    assert table["c"].shape == (0, 0)
    assert table["a"].flags.writeable and table["b"].dtype == np.float32


def test_text_is_parsed_as_the_requested_kind():
    assert read_entries(b"k [ 0 0.5 ]\n", VECTOR)["k"].tolist() == [0, 0.5]
    assert read_entries(b"k [ 1 2 ]\n")["k"].tolist() == [[1, 2]]
    alignments = read_entries(b"a 1\nb\nc \nd\t2 3\n", ALIGNMENT)
    assert [ids.tolist() for ids in alignments.values()] == [[1], [], [], [2, 3]]


def test_compressed_matrices_follow_the_formulas():
    sizes = struct.pack("<ffii", -1, 2, 3, 1)
    table = read_entries(
        b"two \0BCM2 " + sizes + struct.pack("<3H", 0, 13107, 65535)
        + b"three \0BCM3 " + sizes + bytes([0, 51, 255])
        + b"one \0BCM " + sizes + struct.pack("<4H", 0, 13107, 39321, 65535) + bytes([32, 128, 255])
    )  # fmt: skip
    np.testing.assert_allclose(table["two"], [[-1], [-0.6], [1]], atol=1e-6)
    np.testing.assert_allclose(table["three"], [[-1], [-0.6], [1]], atol=1e-6)
    np.testing.assert_allclose(table["one"], [[-0.8], [-0.2], [1]], atol=1e-6)


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (b"", MATRIX, "is empty"),
        (b"k", MATRIX, "k: the entry is truncated"),
        (b"k " + encode_header(4, 3) + bytes(47), MATRIX, "k: the entry is truncated"),
        (b"k " + encode_header(2**31 - 1, 2**31 - 1), MATRIX, "limit of 1 GiB"),
        (b"k " + encode_header(2**31 - 1, 0), MATRIX, "limit of 1 GiB"),
        (b"k " + encode_header(-1, -1) + bytes(4), MATRIX, "negative size"),
        (b"k \0BCM " + struct.pack("<ffii", 0, 1, 2**30, 2**30), MATRIX, "limit of 1 GiB"),
        (b"k \0B\4\xff\xff\xff\x7f", ALIGNMENT, "limit of 1 GiB"),
        (b"k \0B\4\xff\xff\xff\x7f", POSTERIOR, "limit of 1 GiB"),
        (b"k \0B\4\0\0\0\0", MATRIX, "an alignment or a posterior, not a matrix"),
        (b"k " + encode_header(1, 1) + bytes(4), VECTOR, "a matrix, not a vector"),
        (b"k " + encode_header(1, 1) + bytes(4), ALIGNMENT, "not an alignment"),
        (b"k " + encode_header(1, 1) + bytes(4), WAVE, "not WAV"),
        (b"k [ 1 2\n 3 4", MATRIX, "truncated"),
        (b"k [ 1 2\n 3 ]", MATRIX, "rows of 1 and of 2"),
        (b"k [ 1,5 ]", MATRIX, "32-bit number"),
        (b"k [ 1e99 ]", MATRIX, "32-bit number"),
        (b"k 1 2 3", ALIGNMENT, "truncated"),
        (b"k 1.5\n", ALIGNMENT, "integers"),
        (b"k [ 1 ]\n", POSTERIOR, "not a posterior"),
        (b"k [ 1 ]\nk [ 2 ]\n", MATRIX, "k occurs twice"),
        (b"\x1f\x8b\x08\0\0\0 ", MATRIX, "not a Kaldi archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_archive_raises_a_one_line_error(data, kind, cause):
    with pytest.raises(InputError, match=f"^a.ark: [^\n]*{cause}[^\n]*$"):
        read_entries(data, kind)


def test_a_pickle_is_not_loaded():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("executed",)

    with pytest.raises(InputError, match="pickle"):
        read_entries(b"k PKL" + pickle.dumps(Payload()))
    assert not Path("executed").exists()


@pytest.mark.parametrize(
    "command", ["exit 3", "cat a.ark; exit 3", "head -c 30 a.ark; exit 3", "exit 3 | cat a.ark"]
)
def test_failed_command_is_reported(command):
    write_table("ark:a.ark", {"k": GRID})
    with pytest.raises(InputError, match="exited with status 3"):
        list(read_table(f"ark:{command} |"))
    with pytest.raises(InputError, match="exited with status 3"):
        list(join_tables([("ark:a.ark", MATRIX), (f"ark:{command} |", MATRIX)]))


def test_sigpipe_in_a_command_is_not_an_error():
    assert [key for key, _ in read_table("ark:yes 'k [ 1 ]' | head -n 1 |")] == ["k"]


def test_script_lines_of_every_form(caplog):
    write_table("ark:a b.ark", {"k": GRID})
    Path("one.mat").write_text("[ 7 8 ]\n")
    expected = {
        "a b.ark:2": GRID,
        "a b.ark:2[1:2]": GRID[1:3],
        "a b.ark:2[1:2,0:1]": GRID[1:3, :2],
        "a b.ark:2[:,2:2]": GRID[:, 2:],
        "a b.ark:2[2:6]": GRID[2:],
        "one.mat": [[7, 8]],
        "cat one.mat |": [[7, 8]],
        "one.mat[0:0,1:1]": [[8]],
    }
    Path("a.scp").write_text("".join(f"k{i}\t{line}\r\n" for i, line in enumerate(expected)))
    for (_, actual), expected_value in zip(
        read_table("scp,s,cs,bg:a.scp"), expected.values(), strict=True
    ):
        np.testing.assert_array_equal(actual, expected_value)
    assert "clipped" in caplog.text


@pytest.mark.parametrize(
    "tail", [":2[2:7]", ":2[2:1]", ":2[:,0:3]", ":2[a]", ":2[:,:,:]", ":3", ":999", "x:2", ""]
)
def test_invalid_script_line_is_reported_or_skipped(tail, caplog):
    write_table("ark:a.ark", {"k": GRID})
    Path("a.scp").write_text(f"good a.ark:2\n\nbad a.ark{tail}\n")
    with pytest.raises(InputError, match=r"^a\.scp:3: bad: a\.ark"):
        list(read_table("scp:a.scp"))
    assert [key for key, _ in read_table("scp,p:a.scp")] == ["good"]
    assert "skipped: a.scp:3: bad" in caplog.text


@pytest.mark.parametrize("rspecifier", ["a.ark", "ark:", "ark,x:a", "ark,scp:a,b", "ark:absent"])
def test_invalid_rspecifier_is_rejected(rspecifier):
    with pytest.raises(InputError):
        list(read_table(rspecifier))


def test_a_script_may_point_into_many_archives():
    for number in range(40):
        write_table(f"ark:{number}.ark", {"k": GRID + number})
    Path("a.scp").write_text("".join(f"k{n} {n % 40}.ark:2\n" for n in range(80)))
    assert [matrix[0, 0] for _, matrix in read_table("scp:a.scp")] == 2 * list(range(40))


@pytest.mark.parametrize("other", ["ark:b.ark", "scp:b.scp", "ark:cat b.ark |"])
def test_join_accepts_any_order_and_extra_keys_but_no_missing_key(other):
    write_table("ark:a.ark", {key: GRID + ord(key) for key in "abc"})
    write_table("ark,scp:b.ark,b.scp", {key: [ord(key)] for key in "cxbay"}, ALIGNMENT)
    joined = list(join_tables([("ark:a.ark", MATRIX), (other, ALIGNMENT)]))
    assert [(key, a[0, 0], b[0]) for key, (a, b) in joined] == [(k, ord(k), ord(k)) for k in "abc"]
    write_table("ark:a.ark", {"z": GRID})
    with pytest.raises(InputError, match="no entry for z"):
        list(join_tables([("ark:a.ark", MATRIX), (other, ALIGNMENT)]))


def test_join_memory_is_bounded_for_reversed_order():
    matrix = np.zeros((1000, 25), np.float32)
    write_table("ark,scp:a.ark,a.scp", {f"k{n}": matrix for n in range(100)})
    tables = ["scp:sort -r a.scp |", "ark:a.ark", "scp:a.scp"]
    tracemalloc.start()
    count = sum(1 for _ in join_tables([(table, MATRIX) for table in tables]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 100 and peak < 50 * matrix.nbytes


@pytest.mark.parametrize("table", ["scp:wav.scp", "ark:wav.ark", "ark:cat wav.ark |", "scp:a.scp"])
def test_segments_are_cut_from_their_recordings(table):
    ramp = Audio(np.arange(8000, dtype=np.float32) / 32768, 8000)
    write_audio("ramp.wav", ramp)
    write_table("ark,scp:wav.ark,a.scp", {"file": ramp, "pipe": ramp}, WAVE)
    Path("wav.scp").write_text("file ramp.wav\npipe echo >> calls; cat ramp.wav |\n")
    Path("segments").write_text("a pipe 0 0.25\nb pipe 0.5 -1\nc file 0.9 1.2\n")
    actual = [(k, a.samples[0] * 32768, len(a.samples)) for k, a in read_waves(table, "segments")]
    assert actual == [("a", 0, 2000), ("b", 4000, 4000), ("c", 7200, 800)]
    assert table != "scp:wav.scp" or Path("calls").read_text() == "\n"
    for line, cause in (("file 0.5 0.2", "reversed"), ("file 0 2", "lasts"), ("x 0 1", "no entry")):
        Path("segments").write_text(f"a {line}\n")
        with pytest.raises(InputError, match=f"^segments(:1)?: a: .*{cause}"):
            list(read_waves(table, "segments"))


def test_fifth_column_of_segments_selects_the_channel():
    soundfile.write("stereo.wav", np.tile(np.int16([100, 200, 300]), (800, 1)), 8000)
    Path("wav.scp").write_text("r stereo.wav\n")
    Path("segments").write_text("a r 0 0.05 1\nb r 0 0.05 0\nc r 0 0.05\n")
    waves = read_waves("scp:wav.scp", "segments", channel=2)
    assert [audio.samples[0] * 32768 for _, audio in waves] == [200, 100, 300]
    for column, cause in ("3", "no channel 3"), ("-1", "0 or more"), ("1 1", "expected"):
        Path("segments").write_text(f"a r 0 0.05 {column}\n")
        with pytest.raises(InputError, match=cause):
            list(read_waves("scp:wav.scp", "segments"))


def test_permissive_reading_skips_the_segments_of_an_unreadable_recording(caplog):
    write_audio("a.wav", Audio(np.zeros(800, np.float32), 8000))
    Path("wav.scp").write_text("failing exit 1 |\nvalid a.wav\n")
    Path("segments").write_text("a failing 0 0.1\nb unlisted 0 0.1\nc valid 0 0.1\n")
    assert [key for key, _ in read_waves("scp,p:wav.scp", "segments")] == ["c"]
    assert "skipped: segments: a" in caplog.text and "skipped: segments: b" in caplog.text


def test_stale_script_file_is_rejected_unless_its_keys_only_add_affixes():
    write_table("ark:a.ark", {"utt-1": GRID})
    for key in "sp0.9-utt-1", "utt-1_reverb", "utt-10", "other":
        Path("a.scp").write_text(f"{key} a.ark:6\n")
        assert list(dict(read_table("scp:a.scp"))) == [key]
        os.utime("a.scp", (1, 1))
        if key in ("utt-10", "other"):
            with pytest.raises(InputError, match="has another key, 'utt-1'"):
                list(read_table("scp:a.scp"))
        else:
            np.testing.assert_array_equal(dict(read_table("scp:a.scp"))[key], GRID)
