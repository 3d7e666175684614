"""Labelled time intervals, the content of label files."""

from collections.abc import Iterator
from dataclasses import dataclass, field

MAX_SECONDS = 1e12


@dataclass(frozen=True)
class Interval:
    """A `label` from `start` to `end` s (equal for a point), read from `line` of its file."""

    start: float
    end: float
    label: str
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Tier:
    """A named sequence of `intervals`, which all have zero duration if `points` is true."""

    name: str
    intervals: tuple[Interval, ...]
    points: bool = False

    def find_errors(self) -> Iterator[tuple[int, str]]:
        """Yield the line number, or 0, and a message for each reversed or out-of-order interval."""
        previous_start = -MAX_SECONDS
        for item in self.intervals:
            if not previous_start <= item.start <= item.end <= MAX_SECONDS:
                name = repr(item.label[:40]) + (self.name and f" in {self.name}")
                times = f"from {item.start:g} to {item.end:g} s"
                yield item.line, f"{name}, {times}, is reversed or out of order"
            previous_start = max(min(item.start, item.end), -MAX_SECONDS)
