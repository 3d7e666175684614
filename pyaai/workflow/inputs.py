"""The inputs of a recipe run (code, options and configuration files), as digests."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pyaai.cli.config import read_config
from pyaai.errors import InputError
from pyaai.utils.hashing import (
    compute_digest,
    get_file_signature,
    iter_file_signatures,
    list_tracked_files,
)
from pyaai.utils.source_digest import compute_source_digest, list_package_sources
from pyaai.workflow.systems import matches_any

CODE_INPUT = "the code"
CONFIG_SUFFIX = ".conf"
# These choose where jobs run, which does not change their results.
SITE_FILES = ("cmd.sh", "queue.conf", "slurm.conf")


@dataclass
class RunInputs:
    """Digests of a run's inputs, by a name that messages can show, such as `dnn.conf`.

    Attributes:
        digests: The digest of each input. A missing or empty configuration file has none.
        consumers: For each input that only some systems read, the patterns of those systems.
            Every other input is shared by all stages.
    """

    digests: dict[str, str] = field(default_factory=dict)
    consumers: dict[str, list[str]] = field(default_factory=dict)

    def get_shared_digests(self) -> dict[str, str]:
        """Return the digests of the inputs that every stage depends on."""
        return {name: value for name, value in self.digests.items() if name not in self.consumers}

    def get_system_digests(self, systems: Sequence[str]) -> dict[str, str]:
        """Return the digests of the further inputs of `systems`; "" stands for a missing file."""
        return {
            name: self.digests.get(name, "")
            for name, patterns in self.consumers.items()
            if matches_any(systems, patterns)
        }


def find_consumers(
    systems: Iterable[str], configs: Mapping[str, list[str]], options: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """Return `RunInputs.consumers`.

    Args:
        systems: The recipe's systems. Each reads the configuration file with its name.
        configs: Patterns of the systems that read each declared file, by the file's stem.
            A file declared without patterns is shared.
        options: Patterns of the systems that each declared option affects, by its variable.
    """
    consumers = {system + CONFIG_SUFFIX: [system] for system in systems}
    for stem, patterns in configs.items():
        if patterns:
            consumers.setdefault(stem + CONFIG_SUFFIX, []).extend(patterns)
        else:
            consumers.pop(stem + CONFIG_SUFFIX, None)
    return consumers | {format_option(name): patterns for name, patterns in options.items()}


def format_option(variable: str) -> str:
    """Return the command-line spelling of a recipe's `variable`: `use_text` is `--use-text`."""
    return "--" + variable.replace("_", "-")


def compute_path_digest(paths: Iterable[Path]) -> str:
    """Return a digest of the files and directories `paths`, such as a corpus."""
    return compute_digest(part for path in paths for part in iter_file_signatures(path))


def compute_config_digests(directories: Sequence[Path]) -> dict[str, str]:
    """Return a digest for each file name in `directories`, of its settings in all of them."""
    layers: dict[str, list[object]] = {}
    for index, directory in enumerate(directories):
        for path in _list_config_files(directory):
            if content := _read_settings(path):
                layer = index, str(path.relative_to(directory)), content
                layers.setdefault(path.name, []).append(layer)
    return {name: compute_digest(parts) for name, parts in layers.items()}


def compute_recipe_code_digest(paths: Sequence[Path], cache: dict[str, str]) -> str:
    """Return a digest of this package's code and of the scripts in `paths`.

    Args:
        paths: Script files and directories of them. Missing ones are ignored.
        cache: The digest of each file's code by the digest of its bytes, which saves parsing.
            It is updated in place to hold only the current files.
    """
    files = list_package_sources()
    for path in paths:
        files += [path] if path.is_file() else list_tracked_files(path)
    files = [file for file in files if file.name not in SITE_FILES and not _is_backup(file)]
    keys = [compute_digest([file.read_bytes()]) for file in files]
    digests = [
        cache.get(key) or compute_source_digest(file) for key, file in zip(keys, files, strict=True)
    ]
    cache.clear()
    cache.update(zip(keys, digests, strict=True))
    return compute_digest(digests)


def check_overrides(overrides: Path, directories: Sequence[Path], names: Iterable[str]) -> None:
    """Raise InputError if the directory `overrides` has a file that the recipe would not read.

    Args:
        overrides: The directory given as --overrides.
        directories: The recipe's configuration directories, whose files may be overridden.
        names: Further valid file names, such as `<system>.conf`.
    """
    if not overrides.is_dir():
        raise InputError(f"--overrides must be a directory of .conf files, but {overrides} is not")
    valid_names = {*names, *(path.name for base in directories for path in base.glob("*.conf"))}
    for path in _list_config_files(overrides):
        name = path.relative_to(overrides)
        # A copy of conf/ includes its subdirectories, which do no harm while they are unedited.
        if str(name) in valid_names or any(_has_same_settings(path, d / name) for d in directories):
            continue
        stems = {name.removesuffix(CONFIG_SUFFIX) for name in valid_names}
        closest = difflib.get_close_matches(path.stem.lower().removesuffix(CONFIG_SUFFIX), stems)
        advice = f" (did you mean {overrides / closest[0]}{CONFIG_SUFFIX}?)" if closest else ""
        raise InputError(
            f"{path}: this recipe reads no such file from --overrides{advice}; "
            f"the valid names are: {' '.join(sorted(valid_names))}"
        )


def _list_config_files(directory: Path) -> Iterator[Path]:
    for path in list_tracked_files(directory):
        if not (path.name in SITE_FILES or path.stem.upper() == "README" or _is_backup(path)):
            yield path


def _is_backup(path: Path) -> bool:
    """Return whether `path` is an editor's backup or autosave file."""
    return path.name.endswith(("~", "#"))


def _has_same_settings(path: Path, other: Path) -> bool:
    return other.is_file() and _read_settings(path) == _read_settings(other)


def _read_settings(path: Path) -> object:
    """Return a configuration file's settings, with the signatures of the files that they name."""
    if path.suffix != CONFIG_SUFFIX:
        return get_file_signature(path)
    try:
        settings = [setting for _, setting in read_config(path)]
    except InputError:
        # A recipe may have files in another syntax. The tool that reads one reports its errors.
        return get_file_signature(path)
    values = (setting.partition("=")[2] for setting in settings)
    return [*settings, *(get_file_signature(Path(v)) for v in values if os.path.isfile(v))]
