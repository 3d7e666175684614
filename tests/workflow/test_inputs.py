import shutil

import pytest

from pyaai.errors import InputError
from pyaai.utils.source_digest import compute_source_digest
from pyaai.workflow.inputs import (
    check_overrides,
    compute_config_digests,
    compute_recipe_code_digest,
)

PYTHON = '"""Module."""\ndef f(x):\n    """Function."""\n    return x + "#1"  # Comment.\n'
SHELL = "#!/bin/sh\n# Comment.\necho 1\n"


@pytest.mark.parametrize(
    ("name", "source", "old", "new", "is_same"),
    [
        ("a.py", PYTHON, "Comment.", "Another\n\n# comment.", True),
        ("a.py", PYTHON, '"""Function."""', "", True),
        ("tool", PYTHON, "Module.", "Another\ndocstring.", True),
        ("a.py", PYTHON, "#1", "#2", False),
        ("a.sh", SHELL, "Comment.", "Another\n\n  # comment.", True),
        ("a.sh", SHELL, "echo 1", "echo 2", False),
        ("a.awk", "{ print $1 }", "1", "2", False),
    ],
)
def test_a_source_digest_depends_only_on_code(tmp_path, name, source, old, new, is_same):
    (path := tmp_path / name).write_text(source)
    before = compute_source_digest(path)
    path.write_text(source.replace(old, new))
    assert (compute_source_digest(path) == before) == is_same


def test_the_cache_does_not_hide_an_edited_script(tmp_path):
    (tmp_path / "a.sh").write_text("echo 1")
    before = compute_recipe_code_digest([tmp_path], cache := {})
    (tmp_path / "a.sh~").write_text("an editor's backup")
    assert compute_recipe_code_digest([tmp_path], cache) == before
    (tmp_path / "a.sh").write_text("echo 2")
    assert compute_recipe_code_digest([tmp_path], cache) != before


def test_a_config_digest_depends_only_on_settings_and_the_files_that_they_name(tmp_path):
    (directory := tmp_path / "conf").mkdir()
    (sensors := tmp_path / "sensors.txt").write_text("7 tongue_tip")
    (directory / "a.conf").write_text(f"--num-states=3\n--map={sensors}\n")
    before = compute_config_digests([directory])
    respelled = f"\ufeff# Comment.\r\nnum_states = 3  # Another.\r\n\r\n--map={sensors}"
    (directory / "a.conf").write_bytes(respelled.encode())
    assert compute_config_digests([directory]) == before
    sensors.write_text("7 jaw")
    assert compute_config_digests([directory]) != before


@pytest.fixture
def overrides(root, tmp_path):
    """A copy of a recipe's conf/, with the files that people and editors add."""
    directory = shutil.copytree(root / "egs/mandarin_ema/conf", tmp_path / "mine")
    for name in ("README.md", "dnn.conf~", ".DS_Store", "networks.conf"):
        (directory / name).write_text("--epochs=1")
    return directory


@pytest.mark.parametrize(
    "name", ["dnn.conf.txt", "dnn", "DNN.CONF", "dnnn.conf", "sub/dnn.conf", "simulated/dnn.conf"]
)
def test_a_misnamed_override_is_refused(root, overrides, name):
    arguments = overrides, [root / "egs/mandarin_ema/conf"], ["networks.conf"]
    check_overrides(*arguments)
    (overrides / "dnn.conf").unlink()
    (overrides / name).parent.mkdir(exist_ok=True)
    (overrides / name).write_text("--epochs=1")
    with pytest.raises(InputError, match=rf"{name}: .*did you mean .*mine/dnn\.conf\?"):
        check_overrides(*arguments)


def test_overrides_must_be_a_directory(overrides):
    with pytest.raises(InputError, match="must be a directory"):
        check_overrides(overrides / "dnn.conf", [], [])
