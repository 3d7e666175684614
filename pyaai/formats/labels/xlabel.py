"""ESPS xlabel files, as in mngu0: a header that ends in `#`, then `end_s colour label` lines."""

import re
from collections.abc import Sequence

from pyaai.errors import InputError
from pyaai.formats.labels.base import LabelFile, LabelFormat, get_single_tier, join_rows, parse_time
from pyaai.formats.tiers import Interval, Tier

HEADER_END = "#"
COLOUR = 26
MIN_GAP_S = 1e-6


def is_xlabel(file: LabelFile) -> bool:
    """Return whether `file` has the line that ends an xlabel header."""
    return any(line == HEADER_END for _, line in file.lines)


def parse_xlabel(file: LabelFile) -> list[Tier]:
    """Return the one tier of `file`, in which each label starts where the previous one ends."""
    if not is_xlabel(file):
        raise InputError(f"the file has no line `{HEADER_END}` to end an xlabel header")
    texts = [line for _, line in file.lines]
    body_start = texts.index(HEADER_END) + 1
    separator = re.search(r"^separator[ \t]+(\S)", "\n".join(texts[:body_start]), re.MULTILINE)
    intervals, start = [], 0.0
    for line_number, line in file.lines[body_start:]:
        end, colour, label = [*line.split(maxsplit=2), "", ""][:3]
        if not re.fullmatch(r"-?\d+", colour):
            raise InputError(f"line {line_number}: expected an end time, a colour and a label")
        label = label.partition(separator[1])[0].strip() if separator else label
        intervals.append(Interval(start, parse_time(end, line_number), label, line_number))
        start = intervals[-1].end
    return [Tier("", tuple(intervals))]


def format_xlabel(tiers: Sequence[Tier]) -> str:
    """Return the text of the only one of `tiers`. A gap becomes an empty label."""
    rows, previous_end = [HEADER_END], 0.0
    for item in get_single_tier(tiers).intervals:
        if item.start > previous_end + MIN_GAP_S:
            rows.append(f"{item.start:.6f} {COLOUR}")
        rows.append(f"{item.end:.6f} {COLOUR} {item.label}")
        previous_end = item.end
    return join_rows(rows)


FORMAT = LabelFormat("xlabel", is_xlabel, parse_xlabel, format_xlabel)
