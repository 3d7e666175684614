"""Tables with a row per token, as dictionaries of columns that `pandas.DataFrame` accepts.

A column is a list of strings, or an array of numbers in which NaN marks an empty cell.
"""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from pyaai.articulation.tokens import Token
from pyaai.utils.files import atomic_output

Table: TypeAlias = dict[str, Any]

BLOCK_ROWS = 4096
FORMULA_PREFIXES = ("=", "+", "-", "@")


def build_token_columns(tokens: Sequence[Token]) -> Table:
    """Return the columns `label`, `start_s` and `end_s` of `tokens`."""
    return {
        "label": [token.label for token in tokens],
        "start_s": np.array([token.start for token in tokens], float),
        "end_s": np.array([token.end for token in tokens], float),
    }


def build_context_columns(tokens: Sequence[Token]) -> Table:
    """Return the columns `duration_s`, `previous_label`, `next_label` and `word` of `tokens`."""
    return {
        "duration_s": np.array([token.end - token.start for token in tokens], float),
        "previous_label": [token.previous_label for token in tokens],
        "next_label": [token.next_label for token in tokens],
        "word": [token.word for token in tokens],
    }


def count_rows(table: Table) -> int:
    """Return the number of rows of `table`."""
    return len(next(iter(table.values()), ()))


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Stack the rows of `tables`. A numeric column that a table lacks is NaN in its rows."""
    row_counts = list(map(count_rows, tables))
    joined: Table = {}
    for name in dict.fromkeys(itertools.chain.from_iterable(tables)):
        parts = [
            table[name] if name in table else np.full(count, np.nan)
            for table, count in zip(tables, row_counts, strict=True)
        ]
        is_text = isinstance(parts[0], list)
        joined[name] = list(itertools.chain(*parts)) if is_text else np.concatenate(parts)
    return joined


def write_table(path: str | Path, table: Table) -> None:
    """Write `table` as a UTF-8 CSV file, with times to the microsecond and NaN as an empty cell."""
    runs = [
        (is_text, list(names))
        for is_text, names in itertools.groupby(table, lambda name: isinstance(table[name], list))
    ]
    with atomic_output(path) as file:
        file.write((",".join(map(_format_text, table)) + "\n").encode())
        for start in range(0, count_rows(table), BLOCK_ROWS):
            parts: list[list[str]] = []
            for is_text, names in runs:
                block = {name: table[name][start : start + BLOCK_ROWS] for name in names}
                if is_text:
                    parts.extend(list(map(_format_text, cells)) for cells in block.values())
                else:
                    parts.append(_format_numbers(block))
            lines = (",".join(row) + "\n" for row in zip(*parts, strict=True))
            file.write("".join(lines).encode(errors="surrogateescape"))


def _format_numbers(columns: Table) -> list[str]:
    """Return one comma-separated string for each row. One `%` for all of them is fastest."""
    row = ",".join("%.6f" if name.endswith("_s") else "%.7g" for name in columns) + "\n"
    matrix = np.column_stack(list(columns.values()))
    text: str = row * len(matrix) % tuple(matrix.ravel().tolist())
    return text.replace("nan", "").splitlines()


@functools.lru_cache(maxsize=2**16)
def _format_text(cell: str) -> str:
    # A spreadsheet would evaluate this. Bare symbols, such as the schwa `@`, are not formulas.
    if cell.lstrip().startswith(FORMULA_PREFIXES) and any(map(str.isalnum, cell)):
        cell = "'" + cell
    return '"' + cell.replace('"', '""') + '"' if any(c in cell for c in ',"\r\n') else cell
