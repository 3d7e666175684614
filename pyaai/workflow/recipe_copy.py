"""Copy a recipe, with every script that it runs, into a user's directory."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from pyaai.errors import InputError
from pyaai.utils.files import atomic_output, list_files, write_text

RECIPES_DIRECTORY = Path(__file__).parents[1] / "recipes"
SCRIPT_DIRECTORIES = ("steps", "local", "utils")
# How a script names the configuration of another recipe, as a directory or as one file.
CONFIG_REFERENCE = re.compile(r"egs/\w+/conf(?:/[\w.-]+\.conf)?")
INSTALLED_PATH_FILE = "utils/installed_path"

logger = logging.getLogger(__name__)


def list_recipes() -> list[str]:
    """List the names of the recipes in the package."""
    return sorted(path.parent.name for path in RECIPES_DIRECTORY.glob("egs/*/run.sh"))


def copy_recipe(recipe: str, name: str, directory: Path, tool_directories: Sequence[Path]) -> int:
    """Copy `recipe` to `directory`/egs/`name`, with the scripts it needs. No file is replaced.

    The copy looks for the tools and their Python in `tool_directories`, and then on PATH.
    Returns the number of files copied.
    """
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} cannot name a recipe; use letters, digits, _ . and -")
    if os.path.lexists(script := directory / "egs" / name / "run.sh"):
        raise InputError(f"{script} exists already; choose another --name or directory")

    recipe_directory = RECIPES_DIRECTORY / "egs" / recipe
    shared = [path for part in SCRIPT_DIRECTORIES for path in list_files(RECIPES_DIRECTORY / part)]
    shared += _list_referenced_configs([recipe_directory / "run.sh", *shared])
    sources = {directory / path.relative_to(RECIPES_DIRECTORY): path for path in shared}
    for path in [*recipe_directory.glob("conf/**/[!.]*"), *recipe_directory.glob("[!.]*.*")]:
        if path.is_file() and path.name != "RESULTS.md":
            sources[script.parent / path.relative_to(recipe_directory)] = path

    # A checkout has its own tools.
    path_file = directory / INSTALLED_PATH_FILE
    if not (directory / "bin/recipe-copy").exists() and not path_file.exists():
        write_text(path_file, ":".join(map(str, dict.fromkeys(tool_directories))) + "\n")
    # run.sh comes last, so that an interrupted copy can be repeated.
    targets = sorted(sources, key=lambda target: target == script)
    return sum(_copy_if_absent(sources[target], target) for target in targets)


def _list_referenced_configs(scripts: Sequence[Path]) -> list[Path]:
    text = "".join(path.read_text(encoding="utf-8") for path in scripts if path.suffix == ".sh")
    paths = sorted({RECIPES_DIRECTORY / name for name in CONFIG_REFERENCE.findall(text)})
    return [file for path in paths for file in (list_files(path) if path.is_dir() else [path])]


def _copy_if_absent(source: Path, target: Path) -> bool:
    if os.path.lexists(target):
        if not target.is_file() or target.read_bytes() != source.read_bytes():
            logger.warning("%s was kept, although it differs from this version's file", target)
        return False
    with atomic_output(target) as file:
        file.write(source.read_bytes())
        # Copy only the execute bits: an installation may be read-only, and a copy is for editing.
        os.fchmod(file.fileno(), os.fstat(file.fileno()).st_mode | source.stat().st_mode & 0o111)
    return True
