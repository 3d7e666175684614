"""The types and helpers that all label formats share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyaai.errors import InputError, format_name_list
from pyaai.formats.delimited import NUMBER, Lines, parse_number
from pyaai.formats.tiers import Interval, Tier
from pyaai.utils.files import decode_text

TIMIT_SAMPLE_RATE = 16000


@dataclass(frozen=True)
class LabelFile:
    """A file's content `data` and lower-case `suffix`; `sample_rate` is for times in samples."""

    data: bytes
    suffix: str = ""
    sample_rate: int = TIMIT_SAMPLE_RATE

    @cached_property
    def text(self) -> str:
        """The decoded content."""
        return decode_text(self.data)

    @cached_property
    def lines(self) -> Lines:
        """The stripped, non-blank lines, of which there is at least one."""
        numbered = enumerate(map(str.strip, self.text.splitlines()), 1)
        if not (lines := [(line_number, line) for line_number, line in numbered if line]):
            raise InputError("the file is empty")
        return lines

    @cached_property
    def integer_spans(self) -> list[tuple[int, int]]:
        """The start and end of each line if all are integers, and else []."""
        rows = [line.split()[:2] for _, line in self.lines if line != "///"]
        if all(len(row) == 2 and all(t.isdecimal() and len(t) < 19 for t in row) for row in rows):
            return [(int(start), int(end)) for start, end in rows]
        return []

    @cached_property
    def median_integer_duration(self) -> int:
        """The median positive duration in `integer_spans`, which indicates their unit; or 0."""
        durations = sorted(end - start for start, end in self.integer_spans if end > start)
        return durations[len(durations) // 2] if durations else 0


@dataclass(frozen=True)
class LabelFormat:
    """An entry of the registry of label formats.

    Attributes:
        name: The value of `--from` and `--to`.
        detect: Returns whether a file is in this format.
        parse: Returns the tiers of a file.
        serialize: Returns the text of a file with the given tiers. None if it is only read.
        suffixes: The file suffixes that identify this format, in lower case.
    """

    name: str
    detect: Callable[[LabelFile], bool]
    parse: Callable[[LabelFile], list[Tier]]
    serialize: Callable[[Sequence[Tier]], str] | None = None
    suffixes: tuple[str, ...] = ()


def parse_time(text: str, line_number: int) -> float:
    """Convert `text` to a number; `line_number` locates it in the error message."""
    if not NUMBER.fullmatch(text):
        raise InputError(f"line {line_number}: expected a time, not {text[:40]!r}")
    return parse_number(text)


def parse_intervals(lines: Lines, units_per_second: float = 1) -> tuple[Interval, ...]:
    """Parse `lines` of `start end label`, dividing the times by `units_per_second`."""
    intervals = []
    for line_number, line in lines:
        *times, label = [*line.split(maxsplit=2), "", ""][:3]
        start, end = (parse_time(time, line_number) / units_per_second for time in times)
        intervals.append(Interval(start, end, label, line_number))
    return tuple(intervals)


def get_single_tier(tiers: Sequence[Tier]) -> Tier:
    """Return the only one of `tiers`, for a format that cannot store several."""
    if len(tiers) != 1:
        names = format_name_list([repr(tier.name) for tier in tiers])
        raise InputError(f"this format stores one tier; choose among {names} with --tier")
    return tiers[0]


def join_rows(rows: Iterable[str]) -> str:
    """Return the text of `rows`, each on one line even if a label has line breaks."""
    return "".join(" ".join(row.split()) + "\n" for row in rows)
