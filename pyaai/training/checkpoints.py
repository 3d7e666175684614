"""Checkpoints for resuming interrupted training. Importing this module does not import torch."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.dataclass_file import read_dataclass, write_dataclass
from pyaai.tables import layout
from pyaai.tables.keyed import read_keyed
from pyaai.tables.locations import list_referenced_files
from pyaai.utils.files import is_replaceable
from pyaai.utils.hashing import (
    compute_digest,
    get_file_signature,
    iter_file_signatures,
)
from pyaai.utils.source_digest import compute_code_digest

# The minimum time between two checkpoints, as a multiple of the time taken to write the first.
SAVE_INTERVAL_FACTOR = 50
CHECKPOINT_SUFFIX = ".checkpoint"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainerState:
    """The complete state of the trainer at the end of an epoch.

    `losses` and `errors` have one value per epoch. `weights` and `best_weights` list the trainable
    parameters and then the buffers. `optimizer_state` is AdamW's, by parameter index.
    """

    losses: list[float]
    errors: list[float]
    step_count: int
    steps_per_epoch: int
    weights: list[np.ndarray]
    best_weights: list[np.ndarray]
    optimizer_state: dict[str, dict[str, np.ndarray]]
    numpy_rng_state: dict[str, Any]
    torch_rng_states: list[np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    """A trainer state, with a digest of the options, data, code and initial weights."""

    config_hash: str
    state: TrainerState


@dataclass
class CheckpointFile:
    """The checkpoint at `path` of the training run that `config_hash` identifies."""

    path: Path
    config_hash: str
    _next_save_time: float = 0.0

    def load(self) -> TrainerState | None:
        """Return the stored state, or None if the file is absent, damaged or from another run."""
        if not self.path.exists():
            return None
        try:
            checkpoint = read_dataclass(self.path, Checkpoint)
        except InputError as error:
            log.warning("%s; training restarts from epoch 1", error)
            return None
        if checkpoint.config_hash != self.config_hash:
            log.warning(
                "%s: the options, data or code have changed; training restarts from epoch 1",
                self.path,
            )
            return None
        return checkpoint.state

    @property
    def is_due(self) -> bool:
        """Whether the minimum interval since the last `save` has elapsed."""
        return time.monotonic() >= self._next_save_time

    def save(self, state: TrainerState) -> None:
        """Atomically replace the checkpoint with `state`."""
        start_time = time.monotonic()
        write_dataclass(self.path, Checkpoint(self.config_hash, state))
        end_time = time.monotonic()
        self._next_save_time = end_time + SAVE_INTERVAL_FACTOR * (end_time - start_time)


@dataclass
class _CheckpointScope:
    output_path: str
    config_hash: str
    checkpoint_paths: list[Path] = field(default_factory=list)


_current_scope: ContextVar[_CheckpointScope | None] = ContextVar("checkpoint scope", default=None)


@contextmanager
def enable_checkpoints(output_path: str | Path, settings: Mapping[str, object]) -> Iterator[None]:
    """Make training in this block write checkpoints, and delete them when the block succeeds.

    Args:
        output_path: the model file to be written. Checkpoints are named after it.
        settings: everything that the result depends on, typically a tool's `vars(args)`. For a
            value that is the path of a file or a directory, the contents are hashed too.
    """
    if not is_replaceable(output_path):
        yield
        return
    settings = {name: value for name, value in settings.items() if name != "num_workers"}
    input_signatures = [
        signature
        for name, value in settings.items()
        # --system is not a path, although an output directory may have the same name.
        if isinstance(value, str | Path) and value not in ("", output_path) and name != "system"
        for signature in _iter_input_signatures(Path(value))
    ]
    digest = compute_digest([sorted(settings.items()), input_signatures, compute_code_digest()])
    scope = _CheckpointScope(str(output_path), digest)
    token = _current_scope.set(scope)
    try:
        yield
    finally:
        _current_scope.reset(token)
    for path in scope.checkpoint_paths:
        path.unlink(missing_ok=True)


def get_next_checkpoint_file(initial_state: list[object]) -> CheckpointFile | None:
    """Return the checkpoint file of the next training run, or None outside `enable_checkpoints`.

    `initial_state` lists the values that identify the run, such as its options and weights.
    """
    if not (scope := _current_scope.get()):
        return None
    paths = scope.checkpoint_paths
    infix = f".{len(paths) + 1}" if paths else ""
    paths.append(Path(f"{scope.output_path}{infix}{CHECKPOINT_SUFFIX}"))
    return CheckpointFile(paths[-1], compute_digest([scope.config_hash, *initial_state]))


def _iter_input_signatures(path: Path) -> Iterator[object]:
    """Yield the signatures of a file, a directory, or a data directory and the files it lists."""
    if not os.path.isfile(path / "utt2spk"):
        signatures = iter_file_signatures(path)
        yield from (each for each in signatures if not each[0].endswith(CHECKPOINT_SUFFIX))
        return
    for name in layout.list_keyed_files(path) + layout.list_metadata_files(path):
        yield name, get_file_signature(path / name)
        if name.endswith(".scp"):
            locations = read_keyed(path / name).values()
            files = {file for location in locations for file in list_referenced_files(location)}
            yield from (get_file_signature(Path(file)) for file in sorted(files))
