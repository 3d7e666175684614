"""The report's sections on noise: the tables and figures of Shahrebabaki et al. (2021)."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from pyaai.evaluation.pooling import group_by
from pyaai.evaluation.tsv import Row, read_tsv
from pyaai.report.charts import IntervalEstimate, StyleLookup, plot_by_category, plot_curves
from pyaai.report.experiment import parse_number
from pyaai.report.sections import Chart, Section, Table

Key = TypeVar("Key")

CITATION = "Shahrebabaki et al. (2021)"
# The title and caption for each file of noise-report that is shown as a table.
TABLES = {
    "table1": ("Speech quality", f"After Table I of {CITATION}. Higher is better."),
    "table2": ("PCC, clean and in noise", f"After Table II of {CITATION}."),
    "claims": ("The paper's claims, tested", "Paired differences with their 95% intervals."),
}
# Colours denote systems throughout the report, so noises differ by dash pattern and grey level.
NOISE_LINE_STYLES = ("-", "--", ":", "-.")
NOISE_COLORS = ("#111111", "#a8a8a8", "#595959")


def build_noise_sections(work: Path, get_style: StyleLookup) -> Iterator[Section]:
    """Yield a section for each protocol in `work`/tables. `get_style` gives a system's style."""
    for directory in sorted(work.glob("tables/*/")):
        files = {path.stem: _read_rows(path) for path in directory.glob("*.tsv")}
        tables = [
            Table(title, caption, files[name], wide=name == "claims")
            for name, (title, caption) in TABLES.items()
            if files.get(name)
        ]
        yield Section(f"Noise ({directory.name})", list(_build_charts(files, get_style)), tables)


def _build_charts(files: Mapping[str, list[Row]], get_style: StyleLookup) -> Iterator[Chart]:
    def build_snr_chart(title: str, figure_number: int, rows: list[Row]) -> Chart:
        series = _group_series(rows, "system", "snr_db", float, "pcc")
        caption = f"After Figure {figure_number} of {CITATION}, with 95% intervals."
        return Chart(title, caption, plot_curves(series, "SNR (dB)", "PCC", get_style), rows)

    if rows := files.get("figure2"):
        yield build_snr_chart("PCC by SNR", 2, rows)
    if rows := files.get("figure3"):
        by_noise = _group_series(rows, "system", "noise", str, "pcc")
        caption = f"After Figure 3 of {CITATION}, over all SNRs."
        yield Chart("PCC by noise", caption, plot_by_category(by_noise, "PCC", get_style), rows)
    inverters = group_by(files.get("figure5", ()), lambda row: row["system"].rpartition("+")[2])
    for inverter, rows in inverters.items():
        if any("+" in row["system"] for row in rows):
            yield build_snr_chart(f"PCC of {inverter} with each enhancer", 5, rows)
    if rows := files.get("figure4"):
        yield _build_spectrum_chart(rows)


def _build_spectrum_chart(rows: list[Row]) -> Chart:
    spectra = _group_series(rows, "noise", "hertz", float, "level_db")
    styles = {
        noise: {
            "linestyle": NOISE_LINE_STYLES[index % len(NOISE_LINE_STYLES)],
            "color": NOISE_COLORS[index // len(NOISE_LINE_STYLES) % len(NOISE_COLORS)],
        }
        for index, noise in enumerate(spectra)
    }
    y_label = "Level relative to white noise (dB)"
    figure = plot_curves(spectra, "Frequency (Hz)", y_label, styles.__getitem__)
    return Chart("Long-term spectra of the noises", f"After Figure 4 of {CITATION}.", figure, rows)


def _group_series(
    rows: Iterable[Row],
    name_column: str,
    key_column: str,
    parse_key: Callable[[str], Key],
    value_column: str,
) -> dict[str, dict[Key, IntervalEstimate]]:
    series: dict[str, dict[Key, IntervalEstimate]] = {}
    for row in rows:
        value, low, high = (parse_number(row.get(c, "")) for c in (value_column, "low", "high"))
        series.setdefault(row[name_column], {})[parse_key(row[key_column])] = value, low, high
    return series


def _read_rows(path: Path) -> list[Row]:
    """The column `data` is omitted, because the page labels simulated data itself."""
    return [{n: cell for n, cell in row.items() if n != "data"} for _, row in read_tsv(path)]
