"""Lines of `start end label` in seconds, as MOCHA-TIMIT and Audacity write them."""

import re
from collections.abc import Sequence

from pyaai.formats.labels.base import (
    LabelFile,
    LabelFormat,
    get_single_tier,
    join_rows,
    parse_intervals,
)
from pyaai.formats.tiers import Tier

# Audacity writes a label's frequency range on the next line, after a backslash.
FREQUENCY_LINE = re.compile(r"\\\s+\S+\s+\S+")
# Integer times with longer labels than this are more likely milliseconds or samples.
MAX_MEDIAN_DURATION_S = 30


def is_seconds(file: LabelFile) -> bool:
    """Return whether the times of `file` are fractional, or plausible as whole seconds."""
    return file.median_integer_duration <= MAX_MEDIAN_DURATION_S


def parse_seconds(file: LabelFile) -> list[Tier]:
    """Return the one tier of `file`. MOCHA-TIMIT's files may start with a line `0`."""
    lines = file.lines[1:] if file.lines[0][1] == "0" else file.lines
    label_lines = [(number, line) for number, line in lines if not FREQUENCY_LINE.fullmatch(line)]
    return [Tier("", parse_intervals(label_lines))]


def format_seconds(tiers: Sequence[Tier]) -> str:
    """Return the text of the only one of `tiers`."""
    intervals = get_single_tier(tiers).intervals
    return join_rows(f"{item.start:.6f} {item.end:.6f} {item.label}" for item in intervals)


FORMAT = LabelFormat("seconds", is_seconds, parse_seconds, format_seconds, (".lab",))
