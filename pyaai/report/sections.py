"""The parts of a report: sections of charts and tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from pyaai.evaluation.tsv import Row
from pyaai.report.style import encode_figure


@dataclass(frozen=True)
class Chart:
    """A `figure`, with the numbers that it plots as `rows`. A `wide` one spans the page."""

    title: str
    caption: str
    figure: Figure
    rows: Sequence[Row]
    wide: bool = False

    @property
    def svg(self) -> bytes:
        return encode_figure(self.figure, "svg")


@dataclass(frozen=True)
class Table:
    """`rows` that are shown unchanged. A `wide` table spans the page."""

    title: str
    caption: str
    rows: Sequence[Row]
    wide: bool = False


@dataclass(frozen=True)
class Section:
    """The `charts` and `tables` under one heading."""

    title: str
    charts: Sequence[Chart]
    tables: Sequence[Table] = ()
