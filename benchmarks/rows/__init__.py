"""The comparisons. `compare_<row>` takes the inputs and returns rows of the table."""

import importlib

from benchmarks.inputs import Inputs
from benchmarks.table import Comparison


def run_row(module: str, row: str, inputs: Inputs) -> list[Comparison]:
    """Import `module` lazily, since some load torch or numba, and run its comparison `row`."""
    return getattr(importlib.import_module(f"{__name__}.{module}"), f"compare_{row}")(inputs)
