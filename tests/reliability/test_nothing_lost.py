"""Tools on closed streams, full disks and stale script files."""

import os
import resource
import shutil
import struct
import time
from pathlib import Path

import pytest

from pyaai.errors import InputError
from pyaai.models.base import load_model
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter

TEXT = b"a  [\n  1 2 ]\n"


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_bytes(TEXT)


def write_scalars(wspecifier, **entries):
    with TableWriter(wspecifier) as writer:
        for key, value in entries.items():
            writer.write(key, [[value]])


def read_scalars(rspecifier):
    return {key: matrix.item() for key, matrix in read_table(rspecifier)}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("feat-copy ark:- ark:out <&-", "standard input: the table is empty"),
        ("feat-copy ark:a.txt ark:- >&-", "output is closed"),
        ("feat-info ark:a.txt >&-", "output is closed"),
        ("feat-copy ark:a.txt ark:- >/dev/full", "standard output: No space left"),
        ("feat-info ark:a.txt >/dev/full", "No space left"),
    ],
)
def test_an_unusable_stream_gets_one_line(run_tool, command, message):
    if "/dev/full" in command and not os.path.exists("/dev/full"):
        pytest.skip("no /dev/full")
    result = run_tool("env", "-u", "PYTHONUNBUFFERED", "bash", "-c", command, check=False)
    lines = [line for line in result.stderr.splitlines() if ": done " not in line]
    assert result.returncode == 1 and len(lines) == 1 and message in lines[0], result.stderr


def test_closed_streams_that_are_not_needed_are_ignored(run_tool):
    script = "feat-copy ark:a.txt ark,t:out <&- >&- 2>&-; feat-copy ark:out ark,t:- 2>&-"
    assert run_tool("bash", "-ec", script).stdout == TEXT


def test_a_warning_names_its_tool(run_tool):
    stderr = run_tool("feat-copy", "ark,p:-", "ark:out", stdin=TEXT + b"b [").stderr
    assert stderr.startswith(
        "feat-copy: warning: skipped: standard input: b: the entry is truncated"
    )


def test_a_full_disk_leaves_a_model_that_is_both_input_and_output(run_tool, stored_models):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    shutil.copy(stored_models / "hmm.aai", "m")
    command = "hmm-configure", "--system=renamed", "m", "m"
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = run_tool(*command, check=False, preexec_fn=limit_file_size, env=env)
    assert (result.returncode, result.stderr) == (1, "hmm-configure: error: m: File too large\n")
    assert load_model("m").system == "hmm" and sorted(os.listdir()) == ["a.txt", "m"]
    run_tool(*command)
    assert load_model("m").system == "renamed"


def build_wav_header(size):
    format_chunk = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 16000, 32000, 2, 16)
    return (
        b"RIFF"
        + struct.pack("<I", size + 36)
        + b"WAVE"
        + format_chunk
        + b"data"
        + struct.pack("<I", size)
    )


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("feat-copy ark:huge ark:out", b"k \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 39)),
        ("feat-copy ark:huge ark:out", b"k \0BFM " + struct.pack("<bibi", 4, 2**14, 4, 2**14)),
        ("feat-copy ark:huge ark:out", b"k \0BCM " + struct.pack("<ffii", 0, 1, 0, 2**31 - 1)),
        ("post-copy ark:huge ark:out", b"k \0B" + struct.pack("<bi", 4, 2**31 - 1)),
        ("audio-copy ark:huge ark:out", b"k " + build_wav_header(4 * 10**9)),
        ("model-info huge", struct.pack("<Q", 10**11) + b"{"),
    ],
    ids=["matrix", "matrix within the limit", "compressed", "posterior", "audio", "model"],
)
def test_a_huge_header_is_refused_within_4_gb(run_tool, command, content):
    def limit_resources():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    Path("huge").write_bytes(content + bytes(100))
    result = run_tool(*command.split(), check=False, preexec_fn=limit_resources)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "error: huge: " in line and "memory" not in line


def test_a_copied_script_never_reads_another_hashed_archive():
    write_scalars("ark,scp,h:a.ark,a.scp", k=1)
    shutil.copy("a.scp", "copy.scp")
    write_scalars("ark,scp,h:a.ark,a.scp", k=1)
    with pytest.raises(InputError):
        write_scalars("ark,scp,h:a.ark,a.scp", **{"k": 3, "bad key": 4})
    assert read_scalars("scp:copy.scp") == read_scalars("scp:a.scp") == {"k": 1}
    Path("a.mine.ark").touch()
    write_scalars("ark,scp,h:a.ark,a.scp", k=2)
    assert read_scalars("scp:a.scp") == {"k": 2}
    assert len(list(Path().glob("a.*.ark"))) == 2 and Path("a.mine.ark").exists()
    with pytest.raises(InputError, match="No such file"):
        read_scalars("scp:copy.scp")


def test_a_copied_script_of_a_plain_archive_is_checked_by_its_keys(caplog):
    write_scalars("ark,scp:a.ark,a.scp", a=1, b=2)
    Path("renamed.scp").write_text(Path("a.scp").read_text().replace("a ", "new-a ", 1))
    assert read_scalars("scp:renamed.scp") == {"new-a": 1, "b": 2} and not caplog.text
    os.utime(shutil.copy("a.scp", "copy.scp"), (time.time() - 9,) * 2)
    write_scalars("ark,scp:a.ark,a.scp", b=2, a=1)
    with pytest.raises(InputError, match="rewritten"):
        read_scalars("scp:copy.scp")
    write_scalars("ark,scp:a.ark,a.scp", c=3, d=4)
    with pytest.raises(InputError, match="has another key"):
        read_scalars("scp:copy.scp")


def test_new_features_back_up_the_users_and_do_not_leak_into_a_subset(
    root, run_tool, call_tool, small_corpus
):
    call_tool("data-subset", "--first=1", small_corpus / "dev", "data")
    os.remove("data/ema.scp")
    Path("data/feats.scp").write_text("the user's own\n")
    Path("other.conf").write_text("--low-freq=300\n")
    run_tool(root / "steps/make_feats.sh", "data")
    assert [p.read_text() for p in Path().glob("data/.backup/*/feats.scp")] == ["the user's own\n"]
    call_tool("data-subset", "data", "subset")
    run_tool(root / "steps/make_feats.sh", "--config", "other.conf", "data")
    with pytest.raises(InputError, match=r"subset/feats.scp.*No such file"):
        read_scalars("scp:subset/feats.scp")
