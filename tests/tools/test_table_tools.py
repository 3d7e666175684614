import os
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

MATRICES = b"a  [\n  1 2 3 \n  4 5 6 ]\nb  [\n  7 8 9 ]\n"
WIDE_MATRIX = b"k [ " + b"1 " * 50000 + b"]\n"


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_bytes(MATRICES)


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("feat-copy", MATRICES),
        ("feat-copy --vectors", b"a  [ 1 ]\nb  [ ]\n"),
        ("ali-copy", b"a 1 2 \nb \n"),
        ("post-copy", b"a [ 1 0.75 4 0.25 ] [ ] \nb [ 2 1 ] \n"),
    ],
)
def test_text_round_trips_through_binary(run_tool, tool, text):
    binary = run_tool(*tool.split(), "ark:-", "ark:-", stdin=text)
    assert binary.stdout.startswith(b"a \0B") and binary.stderr.endswith("done 2 utterances\n")
    assert run_tool(*tool.split(), "ark:-", "ark,t:-", stdin=binary.stdout).stdout == text


def test_select_paste_and_info(run_tool):
    selected = "ark:feat-select 2,0-1 ark:a.txt ark:- |"
    pasted = run_tool("feat-paste", selected, "ark:a.txt", "ark,t:-").stdout
    assert pasted == b"a  [\n  3 1 2 1 2 3 \n  6 4 5 4 5 6 ]\nb  [\n  9 7 8 7 8 9 ]\n"
    assert run_tool("feat-info", "ark:-", stdin=pasted).stdout == b"a 2 6\nb 1 6\n"
    short = {"stdin": b"a [ 0 ]\n", "check": False}
    tables = ("ark:-", "ark:a.txt", "ark,t:-")
    assert "a: the matrices have 1 and 2 rows" in run_tool("feat-paste", *tables, **short).stderr
    trimmed = run_tool("feat-paste", "--length-tolerance=1", *tables, **short)
    assert trimmed.stdout == b"a  [\n  0 1 2 3 ]\n"
    assert "no column 3" in run_tool("feat-select", 3, "ark:a.txt", "ark:-", check=False).stderr


def test_audio_copy_cuts_one_channel(run_tool):
    samples = np.arange(1600, dtype=np.int16).reshape(800, 2)
    soundfile.write("r.flac", samples, 8000)
    Path("segments").write_text("u r 0.05 0.1\n")
    Path("out.scp").write_text("u u.wav\n")
    options = ("--segments", "segments", "--channel", 1)
    run_tool("audio-copy", *options, "scp:-", "scp:out.scp", stdin=b"r r.flac\n")
    np.testing.assert_array_equal(soundfile.read("u.wav", dtype="int16")[0], samples[400:, 1])


def test_devices_are_written_in_place(run_tool):
    run_tool("feat-copy", "ark:a.txt", "ark:/dev/null")
    assert Path("/dev/null").is_char_device()
    script = "{ echo before; feat-copy ark:a.txt ark,t:/dev/stdout; echo after; } > out"
    run_tool("bash", "-c", script)
    assert Path("out").read_bytes() == b"before\n" + MATRICES + b"after\n"


def test_closed_pipe_ends_a_tool_without_a_message(run_tool):
    result = run_tool("bash", "-c", "feat-copy ark:- ark,t:- | head -c 1", stdin=WIDE_MATRIX)
    assert result.stdout == b"k" and result.stderr == ""


def test_running_out_of_space_leaves_the_old_output(run_tool):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    run_tool("feat-copy", "ark:a.txt", output := "ark,scp:a.ark,a.scp")
    # Under the size limit, Python would write truncated bytecode files.
    options = {"preexec_fn": limit_file_size, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}}
    result = run_tool("feat-copy", "ark:-", output, stdin=WIDE_MATRIX, check=False, **options)
    assert (result.returncode, result.stderr) == (1, "feat-copy: error: a.ark: File too large\n")
    assert run_tool("feat-copy", "scp:a.scp", "ark,t:-").stdout == MATRICES
    assert sorted(os.listdir()) == ["a.ark", "a.scp", "a.txt"]


def test_terminated_tool_leaves_the_old_output():
    with subprocess.Popen(["feat-copy", "ark:-", "ark:a.txt"], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"k [ 1 ]\n")
        process.stdin.flush()
        while process.poll() is None and not any(p.stat().st_size for p in Path().glob(".*.tmp")):
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == 143
    assert os.listdir() == ["a.txt"] and Path("a.txt").read_bytes() == MATRICES


def test_data_tools_on_the_simulated_corpus(run_tool, small_corpus):
    run_tool("data-combine", "all of it", small_corpus / "train", small_corpus / "dev")
    assert "done 28 utterances" in run_tool("data-validate", "all of it").stderr
    run_tool("data-subset", "--exclude-speaker", "sim1", "--first=5", "all of it", "few")
    run_tool("data-split", "few", 2)
    part = Path("few/split2/2")
    lost, *lines = (part / "wav.scp").read_text().splitlines(keepends=True)
    (part / "wav.scp").write_text("".join(reversed(lines)))
    result = run_tool("data-validate", part, check=False)
    assert result.returncode == 1 and "has 2 problems" in result.stderr
    assert f"removed the utterance {lost.split()[0]}" in run_tool("data-fix", part).stderr
    assert "done 2 utterances" in run_tool("data-validate", part).stderr
