"""Tables with named columns, as tab-separated files and as aligned text."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from pyaai.errors import InputError
from pyaai.utils.files import write_text

Row = Mapping[str, str]

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# A spreadsheet evaluates a cell that starts with one of these, unless an apostrophe precedes it.
ESCAPED_PREFIXES = ("=", "+", "-", "@", "'")


def format_float(value: float, decimals: int = 3) -> str:
    """Format `value` with `decimals` digits after the point; NaN gives an empty string."""
    return "" if math.isnan(value) else f"{value:z.{decimals}f}"


def list_nonempty_columns(rows: Sequence[Row]) -> list[str]:
    """Return the columns that have a value in any of `rows`, in order of appearance."""
    names = dict.fromkeys(name for row in rows for name in row)
    return [name for name in names if any(row.get(name) for row in rows)]


def write_tsv(path: str | Path, rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Write the `columns` of `rows` to `path`, escaping cells that look like formulas."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_escape_formula, columns))
    writer.writerows([_escape_formula(row.get(name, "")) for name in columns] for row in rows)
    write_text(path, text.getvalue())


def read_tsv(path: str | Path) -> Iterator[tuple[int, Row]]:
    """Yield the line number and the cells of each row of `path`; trailing cells may be absent."""
    # Not read_lines, which would strip the empty cells from the start of a row.
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter="\t")
        rows = ([cell.removeprefix("'") for cell in row] for row in reader if any(row))
        try:
            columns = next(rows, [])
            for cells in rows:
                if len(cells) > len(columns):
                    location = f"{path}:{reader.line_num}"
                    raise InputError(f"{location}: the row has more cells than the header")
                yield reader.line_num, dict(zip_longest(columns, cells, fillvalue=""))
        except (csv.Error, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}: the file is not tab-separated UTF-8 text ({error})"
            ) from None


def format_aligned_table(rows: Sequence[Row]) -> str:
    """Format `rows` for a terminal, with numeric columns aligned to the right."""
    columns = []
    for name in list_nonempty_columns(rows):
        cells = [row.get(name, "") for row in rows]
        pad = str.rjust if all(NUMBER.fullmatch(cell) for cell in cells if cell) else str.ljust
        width = max(map(len, [name, *cells]))
        columns.append([pad(cell or "-", width) for cell in [name, *cells]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _escape_formula(cell: str) -> str:
    needs_escape = cell.lstrip().startswith(ESCAPED_PREFIXES) and not NUMBER.fullmatch(cell)
    return "'" + cell if needs_escape else cell
