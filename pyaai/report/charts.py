"""The figures that compare systems. Draw them within `use_plot_style`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from pyaai.evaluation.pooling import group_by
from pyaai.report.experiment import ResultRow, get_unpruned_name
from pyaai.report.style import TEXT_COLOR, add_legend_below

WIDTH_INCHES = 5.4
RMSE_LABEL = "RMSE (mm)"
MAX_MARKED_POINTS = 11

IntervalEstimate = tuple[float, float, float]
"""A value, and the lower and upper limits of its confidence interval."""

StyleLookup = Callable[[str], Mapping[str, Any]]
"""Returns the line style of the series with a given name."""


def plot_realignment(results: Sequence[ResultRow], get_style: StyleLookup) -> Figure:
    """Plot the RMSE of each of `results` in its first pass and after re-alignment."""
    figure = Figure((WIDTH_INCHES, max(3.3, 1.3 + 0.22 * len(results))))
    axes = figure.subplots()
    rows = np.arange(len(results))
    initial, final = (
        [result.get_number(column) for result in results]
        for column in ("initial_rmse_mm", "rmse_mm")
    )
    colors = [get_style(result.system)["color"] for result in results]
    axes.hlines(rows, initial, final, colors, lw=2, alpha=0.5)
    axes.scatter(initial, rows, 64, "white", edgecolors=colors, linewidths=1.3, zorder=3)
    axes.scatter(final, rows, 25, colors, zorder=4)
    axes.set_yticks(rows, [result.name for result in results])
    change_axis = axes.secondary_yaxis("right")
    change_axis.set_yticks(rows, [f"{change:+z.3f}" for change in np.subtract(final, initial)])
    change_axis.set_ylabel("Change (mm)")
    axes.set(xlabel=RMSE_LABEL, ylim=(len(results) - 0.4, -0.6))
    handles = [
        Line2D([], [], ls="", marker="o", color=TEXT_COLOR, mfc="white", ms=8, label="first pass"),
        Line2D([], [], ls="", marker="o", color=TEXT_COLOR, label="after re-alignment"),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


def plot_error_against_size(results: Sequence[ResultRow], get_style: StyleLookup) -> Figure:
    """Plot the RMSE of `results` against their size. A line joins a system to its pruned forms."""
    series = group_by(results, lambda result: get_unpruned_name(result.name))
    figure = Figure((WIDTH_INCHES, 3.1 + 0.11 * len(series)))
    axes = figure.subplots()
    for name, group in series.items():
        points = sorted((r.get_number("coefficients"), r.get_number("rmse_mm")) for r in group)
        axes.plot(*zip(*points, strict=True), label=name, **get_style(group[0].system))
    axes.set(xscale="log", xlabel="Coefficients per state", ylabel=RMSE_LABEL)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=ScalarFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())
    add_legend_below(figure, _count_legend_columns(series))
    return figure


def plot_by_category(
    series: Mapping[str, Mapping[str, IntervalEstimate]], x_label: str, get_style: StyleLookup
) -> Figure:
    """Plot one row per category, such as a channel, with a point and an interval per series.

    `series` maps each legend name to its estimates by category.
    """
    categories = list(dict.fromkeys(name for estimates in series.values() for name in estimates))
    row_inches = 0.14 + 0.055 * len(series)
    figure = Figure((WIDTH_INCHES, 1 + 0.11 * len(series) + max(2, row_inches * len(categories))))
    axes = figure.subplots()
    for index, (name, estimates) in enumerate(series.items()):
        offset = 0.7 * ((index + 0.5) / len(series) - 0.5)
        rows = [categories.index(category) + offset for category in estimates]
        values, lows, highs = np.transpose(list(estimates.values()))
        axes.hlines(rows, lows, highs, get_style(name)["color"], lw=1.2, alpha=0.6)
        axes.plot(values, rows, ls="", ms=4, label=name, **get_style(name))
    for row in range(0, len(categories), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=TEXT_COLOR, alpha=0.04, lw=0)
    axes.set_yticks(range(len(categories)), categories)
    axes.set(xlabel=x_label, ylim=(len(categories) - 0.5, -0.5))
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)
    add_legend_below(figure, _count_legend_columns(series))
    return figure


def plot_curves(
    series: Mapping[str, Mapping[float, IntervalEstimate]],
    x_label: str,
    y_label: str,
    get_style: StyleLookup,
) -> Figure:
    """Plot a line and a shaded interval for each of `series`, which map x values to estimates."""
    figure = Figure((WIDTH_INCHES, 3.2 + 0.08 * len(series)))
    axes = figure.subplots()
    for name, estimates in series.items():
        x_values = sorted(estimates)
        has_markers = len(x_values) <= MAX_MARKED_POINTS
        values, lows, highs = np.transpose([estimates[x] for x in x_values])
        axes.plot(x_values, values, label=name, ms=5 if has_markers else 0, **get_style(name))
        axes.fill_between(x_values, lows, highs, fc=get_style(name)["color"], alpha=0.1)
        if has_markers:
            axes.set_xticks(x_values)
    axes.set(xlabel=x_label, ylabel=y_label)
    add_legend_below(figure, _count_legend_columns(series))
    return figure


def _count_legend_columns(names: Collection[str]) -> int:
    """Return how many legend entries with these `names` fit across a figure."""
    return max(1, 72 // (max(map(len, names)) + 8))
