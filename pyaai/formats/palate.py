"""Palate traces: points in mm, in the coordinate frame of the speaker's sensors."""

import logging
import re
from pathlib import Path

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats import matlab
from pyaai.formats.delimited import read_numeric_table
from pyaai.formats.units import LENGTH_UNITS, get_scale
from pyaai.utils.arrays import Matrix
from pyaai.utils.files import read_file_bytes, write_text

COLUMN_NAME = re.compile(r"(?:\w+[\s_])?([xyz])(?:[\s_]*[(\[]?([mc]m)[)\]]?)?", re.IGNORECASE)
MAX_POINTS = 100_000
LENGTH_RANGE_MM = (10, 300)

logger = logging.getLogger(__name__)


def read_palate(path: str | Path, scale: float = 1) -> Matrix:
    """Return (points, 2) x and z in mm, from the table or MATLAB matrix of x, (y,) z in `path`.

    The coordinates are multiplied by `scale`, for a file that does not state its unit.
    """
    with error_context(path):
        data = read_file_bytes(path)
        points = _parse_matlab(data) if data.startswith(matlab.MAGIC) else _parse_text(data)
        if not (is_complete := np.isfinite(points).all(axis=1)).all():
            logger.warning("%s: omitted %d points with a missing value", path, (~is_complete).sum())
        points = points[is_complete] * scale
        if not 2 <= len(points) <= MAX_POINTS:
            raise InputError(
                f"the trace has {len(points)} points; a palate needs 2 to {MAX_POINTS}"
            )
        if not LENGTH_RANGE_MM[0] <= (length := np.ptp(points[:, 0])) <= LENGTH_RANGE_MM[1]:
            raise InputError(f"the trace spans {length:g} in x, so it is not a palate in mm")
        return points


def write_palate(path: str | Path, points: Matrix) -> None:
    """Write (points, 2) `points`, x and z in mm, to the CSV file `path`."""
    write_text(path, "x,z\n" + "".join(f"{x:.4f},{z:.4f}\n" for x, z in points))


def _parse_matlab(data: bytes) -> Matrix:
    matrix = matlab.load_variable(data)
    if not matlab.is_matrix(matrix):
        raise InputError("the file holds no matrix of points")
    return _select_by_position(matrix.astype(np.float64))


def _parse_text(data: bytes) -> Matrix:
    table = read_numeric_table(data, COLUMN_NAME.fullmatch)
    matches = [COLUMN_NAME.fullmatch(name) for name in table.column_names]
    if not matches:
        return _select_by_position(table.values[:, ~np.isnan(table.values).all(axis=0)])
    columns = []
    for axis in "xz":
        candidates = [
            (i, match) for i, match in enumerate(matches) if match and match[1].lower() == axis
        ]
        if len(candidates) != 1:
            raise InputError("the table needs one column named x (forward) and one named z (up)")
        index, match = candidates[0]
        scale = get_scale(match[0], [match[2], table.units[index]], LENGTH_UNITS)
        columns.append(table.values[:, index] * scale)
    return np.column_stack(columns)


def _select_by_position(matrix: Matrix) -> Matrix:
    if matrix.shape[1] not in (2, 3):
        raise InputError(f"the table has {matrix.shape[1]} columns, not x, z or x, y, z")
    return matrix[:, [0, -1]]
