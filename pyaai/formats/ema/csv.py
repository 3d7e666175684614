"""Tracks as CSV or TSV: a header row, a time column and a column per channel."""

import csv
import io
import re
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.delimited import NumericTable, decode_head, read_numeric_table
from pyaai.formats.ema.base import EmaFile, EmaFormat, EmaReadOptions, build_named_track
from pyaai.formats.sensors import get_standard_name, split_channel
from pyaai.formats.track import DEVIATION_SUFFIX, Track
from pyaai.formats.units import LENGTH_UNITS, TIME_UNITS, get_scale
from pyaai.utils.arrays import Vector

TIME_NAME = re.compile(
    rf"(?i)(?:t|times?)(?:[\s_]*[(\[]?(?P<unit>{'|'.join(TIME_UNITS)})[)\]]?)?",
)
# Without brackets, only these two are read as units; `jaw_m` could be a name.
LENGTH_SUFFIX = re.compile(rf"(?i)[\s_]*[(\[]({'|'.join(LENGTH_UNITS)})[)\]]$|[\s_]([mc]m)$")
# A spreadsheet would evaluate a cell that starts with one of these.
FORMULA_PREFIXES = tuple("=+-@")
BLOCK_FRAMES = 4096


def parse_csv(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse the table `data`. `options.rate` is needed only if it has no time column."""
    table = read_numeric_table(
        data, lambda cell: TIME_NAME.fullmatch(cell) or split_channel(_get_channel_name(cell))[1]
    )
    names = table.column_names or [f"col{index}" for index in range(table.values.shape[1])]
    time_columns = [index for index, name in enumerate(names) if TIME_NAME.fullmatch(name)]
    if len(time_columns) > 1:
        raise InputError("the table has more than one time column")
    if time_columns:
        times = _extract_times(table, time_columns[0])
    elif options.rate:
        times = np.arange(len(table.values)) / options.rate
    else:
        raise InputError("the table has no column time_s; add one, or give the rate with --rate")
    columns = [i for i in range(len(names)) if i not in time_columns and not _is_filler(table, i)]
    if unnamed := [index + 1 for index in columns if not names[index]]:
        raise InputError(f"column {unnamed[0]} has no name in the header row")
    values = table.values[:, columns] * [_get_mm_scale(names[i], table.units[i]) for i in columns]
    channels = [_get_channel_name(names[index]) for index in columns]
    return EmaFile(build_named_track(times, values, channels))


def write_csv(file: BinaryIO, content: EmaFile, name: str) -> None:
    """Write the track of `content` to `file`, with a header row. `name` is unused."""
    write_csv_header(file, content.track)
    write_csv_rows(file, content.track)


def write_csv_header(file: BinaryIO, track: Track) -> None:
    """Write the column names of `track` to `file`."""
    names = ["'" * name.startswith(FORMULA_PREFIXES) + name for name in track.column_names]
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(names)
    file.write(header.getvalue().encode())


def write_csv_rows(file: BinaryIO, track: Track) -> None:
    """Write the frames of `track` to `file`: times to 1 µs, values to 7 significant digits."""
    matrix = track.to_matrix()
    row_format = b"%.6f" + b",%.7g" * (matrix.shape[1] - 1) + b"\n"
    for start in range(0, len(matrix), BLOCK_FRAMES):
        block = matrix[start : start + BLOCK_FRAMES]
        file.write(row_format * len(block) % tuple(block.ravel().tolist()))


def _get_channel_name(column_name: str) -> str:
    name = LENGTH_SUFFIX.sub("", column_name.removeprefix("'"))
    if deviation := re.fullmatch(r"(.+)[\s_-]sd", name, re.IGNORECASE):
        return get_standard_name(deviation[1]) + DEVIATION_SUFFIX
    return get_standard_name(name)


def _get_mm_scale(column_name: str, unit: str) -> float:
    """Return the factor to mm. A channel that is not a position may have any other `unit`."""
    suffix = LENGTH_SUFFIX.search(column_name)
    is_position = split_channel(_get_channel_name(column_name))[1]
    if not (suffix or is_position or unit.lower() in LENGTH_UNITS):
        return 1
    return get_scale(column_name, [suffix and (suffix[1] or suffix[2]), unit], LENGTH_UNITS)


def _is_filler(table: NumericTable, column: int) -> bool:
    """Return whether an unnamed `column` is empty, or is the row index that pandas and R write."""
    if not table.column_names or table.column_names[column]:
        return False
    values = table.values[:, column]
    is_index = column == 0 and (values % 1 == 0).all() and len(np.unique(values)) == len(values)
    return bool(is_index or np.isnan(values).all())


def _extract_times(table: NumericTable, column: int) -> Vector:
    times, name = table.values[:, column], table.column_names[column]
    if len(invalid := np.flatnonzero(~(np.diff(times, prepend=-np.inf) > 0))):
        line_number = table.line_numbers[invalid[0]]
        raise InputError(f"line {line_number}: the time is missing or not after the previous one")
    match = TIME_NAME.fullmatch(name)
    # Dividing by 1000 is exact for more values than multiplying by 0.001.
    return times / (1 / get_scale(name, [match and match["unit"], table.units[column]], TIME_UNITS))


FORMAT = EmaFormat(
    "csv", lambda data: bool(decode_head(data)), parse_csv, write_csv, (".csv",), ("tsv",)
)
