"""The common style of all figures, and their encoding as image files."""

import colorsys
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import rc_context
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

TEXT_COLOR, AXIS_COLOR, GRID_COLOR = "#1c2430", "#9aa3af", "#e3e6eb"
# Based on the palette of Okabe and Ito, which most colour-blind readers can distinguish.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b7280", "#7c4d12")
MARKERS = "osD^vPX<"
GOLDEN_RATIO = (1 + 5**0.5) / 2
RC_PARAMS = {
    "axes.edgecolor": AXIS_COLOR,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9.5,
    "grid.color": GRID_COLOR,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # TrueType; publishers reject the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "pyaai",
    "text.parse_math": False,  # Users' names may contain dollar signs.
}

LineStyle = dict[str, str]
"""The keyword arguments of `Axes.plot` that identify a series, such as its colour and marker."""

logger = logging.getLogger(__name__)


@contextmanager
def use_plot_style() -> Iterator[None]:
    """Apply RC_PARAMS. Figures must be both drawn and encoded within this context."""
    with rc_context(RC_PARAMS):  # type: ignore[arg-type]
        yield


def get_line_style(index: int) -> LineStyle:
    """Return the style of the series number `index`. No two indices have the same colour."""
    cycle_count, color_index = divmod(index, len(COLORS))
    color = COLORS[color_index]
    if cycle_count:
        # Steps of the golden ratio spread any number of hues evenly.
        color = to_hex(colorsys.hls_to_rgb(index * GOLDEN_RATIO % 1, 0.3 + 0.12 * (index % 3), 0.6))
    return {"color": color, "marker": MARKERS[(color_index + cycle_count) % len(MARKERS)]}


def add_legend_below(figure: Figure, column_count: int) -> None:
    """Add a legend of `column_count` columns for the lines of the last axes of `figure`."""
    lines = figure.axes[-1].lines
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc="outside lower center", ncols=column_count, columnspacing=1.2)


def encode_figure(figure: Figure, image_format: str, dpi: float = 200) -> bytes:
    """Return `figure` as a reproducible file in `image_format` (png, svg or pdf) at `dpi`."""
    file = io.BytesIO()
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(image_format)
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        figure.savefig(file, format=image_format, dpi=dpi, metadata=metadata)
    matches = (re.match(r"Glyph (\d+)", str(warning.message)) for warning in caught_warnings)
    missing_glyphs = sorted({chr(int(match[1])) for match in matches if match})
    # The text of an SVG is rendered by the program that displays it, with its own fonts.
    if missing_glyphs and image_format != "svg":
        logger.warning(
            "the font lacks %s; write SVG, or set font.family in a matplotlibrc",
            " ".join(missing_glyphs),
        )
    return file.getvalue()
