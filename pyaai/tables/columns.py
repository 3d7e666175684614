"""Selecting and concatenating the columns of matrices."""

import re
from collections.abc import Sequence

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix


def parse_columns(text: str) -> list[range]:
    """Parse `text`, such as `0,3-5`, into ranges of columns. Both ends are inclusive."""
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", part)
        if not match or not (columns := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise InputError(f"{text!r} is not a list of columns such as 0,3-5")
        ranges.append(columns)
    return ranges


def select_columns(matrix: Matrix, ranges: Sequence[range]) -> Matrix:
    """Return the columns of the (rows, columns) `matrix` that `ranges` list, in that order."""
    max_index = max(columns[-1] for columns in ranges)
    if len(matrix) and max_index >= matrix.shape[1]:
        raise InputError(f"the matrix has no column {max_index}, only 0 to {matrix.shape[1] - 1}")
    return np.hstack([matrix[:, columns.start : columns.stop] for columns in ranges])


def paste_columns(matrices: Sequence[Matrix], tolerance: int = 0) -> Matrix:
    """Concatenate the columns of `matrices`, dropping up to `tolerance` surplus final rows."""
    row_counts = [len(matrix) for matrix in matrices]
    if max(row_counts) - min(row_counts) > tolerance:
        raise InputError(
            f"the matrices have {' and '.join(map(str, row_counts))} rows, which differ by "
            f"more than --length-tolerance={tolerance}"
        )
    return np.hstack([matrix[: min(row_counts)] for matrix in matrices])
