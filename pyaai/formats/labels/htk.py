"""HTK label files and master label files (MLF), with times in units of 100 ns."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from pyaai.errors import InputError
from pyaai.formats.delimited import Lines
from pyaai.formats.ema.htk import TICKS_PER_SECOND
from pyaai.formats.labels.base import (
    LabelFile,
    LabelFormat,
    get_single_tier,
    join_rows,
    parse_intervals,
)
from pyaai.formats.tiers import Tier

MLF_MAGIC = "#!MLF!#"
ALTERNATIVE_SEPARATOR = "///"
TICKS_PER_MS = TICKS_PER_SECOND // 1000
# 20 ms. As samples at 16 kHz, a label of this length would last over 12 s.
MIN_MEDIAN_TICKS = 20 * TICKS_PER_MS


def is_htk(file: LabelFile) -> bool:
    """Return whether the times of `file` are integers too large, or too round, to be samples."""
    is_whole_ms = all(time % TICKS_PER_MS == 0 for span in file.integer_spans for time in span)
    return file.median_integer_duration >= (TICKS_PER_MS if is_whole_ms else MIN_MEDIAN_TICKS)


def parse_htk(file: LabelFile) -> list[Tier]:
    """Return the first level of the first alternative in `file`, as one tier."""
    return [_parse_tier(file.lines, "")]


def parse_mlf(file: LabelFile) -> list[Tier]:
    """Return a tier for each utterance of `file`, named by the stem of its pattern."""
    lines, start = file.lines, 1
    tiers: dict[str, Tier] = {}
    for index, (_, line) in enumerate(lines):
        if line != ".":
            continue
        line_number, pattern = lines[min(start, index)]
        if not re.fullmatch(r'"[^"]+"', pattern):
            raise InputError(f'line {line_number}: expected a pattern such as "*/utt1.lab"')
        if (key := PurePosixPath(pattern[1:-1]).stem) in tiers:
            raise InputError(f"line {line_number}: the utterance {key} occurs twice")
        tiers[key] = _parse_tier(lines[start + 1 : index], key)
        start = index + 1
    if start < len(lines):
        raise InputError(f"line {lines[start][0]}: the entry does not end with a line `.`")
    return list(tiers.values())


def format_htk(tiers: Sequence[Tier]) -> str:
    """Return the text of the only one of `tiers`. Empty labels, which HTK lacks, become gaps."""
    return join_rows(
        f"{round(item.start * TICKS_PER_SECOND)} {round(item.end * TICKS_PER_SECOND)} {label}"
        for item in get_single_tier(tiers).intervals
        if (label := "_".join(item.label.split()))
    )


def format_mlf(tiers: Sequence[Tier]) -> str:
    """Return the text of an MLF with an utterance for each of `tiers`."""
    entries = (f'"*/{tier.name}.lab"\n{format_htk([tier])}.\n' for tier in tiers)
    return f"{MLF_MAGIC}\n{''.join(entries)}"


def _parse_tier(lines: Lines, name: str) -> Tier:
    alternative = list(itertools.takewhile(lambda line: line[1] != ALTERNATIVE_SEPARATOR, lines))
    # A score and the labels of higher levels may follow the first label.
    intervals = (
        replace(item, label="".join(item.label.split()[:1]))
        for item in parse_intervals(alternative, TICKS_PER_SECOND)
    )
    return Tier(name, tuple(intervals))


FORMAT = LabelFormat("htk", is_htk, parse_htk, format_htk)
MLF_FORMAT = LabelFormat(
    "mlf", lambda file: file.lines[0][1] == MLF_MAGIC, parse_mlf, format_mlf, (".mlf",)
)
