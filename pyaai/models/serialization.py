"""Saving and loading the files that users keep: models, enhancers and accumulators."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pyaai.formats.dataclass_file import read_dataclass, write_dataclass
from pyaai.models.migrations import MIGRATIONS

FORMAT_VERSION = len(MIGRATIONS) + 1

T = TypeVar("T")


def save_dataclass(path: str | Path, value: object) -> None:
    """Write the dataclass `value` to `path` in the current format version."""
    write_dataclass(path, value, FORMAT_VERSION)


def load_dataclass(path: str | Path, cls: type[T], modules: Mapping[str, str] | None = None) -> T:
    """Read an instance of `cls` from `path`, migrating it if an earlier release wrote it.

    `modules` maps the names of the classes that may fill protocol-typed fields to their modules.
    """
    return read_dataclass(path, cls, modules, MIGRATIONS)
