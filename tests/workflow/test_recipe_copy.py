import os
import sys
from pathlib import Path

import pytest

from pyaai.errors import InputError
from pyaai.workflow.recipe_copy import copy_recipe, list_recipes

TOOL_DIRECTORIES = [Path(sys.executable).parent]


@pytest.mark.parametrize("recipe", list_recipes())
def test_every_copy_finds_its_scripts(recipe, root, tmp_path, run_tool):
    copy_recipe(recipe, "mine", directory := tmp_path / "my directory", TOOL_DIRECTORIES)
    assert b"--stop-stage" in run_tool(directory / "egs/mine/run.sh", "--help").stdout
    for part in ("steps", "local", "utils", "egs/mandarin_ema/conf", "egs/noisy_aai/conf"):
        assert set(os.listdir(root / part)) <= set(os.listdir(directory / part))
    assert (directory / "egs/usc_timit/conf/import.conf").is_file()
    assert not {"work", "RESULTS.md"} & set(os.listdir(directory / "egs/mine"))


def test_the_recipes_are_found(root):
    assert list_recipes() == sorted(path.parent.name for path in root.glob("egs/*/run.sh")) != []


def test_nothing_is_replaced(tmp_path, caplog):
    copy_recipe("noisy_aai", "noisy_aai", tmp_path, TOOL_DIRECTORIES)
    edited = [tmp_path / "steps/decode.sh", tmp_path / "egs/mandarin_ema/conf/dnn.conf"]
    for path in edited:
        path.write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        copy_recipe("mandarin_ema", "noisy_aai", tmp_path, TOOL_DIRECTORIES)

    assert copy_recipe("mandarin_ema", "mandarin_ema", tmp_path, [Path("/elsewhere")]) == 3
    assert [path.read_text() for path in edited] == ["mine", "mine"]
    assert caplog.text.count("kept") == 2
    assert (tmp_path / "utils/installed_path").read_text() == f"{TOOL_DIRECTORIES[0]}\n"


def test_a_checkout_keeps_its_own_environment(root, tmp_path):
    (tmp_path / "bin").symlink_to(root / "bin")
    copy_recipe("noisy_aai", "mine", tmp_path, TOOL_DIRECTORIES)
    assert not (tmp_path / "utils/installed_path").exists()


@pytest.mark.parametrize("name", ["../up", "a/b", ".", "two words"])
def test_a_name_is_one_directory(name, tmp_path):
    with pytest.raises(InputError, match="cannot name a recipe"):
        copy_recipe("noisy_aai", name, tmp_path, TOOL_DIRECTORIES)
    assert not os.listdir(tmp_path)


def test_a_copy_reports_a_removed_installation(tmp_path, run_tool):
    copy_recipe("noisy_aai", "mine", tmp_path, [tmp_path / "gone"])
    result = run_tool(tmp_path / "egs/mine/run.sh", check=False, env={"PATH": os.defpath})
    assert result.returncode == 1 and "pyaai is no longer in" in result.stderr
