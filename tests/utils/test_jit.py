"""The lazy numba decorator and its cache. Each subprocess starts as a tool would."""

import os
import sys

import numpy as np
import pytest

from pyaai.utils.jit import kernel

PROGRAM = """
import sys
from pyaai.utils.jit import kernel

@kernel
def double_value(value):
    return 2 * value

print("numba" in sys.modules, double_value(7))
"""
EXPECTED_OUTPUT = [b"False", b"14"]


@kernel
def add_row_sums(output, values, weight):
    if len(output) != len(values):
        raise ValueError("output and values differ in length")
    for i in range(len(values)):
        for j in range(values.shape[1]):
            output[i] += weight * values[i, j]
    return values.size


@pytest.fixture
def run_program(tmp_path, run_tool, root):
    """Run `PROGRAM` from a directory in which `__pycache__` cannot be created, even by root."""
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": str(root)}
    environment.pop("NUMBA_CACHE_DIR", None)
    return lambda: run_tool(sys.executable, tmp_path / "program.py", env=environment).stdout.split()


def test_kernel_accepts_strided_arrays_and_propagates_exceptions():
    values = np.arange(40, dtype=np.float32).reshape(5, 8)[::-2, 1::3]
    output = np.zeros(3)
    assert add_row_sums(output, values, -0.5) == 9
    np.testing.assert_array_equal(output, -0.5 * values.sum(axis=1))
    with pytest.raises(ValueError, match="differ in length"):
        add_row_sums(np.zeros(2), values, 0.5)


def test_read_only_package_uses_the_user_cache_and_tolerates_a_truncated_file(
    tmp_path, run_program
):
    assert run_program() == EXPECTED_OUTPUT
    (cache_file,) = (tmp_path / "cache").rglob("*.nbc")
    cache_file.write_bytes(cache_file.read_bytes()[:-9])
    assert run_program() == EXPECTED_OUTPUT


def test_kernel_runs_without_a_writable_cache_directory(tmp_path, run_program):
    (tmp_path / "cache").touch()
    assert run_program() == EXPECTED_OUTPUT
