"""Accumulator files: sufficient statistics, with the hash of the model that produced them."""

import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gvp import GvpStats
from pyaai.models.hmm.regression import RegressionStats
from pyaai.models.hmm.tree import TreeStats
from pyaai.models.hmm.two_stream import HmmStats
from pyaai.models.serialization import load_dataclass, save_dataclass

AnyStats = HmmStats | TreeStats | GvpStats | RegressionStats
Stats = TypeVar("Stats", HmmStats, TreeStats, GvpStats, RegressionStats)


@dataclass(frozen=True)
class Accumulator:
    """Statistics, and in `model` the SHA-256 hash of the model file used to accumulate them."""

    model: str
    stats: AnyStats


def save_stats(path: str | Path, stats: AnyStats, model_path: str | Path) -> None:
    """Write `stats`, which were accumulated with the model in `model_path`, to `path`."""
    save_dataclass(path, Accumulator(_hash_model_file(model_path), stats))


def load_stats(path: str | Path, stats_type: type[Stats], model_path: str | Path) -> Stats:
    """Read a `stats_type` from `path`, checking that it was accumulated with `model_path`."""
    accumulator = load_dataclass(path, Accumulator)
    if not isinstance(accumulator.stats, stats_type):
        actual = type(accumulator.stats).__name__
        raise InputError(f"{path}: the file contains {actual}, not {stats_type.__name__}")
    if accumulator.model != _hash_model_file(model_path):
        raise InputError(
            f"{path}: the statistics were accumulated with another model than {model_path}"
        )
    return accumulator.stats


def sum_accumulators(paths: Sequence[str | Path]) -> Accumulator:
    """Sum the accumulators in `paths`, which must share a type and a model, one file at a time."""
    total = load_dataclass(paths[0], Accumulator)
    for path in paths[1:]:
        part = load_dataclass(path, Accumulator)
        if part.model != total.model or type(part.stats) is not type(total.stats):
            raise InputError(
                f"{path}: the statistics come from another model or tool than those in {paths[0]}"
            )
        total = Accumulator(total.model, _add_stats(total.stats, part.stats))
    return total


def _add_stats(total: Any, part: Any) -> Any:
    """Add two dataclasses of statistics recursively."""
    if total is None:
        return None
    if isinstance(total, np.ndarray):
        return total + part
    if isinstance(total, TreeStats):
        return TreeStats.merge_contexts([total, part])
    names = [field.name for field in dataclasses.fields(total)]
    return type(total)(*(_add_stats(getattr(total, name), getattr(part, name)) for name in names))


def _hash_model_file(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
