import pytest

from pyaai.cli.config import read_config

SCRIPT = """#!/usr/bin/env bash
# Copy a file.
#
# Usage: copy.sh IN
set -euo pipefail
num_states=64 name= realign=false nj=1
label=()
{extra}
. "{root}/utils/parse_options.sh"
printf '%s\\n' "$num_states" "$name" "$realign" "${{label[*]-}}" "${{config-}}" "$@"
"""


@pytest.fixture
def run_script(root, tmp_path, run_tool):
    def run(*args, extra="", check=True):
        (tmp_path / "copy.sh").write_text(SCRIPT.format(root=root, extra=extra))
        result = run_tool("bash", "copy.sh", *args, check=check, cwd=tmp_path)
        assert check or result.returncode == 1
        return result.stdout.decode().splitlines() if check else result.stderr

    return run


def test_both_spellings_flags_and_repeats(run_script):
    options = ["--num-states", "8", "--name=a=b", "--label", "x=1", "--label=y=2", "--realign"]
    assert run_script(*options, "in put") == ["8", "a=b", "true", "x=1 y=2", "", "in put"]
    assert run_script("--realign", "False", "--", "--in")[2:] == ["false", "", "", "--in"]


def test_values_are_not_evaluated(run_script, tmp_path):
    text = 'it\'s "$(touch made)" `touch made`; 舌 * \\'
    assert run_script("--name", text, "--label", text)[1:4:2] == [text, text]
    assert not (tmp_path / "made").exists()


def test_config_file_variants_and_command_line_precedence(run_script, tmp_path):
    lines = "\ufeff--num-states=8 # few\r\n\r\n# a note\r\nName = 'a $b'\r\n--realign"
    (tmp_path / "a.conf").write_bytes(lines.encode())
    assert run_script("--config", "a.conf")[:3] == ["8", "a $b", "true"]
    assert run_script("--num-states=9", "--config=a.conf")[0] == "9"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Old Mac line ends.\r--name=a\r", "a"),
        ("--name\xa0a\xa0b\xa0# No-break spaces.", "a b"),
        ('--name="a #b"  # A comment.', "a #b"),
        ("name: a#b's  # A comment.", "a#b's"),
        ("--name= # A comment.", ""),
    ],
)
def test_scripts_and_tools_read_the_same_value(run_script, tmp_path, text, expected):
    (tmp_path / "a.conf").write_bytes(text.encode())
    assert run_script("--config", "a.conf")[1] == expected
    assert [setting for _, setting in read_config(tmp_path / "a.conf")] == [f"--name={expected}"]


def test_a_script_can_take_the_config_for_its_tool(run_script):
    assert run_script("--config", "tool.conf", extra="config=")[4] == "tool.conf"


def test_help_is_the_header(run_script):
    assert run_script("--help") == ["Copy a file.", "", "Usage: copy.sh IN"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--states=3"], "unknown option --states"),
        (["--PATH=x"], "unknown option --PATH"),
        (["--name"], "needs a value"),
        (["--realign=maybe"], "takes true or false"),
        (["--nj", "two"], "--nj must be a whole number"),
        (["--config", "none.conf"], "none.conf: the configuration file cannot be read"),
        (["--config", "bad.conf"], "bad.conf:2: unknown option --states"),
    ],
)
def test_an_invalid_option_is_named(run_script, tmp_path, args, message):
    (tmp_path / "bad.conf").write_text("\n--states=3\n")
    assert message in run_script(*args, check=False)
