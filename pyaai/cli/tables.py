"""The main loop of table tools: read entries, apply a function, write and count the results."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pyaai.cli.tool import log_summary
from pyaai.errors import error_context
from pyaai.tables.kinds import MATRIX
from pyaai.tables.reader import join_tables
from pyaai.tables.writer import TableWriter
from pyaai.utils.progress import show_progress

Input = str | tuple[str, Any]
"""An rspecifier of matrices, or an rspecifier and its kind."""


def for_each_entry(function: Callable[..., None], inputs: Sequence[Input]) -> int:
    """Call `function(key, *values)` for each key of the first of `inputs`; return the count."""
    tables = [(table, MATRIX) if isinstance(table, str) else table for table in inputs]
    count = 0
    for key, values in track_entries(join_tables(tables)):
        with error_context(f"{tables[0][0]}: {key}"):
            function(key, *values)
        count += 1
    return count


def map_tables(
    function: Callable[..., Any], inputs: Sequence[Input], output: str, kind: Any = MATRIX
) -> None:
    """Write `function(*values)`, of `kind`, to `output` for each key of the first of `inputs`."""
    with TableWriter(output, kind) as writer:
        count = for_each_entry(lambda key, *values: writer.write(key, function(*values)), inputs)
    log_summary(count)


def track_entries(entries: Iterable[Any]) -> Iterable[Any]:
    """Iterate over `entries`, showing a running count on a terminal."""
    return show_progress(entries, unit=" utterances")
