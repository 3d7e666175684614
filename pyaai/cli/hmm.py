"""Shared parts of the HMM tools: the model file, and input tables validated against the model."""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pyaai.cli.parser import ToolParser, build_options
from pyaai.cli.tables import track_entries
from pyaai.errors import InputError, error_context
from pyaai.models.base import Model, load_model, save_model
from pyaai.models.hmm.factors import MIN_CHECKED_FRAMES, check_factor_scales
from pyaai.models.hmm.gvp import Gvp
from pyaai.models.hmm.options import DecodingOptions, GenerationOptions
from pyaai.models.hmm.system import HmmSystem
from pyaai.tables.kinds import ALIGNMENT, MATRIX, POSTERIOR, Posterior
from pyaai.tables.reader import join_tables, read_table
from pyaai.training.normalization import ColumnStatistics
from pyaai.utils.arrays import Matrix

TABLE_ARGUMENTS = ("features", "factors", "targets", "states")


@dataclasses.dataclass(frozen=True)
class HmmFile:
    """A model file that contains an HMM, MR-HMM or GVP-HMM."""

    path: str
    model: Model
    system: HmmSystem

    @classmethod
    def load(cls, path: str) -> "HmmFile":
        """Read the model file `path`."""
        model = load_model(path)
        if not isinstance(model.inverter, HmmSystem):
            raise InputError(f"{path}: the model is {model.system}, which is not an HMM")
        return cls(path, model, model.inverter)

    @property
    def gvp(self) -> Gvp:
        if not isinstance(self.system.cross_stream_model, Gvp):
            raise InputError(f"{self.path}: the model is not a GVP-HMM; run gvp-hmm-init first")
        return self.system.cross_stream_model

    def save_as(self, path: str | Path, name: str | None = None, **changes: Any) -> None:
        """Write a copy to `path`, with the system name `name` and the field values `changes`.

        A model without generation options, from an earlier release, gets the default ones.
        """
        changes.setdefault("generation", self.system.generation or GenerationOptions())
        system = dataclasses.replace(self.system, **changes)
        save_model(path, Model(name or self.model.system, self.model.training, system))


def reparse_with_model_defaults(
    parser: ToolParser, model_path: str, **defaults: Any
) -> tuple[argparse.Namespace, HmmFile]:
    """Load `model_path`, and parse the command line again with `parser`.

    Options default to the model's own values, or to `defaults`. The returned system has the
    parsed decoding options.
    """
    file = HmmFile.load(model_path)
    for options in (file.system.decoding, file.system.effective_generation):
        parser.set_defaults(**dataclasses.asdict(options))
    parser.set_defaults(**defaults)
    args = parser.parse_args()
    system = dataclasses.replace(file.system, decoding=build_options(args, DecodingOptions))
    return args, dataclasses.replace(file, system=system)


@dataclasses.dataclass
class UtteranceTables:
    """The tables that `args` names among `TABLE_ARGUMENTS`, joined on the keys of the first.

    Iterating yields each key with a namespace of its values, validated against `system`.
    `utterance_count` is the number yielded so far.
    """

    system: HmmSystem
    args: argparse.Namespace
    utterance_count: int = 0

    def __iter__(self) -> Iterator[tuple[str, argparse.Namespace]]:
        tables = {name: spec for name in TABLE_ARGUMENTS if (spec := vars(self.args).get(name))}
        states_kind = POSTERIOR if vars(self.args).get("posteriors") else ALIGNMENT
        inputs = [(spec, states_kind if n == "states" else MATRIX) for n, spec in tables.items()]
        factor_sample: list[Matrix] = []
        for key, values in track_entries(join_tables(inputs)):
            entry = argparse.Namespace(**dict.fromkeys(TABLE_ARGUMENTS))
            for (name, rspecifier), value in zip(tables.items(), values, strict=True):
                with error_context(f"{rspecifier}: {key}"):
                    if not len(value):
                        raise InputError("the entry has no frames")
                    if len(value) != len(values[0]):
                        raise InputError(
                            f"the entry has {len(value)} frames, but that in {inputs[0][0]} "
                            f"has {len(values[0])}"
                        )
                    setattr(entry, name, self._validate_value(name, value))
            if entry.factors is not None and sum(map(len, factor_sample)) < MIN_CHECKED_FRAMES:
                factor_sample.append(entry.factors)
                with error_context(tables["factors"]):
                    self._check_factor_origin(np.vstack(factor_sample))
            self.utterance_count += 1
            yield key, entry

    def _validate_value(self, name: str, value: Any) -> Matrix | Posterior:
        if name == "states":
            return self._validate_states(value)
        hmm, gvp = self.system.hmm, self.system.cross_stream_model
        expected = (hmm.articulatory if name == "targets" else hmm.acoustic).dimension
        if name == "factors" and isinstance(gvp, Gvp):
            expected = gvp.mean.factor_count
        if value.shape[1] != expected:
            raise InputError(
                f"the entry has {value.shape[1]} columns, but the model's {name} have {expected}"
            )
        check_finite(value, allow_nan=name == "targets")
        return value

    def _validate_states(self, value: Any) -> Posterior:
        posterior = value if isinstance(value, Posterior) else Posterior.from_alignment(value)
        state_count, ids = self.system.hmm.topology.state_count, posterior.ids
        if len(unknown_ids := ids[(ids < 0) | (ids >= state_count)]):
            raise InputError(
                f"the entry has state {unknown_ids[0]}, but the model's are 0 to "
                f"{state_count - 1}; convert Kaldi's alignments with ali-to-pdf or post-to-pdf-post"
            )
        if not (np.isfinite(posterior.weights).all() and (posterior.weights >= 0).all()):
            raise InputError("the entry has a weight that is negative, NaN or infinite")
        return posterior

    def _check_factor_origin(self, factors: Matrix) -> None:
        if isinstance(gvp := self.system.cross_stream_model, Gvp):
            name = "the kind of factors that the model was initialized with"
            check_factor_scales(factors, gvp.normalizer.scale, name)


def check_finite(frames: Matrix, allow_nan: bool = False) -> None:
    """Raise InputError if `frames` has an infinite value or, unless `allow_nan`, a NaN."""
    if (is_invalid := np.isinf(frames) if allow_nan else ~np.isfinite(frames)).any():
        frame, column = np.argwhere(is_invalid)[0]
        raise InputError(f"frame {frame} has the value {frames[frame, column]}")


def get_factors(system: HmmSystem, entry: argparse.Namespace) -> Matrix:
    """Return `entry`'s auxiliary factors, or its features if those are the factors of `system`."""
    if entry.factors is None and system.auxiliary:
        raise InputError("the model has auxiliary factors; give them with --factors")
    return entry.features if entry.factors is None else entry.factors


def read_factors(rspecifier: str) -> tuple[ColumnStatistics, dict[str, Matrix]]:
    """Return the statistics of the table `rspecifier`, and its first entries as a sample."""
    statistics, sample = None, {}
    for key, factors in track_entries(read_table(rspecifier)):
        statistics = statistics or ColumnStatistics.zeros(factors.shape[1])
        with error_context(f"{rspecifier}: {key}"):
            if not factors.size or factors.shape[1] != len(statistics.count):
                raise InputError(
                    f"the entry has shape {factors.shape}, expected at least one frame of "
                    f"{len(statistics.count) or 'one or more'} columns"
                )
            check_finite(factors)
        if statistics.count[0] < 2 * MIN_CHECKED_FRAMES:
            sample[key] = factors
        statistics.add(factors)
    if statistics is None:
        raise InputError(f"{rspecifier}: the table is empty")
    return statistics, sample
