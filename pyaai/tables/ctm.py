"""CTM files, such as phones.ctm: a line `<key> <channel> <start_s> <duration_s> <label>` each."""

import math
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.formats.tiers import Interval
from pyaai.tables.keyed import Line, split_keys
from pyaai.utils.files import read_lines

COMMENT_PREFIX = ";;"


def read_ctm(path: str | Path) -> dict[str, tuple[Interval, ...]]:
    """Return the labelled intervals of each key of the CTM file `path`, sorted by start time."""
    intervals: dict[str, list[Interval]] = {}
    for line in split_keys(read_lines(path)):
        if not line.key.startswith(COMMENT_PREFIX):
            with error_context(f"{path}:{line.number}: {line.key}"):
                intervals.setdefault(line.key, []).append(parse_ctm_line(line))
    return {
        key: tuple(sorted(items, key=lambda item: item.start)) for key, items in intervals.items()
    }


def parse_ctm_line(line: Line) -> Interval:
    """Return the interval of `line`, in s. A confidence after the label is ignored."""
    try:
        _, start_text, duration_text, label, *_ = line.value.split()
        start, end = float(start_text), float(start_text) + float(duration_text)
    except ValueError:
        raise InputError(
            f"expected `channel start_s duration_s label` after the key, not {line.value!r}"
        ) from None
    if not 0 <= start <= end < math.inf:
        raise InputError(f"the interval {start:g} to {end:g} s is reversed or negative")
    return Interval(start, end, label, line.number)
