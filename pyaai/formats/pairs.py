"""Text files with a key and a value per line, optionally saved as a spreadsheet table."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.formats.delimited import MAX_TITLE_LINES, Lines, split_cells

DELIMITERS = "\t;,|"

logger = logging.getLogger(__name__)


def parse_headed_pairs(
    path: str | Path, lines: Lines, keys: Sequence[str], values: Sequence[str]
) -> list[tuple[int, str, str]] | None:
    """Return the line number, key and value of each of `lines`, or None if there is no header row.

    The header names the key column by one of `keys` and the value column by one of `values`;
    earlier names take precedence. Other columns and title lines are ignored. `path` is for errors.
    """
    for number, line in lines[:MAX_TITLE_LINES]:
        delimiter = max(DELIMITERS, key=line.count)
        header = [cell.strip('" ').lower() for cell in line.split(delimiter)]
        value_column = next((header.index(name) for name in values if name in header), None)
        key_columns = (header.index(name) for name in keys if name in header)
        if value_column is None:
            continue
        if (
            key_column := next((column for column in key_columns if column != value_column), None)
        ) is not None:
            break
        if sum(map(bool, header)) > 2:
            raise InputError(f"{path}:{number}: name one column `{keys[0]}` and one `{values[0]}`")
    else:
        return None
    index = lines.index((number, line))
    for number, title in lines[:index]:
        if title.strip(DELIMITERS + '" ') and not title.startswith(("#", "sep=")):
            logger.warning("%s:%d: skipped as a title: %s", path, number, title[:40])
    pairs = []
    for number, line in lines[index + 1 :]:
        cells = split_row(path, number, line, delimiter)
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}:{number}: the row has more cells than the header; quote its text"
            )
        if any(cells) and [cell.lower() for cell in cells] != header and line[0] != "#":
            cells += [""] * len(header)
            pairs.append((number, cells[key_column], cells[value_column]))
    return pairs


def split_row(path: str | Path, number: int, line: str, delimiter: str) -> list[str]:
    """Split `line` at `delimiter`, except inside quotes. Errors name `path` and line `number`."""
    with error_context(f"{path}:{number}"):
        return split_cells(line, delimiter)
