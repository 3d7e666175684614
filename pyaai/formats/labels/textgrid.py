"""Praat TextGrids, in the long, short and chronological text forms.

praatio writes them but is not used for reading, because it drops the sign of a negative time and
accepts a truncated file.
"""

import logging
import re
from collections.abc import Sequence

from pyaai.errors import InputError
from pyaai.formats.labels.base import LabelFile, LabelFormat
from pyaai.formats.tiers import Interval, Tier
from pyaai.utils.files import split_text

BINARY_MAGIC = b"ooBinaryFile"
TEXT_MAGIC = "ooTextFile"
CHRONOLOGICAL_MAGIC = "Praat chronological TextGrid text file"
# Every form is a sequence of strings and numbers; words, [indices] and !comments are ignored.
TOKEN = re.compile(
    r"(?:[\s=:]++|[A-Za-z]\w*+|\[\s*\d*\s*\]|!.*+)*+"
    r'(?:"(?P<string>[^"]*(?:""[^"]*)*)"'
    r"|(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))?"
)
IS_POINT_CLASS = {"IntervalTier": False, "TextTier": True}
TIME_TOLERANCE_S = 1e-9

logger = logging.getLogger(__name__)


class _TokenReader:
    """Reads the strings and numbers of `text` in order, tracking the line number."""

    def __init__(self, text: str) -> None:
        self.line_number = 1
        self._text, self._offset = text, 0
        self._matches = (match for match in TOKEN.finditer(text) if match.lastgroup)
        self._next_match = next(self._matches, None)

    def has_next(self) -> bool:
        return self._next_match is not None

    def read_string(self) -> str:
        return self._read("string").replace('""', '"')

    def read_time(self) -> float:
        return float(self._read("number")) + 0.0  # The addition converts -0 to 0.

    def read_count(self) -> int:
        if not (text := self._read("number")).isdecimal() or len(text) > 18:
            raise InputError(f"line {self.line_number}: expected a count, not {text[:40]}")
        return int(text)

    def _read(self, token_type: str) -> str:
        if not (match := self._next_match):
            raise InputError("the TextGrid is truncated")
        start = match.start(match.lastgroup or 0)
        self.line_number += self._text.count("\n", self._offset, start)
        self._offset, self._next_match = start, next(self._matches, None)
        if match.lastgroup != token_type:
            actual = self._text[start : match.end()][:40]
            raise InputError(f"line {self.line_number}: expected a {token_type}, not {actual}")
        return match[token_type]


def is_textgrid(file: LabelFile) -> bool:
    """Return whether `file` starts with one of Praat's headers."""
    return file.data.startswith(BINARY_MAGIC) or any(
        magic in file.text[:100] for magic in (TEXT_MAGIC, CHRONOLOGICAL_MAGIC)
    )


def parse_textgrid(file: LabelFile) -> list[Tier]:
    """Return all tiers of `file`, including their empty intervals."""
    if file.data.startswith(BINARY_MAGIC):
        raise InputError("the file is in Praat's binary format; in Praat, save it as a text file")
    tokens = _TokenReader("\n".join(split_text(file.text)))
    if (file_type := tokens.read_string()) == CHRONOLOGICAL_MAGIC:
        return _parse_chronological(tokens)
    if not file_type.startswith(TEXT_MAGIC) or tokens.read_string() != "TextGrid":
        raise InputError("the file is not a TextGrid")
    tokens.read_time(), tokens.read_time()
    if re.match(r'(?:[^"]*"){4}[^"]*<absent>', file.text):
        return []
    tiers = []
    for _ in range(tokens.read_count()):
        name, is_points, _end = _parse_tier_header(tokens)
        intervals = [_parse_interval(tokens, is_points) for _ in range(tokens.read_count())]
        tiers.append(Tier(name, tuple(intervals), is_points))
    if tokens.has_next():
        raise InputError("the TextGrid has more items than its sizes declare")
    return tiers


def format_textgrid(tiers: Sequence[Tier]) -> str:
    """Return `tiers` in the long form, with empty intervals in the gaps, as Praat requires."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    items = [item for tier in tiers for item in tier.intervals]
    span = {
        "xmin": min([0.0, *(float(item.start) for item in items)]),
        "xmax": max([0.0, *(float(item.end) for item in items)]),
    }
    grid = {**span, "tiers": [{**span, **_convert_to_praatio(tier)} for tier in tiers]}
    return getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True, minimumIntervalLength=0)


def _parse_chronological(tokens: _TokenReader) -> list[Tier]:
    """Parse the form in which the items of all tiers are interleaved, each after a tier number."""
    tokens.read_time(), tokens.read_time()
    headers = [_parse_tier_header(tokens) for _ in range(tokens.read_count())]
    intervals: list[list[Interval]] = [[] for _ in headers]
    while tokens.has_next():
        if not 0 <= (index := tokens.read_count() - 1) < len(headers):
            raise InputError(f"line {tokens.line_number}: the TextGrid has no tier {index + 1}")
        intervals[index].append(_parse_interval(tokens, is_point=headers[index][1]))
    tiers = []
    for (name, is_points, end), items in zip(headers, intervals, strict=True):
        # This form has no item counts, but Praat's intervals always cover their tier.
        if not is_points and (not items or items[-1].end < end - TIME_TOLERANCE_S):
            raise InputError(f"the TextGrid is truncated: the tier {name!r} ends before {end:g} s")
        tiers.append(Tier(name, tuple(items), is_points))
    return tiers


def _parse_tier_header(tokens: _TokenReader) -> tuple[str, bool, float]:
    """Return a tier's name, whether it holds points, and its end time in s."""
    if (tier_class := tokens.read_string()) not in IS_POINT_CLASS:
        raise InputError(f"line {tokens.line_number}: unknown tier class {tier_class[:40]!r}")
    name, _, end = tokens.read_string(), tokens.read_time(), tokens.read_time()
    return name, IS_POINT_CLASS[tier_class], end


def _parse_interval(tokens: _TokenReader, is_point: bool) -> Interval:
    start, line_number = tokens.read_time(), tokens.line_number
    end = start if is_point else tokens.read_time()
    return Interval(start, end, tokens.read_string(), line_number)


def _convert_to_praatio(tier: Tier) -> dict[str, object]:
    if tier.points:
        points = [(float(item.start), item.label) for item in tier.intervals]
        return {"class": "TextTier", "name": tier.name, "entries": points}
    entries: list[tuple[float, float, str]] = []
    for item in tier.intervals:
        start, end = float(item.start), float(item.end)
        # A boundary that was computed twice may differ by a rounding error.
        if entries and abs(start - entries[-1][1]) < TIME_TOLERANCE_S:
            start = entries[-1][1]
        if end == start:  # HTK writes these for a short pause that was skipped.
            logger.warning("omitted %r at %g s, which has zero duration", item.label, start)
        elif end < start or (entries and start < entries[-1][1]):
            raise InputError(
                f"a TextGrid cannot store {item.label!r} from {start:g} to {end:g} s, "
                "which is reversed or overlaps the previous label"
            )
        else:
            entries.append((start, end, item.label))
    return {"class": "IntervalTier", "name": tier.name, "entries": entries}


FORMAT = LabelFormat("textgrid", is_textgrid, parse_textgrid, format_textgrid, (".textgrid",))
