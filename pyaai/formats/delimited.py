"""Delimited text tables of numbers, as programs and spreadsheets save them."""

import csv
import logging
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.units import LENGTH_UNITS, TIME_UNITS
from pyaai.utils.arrays import Matrix
from pyaai.utils.files import decode_text, get_encoding, split_text

Lines: TypeAlias = Sequence[tuple[int, str]]
"""The line number and text of each line."""

WHITE_SPACE = " "
MISSING_VALUES = {"", "-", ".", "?", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
MISSING_VALUES |= {"--undefined--", "undefined", "<undefined>", "<missing>", "<na>"}
KNOWN_UNITS = TIME_UNITS | LENGTH_UNITS
NUMBER = re.compile(r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
QUANTITY = re.compile(
    rf"(?P<number>{NUMBER.pattern}|nan(?=\s))\s*(?P<unit>{'|'.join(KNOWN_UNITS)})?", re.IGNORECASE
)
# The durations that MATLAB and pandas write, such as 00:00:00.005.
CLOCK_TIME = re.compile(r"(?:0 days )?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
THOUSANDS_OR_DECIMAL = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
# DOS ends a file with the character 1A.
EMPTY_LINE = re.compile(r'[\s,;|"\x1a]*$')
# A row that starts with a spreadsheet's #N/A or #DIV/0! is not a comment.
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")
MAX_TITLE_LINES = 100
TEXT_SEARCH_ROWS = 1000
CONTROL_CHARACTERS = "".join(map(chr, range(9)))
HEAD_BYTES = 2**13

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class NumericTable:
    """The numeric columns of a table.

    Attributes:
        column_names: The cells of the header row; empty if there is none.
        values: (rows, columns) numbers as written, with NaN for missing cells.
        line_numbers: The line of each row in the file.
        units: For each column, the unit in its cells or in a row below the header, or "".
    """

    column_names: list[str]
    values: Matrix
    line_numbers: list[int]
    units: list[str]


def decode_head(data: bytes) -> str:
    """Return the start of `data` as text for format detection, or "" if `data` is binary."""
    text = data[:HEAD_BYTES].decode(get_encoding(data), errors="replace")
    # UTF-16 without a byte-order mark counts as text, so that the error names the encoding.
    is_text = not any(character in text for character in CONTROL_CHARACTERS) or re.match(
        r"\0?([\t-~]\0){8}", text
    )
    return text if is_text else ""


def parse_first_numbers(data: bytes) -> list[float]:
    """Return the first line of `data` if it is only numbers between white space, and else []."""
    cells = (decode_head(data).lstrip().splitlines() or [""])[0].split()
    is_numeric = all(NUMBER.fullmatch(cell) or cell.lower() == "nan" for cell in cells)
    return list(map(parse_number, cells)) if is_numeric else []


def parse_number(text: str) -> float:
    """Convert `text`, which matches NUMBER and so may have a decimal comma."""
    return float(text.replace(",", ".").replace("−", "-"))


def decode_lines(data: bytes, keep_comments: bool = False) -> list[tuple[int, str]]:
    """Return the numbered non-empty lines of `data`. Outer tabs are kept, as they delimit cells."""
    return [
        (line_number, line)
        for line_number, line in enumerate(split_text(decode_text(data)), 1)
        if not EMPTY_LINE.match(line) and (keep_comments or not COMMENT.match(line))
    ]


def read_numeric_table(data: bytes, is_column_name: Callable[[str], object]) -> NumericTable:
    """Parse the table in `data`, skipping title lines and omitting columns of text.

    The header is the last line above the numbers with a cell for which `is_column_name` is true,
    or otherwise the line directly above them, if it has a cell for each column.
    """
    lines = decode_lines(data, keep_comments=True)
    first_row = _find_first_row(lines[:MAX_TITLE_LINES], is_column_name)
    separator = detect_separator(lines[first_row][1])
    units = _parse_unit_row(lines[first_row - 1][1], separator) if first_row > 1 else []
    repeated_lines = {lines.pop(first_row := first_row - 1)[1]} if units else set()
    names, start = _find_header(lines, first_row, separator, is_column_name)
    if names:
        # Concatenated files repeat their header.
        repeated_lines.add(lines[start - 1][1])
    rows = [
        row for row in lines[start:] if row[1] not in repeated_lines and not COMMENT.match(row[1])
    ]
    while names and not names[-1]:
        names.pop()
    return _parse_table(names, units, rows, separator)


def detect_separator(line: str) -> str:
    """Return the separator of a `line` of numbers. Commas beside another separator are decimal."""
    unquoted = re.sub(r'"[^"]*"', "0", line).strip(" ")
    if ";" in unquoted or "|" in unquoted:
        return ";" if ";" in unquoted else "|"
    has_inner_tab = "\t" in unquoted.replace(",\t", ",").strip()
    if "," in unquoted and not has_inner_tab and not re.search(r"\d\s+[-+]?\d", unquoted):
        return ","
    return "\t" if "\t" in unquoted and not re.search(r"\d +[-+]?\d", unquoted) else WHITE_SPACE


def split_cells(line: str, separator: str) -> list[str]:
    """Split `line` at `separator`, except inside quotes, and strip the cells."""
    if separator == WHITE_SPACE:
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"a line cannot be parsed as a row of a table ({error})") from None
    return [cell.strip() for cell in cells]


def parse_numbers(rows: Lines, column_count: int) -> Matrix:
    """Parse `rows` of `column_count` numbers between white space as (rows, column_count)."""
    return _parse_rows(rows, WHITE_SPACE, column_count, range(column_count))[0]


def _is_numeric(cell: str) -> bool:
    return bool(QUANTITY.fullmatch(cell) or CLOCK_TIME.fullmatch(cell))


def _find_first_row(lines: Lines, is_column_name: Callable[[str], object]) -> int:
    """Return the index of the first data row in `lines`."""
    candidates: dict[int, list[str]] = {}
    for index, (_, line) in enumerate(lines):
        cells = split_cells(line, detect_separator(line))
        is_numeric = [_is_numeric(cell) for cell in cells if cell.lower() not in MISSING_VALUES]
        if any(is_numeric) and not COMMENT.match(line):
            candidates[index] = cells
            if all(is_numeric):
                break
    if not candidates:
        raise InputError(f"the file has no row of numbers in its first {MAX_TITLE_LINES} lines")
    # Earlier rows may have text cells. A title or a header has another width, or a column name.
    index, cells = candidates.popitem()
    while len(previous := candidates.get(index - 1, [])) == len(cells):
        if any(map(is_column_name, previous)):
            break
        index -= 1
    return index


def _parse_unit_row(line: str, separator: str) -> list[str]:
    """Return the units in `line`, with "" for a column without one, or [] if it is no unit row."""
    cells = [cell.strip("()[]") for cell in split_cells(line.lstrip("#"), separator)]
    units = ["" if cell.lower() in MISSING_VALUES else cell for cell in cells]
    has_known_unit = any(unit.lower() in KNOWN_UNITS for unit in units)
    is_prose = COMMENT.match(line) and not all(unit.lower() in KNOWN_UNITS for unit in units)
    return units if has_known_unit and not is_prose and not any(map(_is_numeric, units)) else []


def _find_header(
    lines: Lines, first_row: int, separator: str, is_column_name: Callable[[str], object]
) -> tuple[list[str], int]:
    """Return the column names, or [] if there is no header, and the index of the line after it."""
    column_count = len(split_cells(lines[first_row][1], separator))
    fallback: tuple[list[str], int] = [], first_row
    for index in reversed(range(first_row)):
        line = lines[index][1]
        # NumPy writes its header as a comment.
        cells, is_comment = split_cells(line.lstrip("#"), separator), COMMENT.match(line)
        is_full_width = len(cells) == column_count
        if any(map(is_column_name, cells)) and (is_full_width or (cells[1:] and not is_comment)):
            return cells, index + 1
        # R quotes its header, and gives the column of row names no cell in it.
        is_from_r = len(cells) == column_count - 1 > 1 and line.startswith('"')
        if index == first_row - 1 and not is_comment and (is_full_width or is_from_r):
            fallback = cells, first_row
    return fallback


def _parse_table(names: list[str], units: list[str], rows: Lines, separator: str) -> NumericTable:
    line_numbers = [line_number for line_number, _ in rows]
    if not units and (values := _load_plain_rows(rows, separator, len(names))) is not None:
        return NumericTable(names, values, line_numbers, [""] * len(names))
    sample = [split_cells(line, separator) for _, line in rows[:TEXT_SEARCH_ROWS]]
    offset = int(bool(names) and _has_row_names(rows, sample, len(names)))
    column_count = offset + len(names) if names else len(sample[0])
    text_columns = _find_text_columns([cells[offset:] for cells in sample], len(names))
    if text_names := [names[column] for column in text_columns if names[column]]:
        logger.warning("omitted the text columns %s", ", ".join(text_names))
    kept = [column for column in range(column_count - offset) if column not in text_columns]
    values, cell_units = _parse_rows(rows, separator, column_count, [c + offset for c in kept])

    if units and len(units) < column_count - offset:
        if any(KNOWN_UNITS.get(unit.lower(), 1) != 1 for unit in units):
            raise InputError(
                f"the row of units has {len(units)} cells, not {column_count - offset}"
            )
        units = []
    for index, column in enumerate(kept if units else ()):
        _record_unit(cell_units, index, units[column], rows[0][0])
    kept_names = [names[column] for column in kept] if names else []
    return NumericTable(kept_names, values, line_numbers, cell_units)


def _has_row_names(rows: Lines, sample: list[list[str]], name_count: int) -> bool:
    """Return whether the rows start with a name that has no header cell, as R writes them."""
    if any(len(cells) != name_count + 1 for cells in sample) or not any(c[-1] for c in sample):
        return False
    row_names = [cells[0] for cells in sample]
    is_quoted = rows[0][1].startswith('"') and not rows[0][1].rstrip().endswith('"')
    are_names = all(re.fullmatch(r"[1-9]\d*", name) or not _is_numeric(name) for name in row_names)
    return len(set(row_names)) == len(row_names) and (is_quoted or are_names)


def _find_text_columns(sample: list[list[str]], column_count: int) -> list[int]:
    """Return the columns, such as notes, in which no cell of `sample` starts with a number."""
    text_columns = []
    for index, cells in zip(range(column_count), zip(*sample, strict=False), strict=False):
        filled = [cell for cell in cells if cell.lower() not in MISSING_VALUES]
        if filled and not any(QUANTITY.match(cell.lstrip("(")) for cell in filled):
            text_columns.append(index)
    return text_columns


def _parse_rows(
    rows: Lines, separator: str, column_count: int, columns: Sequence[int]
) -> tuple[Matrix, list[str]]:
    """Return the values and units of `columns`, in `rows` that have `column_count` cells."""
    if not rows:
        raise InputError("the file has no frames")
    if (values := _load_plain_rows(rows, separator, column_count)) is not None:
        return values[:, columns], [""] * len(columns)
    return _parse_cell_by_cell(rows, separator, column_count, columns)


def _load_plain_rows(rows: Lines, separator: str, column_count: int) -> Matrix | None:
    """The fast path: return the values if `rows` are `column_count` plain numbers each."""
    if not rows or not column_count:
        return None
    delimiter = None if separator == WHITE_SPACE else separator
    try:
        values = np.loadtxt([line for _, line in rows], delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape[1] == column_count else None


def _parse_cell_by_cell(
    rows: Lines, separator: str, column_count: int, columns: Sequence[int]
) -> tuple[Matrix, list[str]]:
    """The slow path, for empty cells, quotes, units and decimal commas. It locates a bad cell."""
    values: list[Matrix] = []
    units: list[str] = []
    decimal_marks: dict[str, tuple[int, str]] = {}
    for line_number, line in rows:
        cells = split_cells(line, separator)
        if len(cells) < column_count or any(cells[column_count:]):
            raise InputError(
                f"line {line_number}: the row has {len(cells)} cells, not {column_count}"
            )
        # These are allocated only now, because a damaged header can declare any column count.
        values.append(row := np.full(len(columns), math.nan))
        units = units or [""] * len(columns)
        for index, column in enumerate(columns):
            if quantity := QUANTITY.fullmatch(cell := cells[column]):
                number, unit = quantity.groups()
                row[index] = parse_number(number)
                if "," in number:
                    mark = "ambiguous" if THOUSANDS_OR_DECIMAL.fullmatch(number) else ","
                    decimal_marks.setdefault(mark, (line_number, number))
                elif "." in number:
                    decimal_marks.setdefault(".", (line_number, number))
                if unit:
                    _record_unit(units, index, unit, line_number)
            elif clock := CLOCK_TIME.fullmatch(cell):
                row[index] = 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
                _record_unit(units, index, "s", line_number)
            elif cell.lower() not in MISSING_VALUES:
                raise InputError(
                    f"line {line_number}: {cell[:40]!r} is not a number; leave missing cells empty"
                )
    _check_decimal_marks(decimal_marks)
    return np.array(values), units


def _record_unit(units: list[str], index: int, unit: str, line_number: int) -> None:
    """Set `units[index]` to `unit`, unless the column already has a different one."""
    previous = units[index] = units[index] or unit
    if unit and KNOWN_UNITS.get(unit.lower()) != KNOWN_UNITS.get(previous.lower()):
        raise InputError(f"line {line_number}: a column mixes the units {previous} and {unit}")


def _check_decimal_marks(examples: dict[str, tuple[int, str]]) -> None:
    """Reject mixed or ambiguous marks. `examples` has the first line number and cell of each."""
    if "ambiguous" in examples and ("." in examples or "," not in examples):
        line_number, cell = examples["ambiguous"]
        raise InputError(
            f"line {line_number}: the comma in {cell} may be a decimal or a thousands separator"
        )
    if "," in examples and "." in examples:
        (comma_line, comma_cell), (point_line, point_cell) = examples[","], examples["."]
        raise InputError(
            f"line {comma_line}: {comma_cell} has a comma, but line {point_line} has {point_cell}"
        )
