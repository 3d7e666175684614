"""These tests need the Slurm of utils/private_slurm.sh, and never use another: make test-slurm."""

import os

import pytest


@pytest.fixture(autouse=True)
def private_slurm():
    if "PYAAI_PRIVATE_SLURM" not in os.environ:
        pytest.skip("needs a private Slurm; run make test-slurm")
