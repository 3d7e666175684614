import os
import shutil
import sys
from pathlib import Path

import pytest

# A mock of the interpreter of a .venv, which has its packages once pip has succeeded.
PYTHON = """#!/bin/sh
cd "$(dirname "$0")/.."
case "$*" in
  "-m pip --version") ;;
  "-m pip install"*)
    echo "$*" >>calls; touch installed
    [ ! -e offline ] || { echo no route; exit 1; } ;;
  *) [ -e installed ] ;;
esac
"""


@pytest.fixture
def checkout(root, tmp_path):
    checkout = tmp_path / "check out"
    shutil.copytree(root / "utils", checkout / "utils")
    (checkout / "pyaai").symlink_to(root / "pyaai")
    return checkout


def write_setup_file(checkout, requirement):
    setup = "[options]\ninstall_requires =\n  numpy>=2\n[options.extras_require]\n"
    setup += f"more = pyaai[other]\nother = {requirement}\n"
    (checkout / "setup.cfg").write_text(setup)


def test_working_tools_on_path_are_used(checkout, run_tool):
    write_setup_file(checkout, "pytest")
    result = run_tool(checkout / "utils/make_env.sh", "--extras", "more")
    assert result.stdout.decode().strip() == str(Path(sys.executable).parent)
    assert not result.stderr and not (checkout / ".venv").exists()


def test_a_missing_extra_is_installed_once_and_a_broken_install_is_repaired(checkout, run_tool):
    write_setup_file(checkout, "a-package-that-is-absent")
    venv, command = checkout / ".venv", [checkout / "utils/make_env.sh", "--extras", "more"]
    (venv / "bin").mkdir(parents=True)
    (venv / "bin/python3").write_text(PYTHON)
    os.chmod(venv / "bin/python3", 0o755)

    (venv / "offline").touch()
    failed = run_tool(*command, check=False)
    assert failed.returncode == 1 and "no route" in failed.stderr
    (venv / "offline").unlink()
    assert "setting up the Python environment" in run_tool(*command).stderr
    second_run = run_tool(*command)
    assert (second_run.stdout.decode(), second_run.stderr) == (f"{venv}/bin\n", "")

    first, second = (venv / "calls").read_text().splitlines()
    assert first.endswith("--constraint constraints.txt --editable .[more]")
    assert "--force-reinstall" in second and "--force-reinstall" not in first
