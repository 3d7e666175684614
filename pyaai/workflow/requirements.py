"""Find the dependencies of pyaai that the running Python lacks."""

import configparser
import importlib.metadata
import re
from collections.abc import Iterable
from pathlib import Path

from pyaai.errors import InputError

REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)(\[(?P<extras>.*?)\])?")


def list_missing_packages(extras: Iterable[str], setup_file: Path | None = None) -> list[str]:
    """List the required packages that are not installed.

    Args:
        extras: The optional dependency groups to include.
        setup_file: A checkout's setup.cfg. By default, the installed pyaai's metadata is read.
    """
    groups = _read_setup_file(setup_file) if setup_file else _read_installed_metadata()
    pending, names = ["", *extras], set()
    for extra in pending:
        if extra not in groups:
            raise InputError(
                f"pyaai has no extra {extra!r}, only {', '.join(filter(None, groups))}"
            )
        for match in filter(None, map(REQUIREMENT.match, groups[extra])):
            if match["name"] == "pyaai":
                pending += set(re.findall(r"[\w-]+", match["extras"])).difference(pending)
            else:
                names.add(match["name"])
    return sorted(name for name in names if not any(importlib.metadata.distributions(name=name)))


def _read_setup_file(path: Path) -> dict[str, list[str]]:
    """Return the requirement lines of each extra; "" holds the unconditional ones."""
    setup = configparser.ConfigParser()
    setup.read(path, encoding="utf-8")
    groups = {"": setup["options"]["install_requires"], **setup["options.extras_require"]}
    return {extra: lines.splitlines() for extra, lines in groups.items()}


def _read_installed_metadata() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {"": []}
    for line in importlib.metadata.requires("pyaai") or []:
        marker = re.search(r"extra == ['\"]([\w-]+)", line)
        groups.setdefault(marker[1] if marker else "", []).append(line)
    return groups
