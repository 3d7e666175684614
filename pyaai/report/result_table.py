"""The table of one condition's results, with paired tests against the baseline and the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.evaluation.pooling import Summary, summarise
from pyaai.evaluation.result_tables import METHOD_LABELS
from pyaai.evaluation.results import have_same_utterances
from pyaai.evaluation.tsv import Row, list_nonempty_columns
from pyaai.report.experiment import CONDITION_LABELS, Experiment, ResultRow, find_best_result

COLUMN_HEADINGS = {
    "initial_rmse_mm": "First-pass RMSE",
    "coverage": "Band coverage",
    "coefficients": "Coefficients per state",
    "rho": "ρ",
    "pooled_pcc": "Pooled PCC",
    "velocity_pcc": "Velocity PCC",
    "nrmse": "Normalized RMSE",
    "amplitude_ratio": "Amplitude ratio",
}
# These columns are either not shown, or have a fixed position in page/results.html.
OMITTED_COLUMNS = ("rmse_mm", "pcc", "initial_pcc", "speakers", "utterances", "system", "data")
# These columns are stated once below the table if all rows agree.
SETTING_COLUMNS = ("frames", "channels", "offset")


@dataclass(frozen=True)
class Comparison:
    """A paired `difference` in RMSE from the result `other_name`, and its 95% interval, in mm."""

    other_name: str
    difference: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """`better` or `worse` if the interval excludes 0."""
        if np.isnan(self.low):
            return "not tested"
        return "better" if self.high < 0 else "worse" if self.low > 0 else "not significant"


@dataclass(frozen=True)
class TableRow:
    """One result, as page/results.html shows it.

    Attributes:
        cells: The row of results.tsv.
        color: The system's colour.
        bar_percentages: The RMSE and its interval, as positions from 0 to 100; None if missing.
        versus_baseline: The comparison, or None for the baseline or for other test data.
        versus_best: Likewise, for the best audio-only result.
    """

    cells: Row
    color: str
    bar_percentages: Sequence[float | None]
    is_baseline: bool
    is_best: bool
    is_audio_only: bool
    versus_baseline: Comparison | None
    versus_best: Comparison | None


@dataclass(frozen=True)
class ResultTable:
    """The `rows` of one condition. Both kinds of headings are keyed by column of results.tsv."""

    title: str
    label_headings: Mapping[str, str]
    metric_headings: Mapping[str, str]
    settings: Mapping[str, str]
    rows: Sequence[TableRow]


def build_result_table(experiment: Experiment, results: list[ResultRow]) -> ResultTable:
    """Return the table of `results`, which are one of the conditions of `experiment`."""
    cells = [result.row for result in results]
    columns = list_nonempty_columns(cells)
    settings = {
        name: cells[0][name]
        for name in SETTING_COLUMNS
        if name in columns and len({row[name] for row in cells}) == 1
    }
    headings = {
        name: COLUMN_HEADINGS.get(name, name.capitalize())
        for name in columns
        if name not in (*OMITTED_COLUMNS, *CONDITION_LABELS, *settings)
        and not name.endswith(("_low", "_high"))
    }
    label_names = results[0].labels
    return ResultTable(
        title=_format_condition_title(cells[0]),
        label_headings={name: text for name, text in headings.items() if name in label_names},
        metric_headings={name: text for name, text in headings.items() if name not in label_names},
        settings=settings,
        rows=_build_rows(experiment, results),
    )


def _build_rows(experiment: Experiment, results: list[ResultRow]) -> list[TableRow]:
    summaries = {id(result): _summarise_result(experiment, result) for result in results}

    def compare_results(result: ResultRow, other: ResultRow) -> Comparison | None:
        summary, other_summary = summaries[id(result)], summaries[id(other)]
        if result is other or not have_same_utterances(summary, other_summary):
            return None
        difference = summary.figures["rmse_mm"].subtract(other_summary.figures["rmse_mm"])
        return Comparison(other.name, difference.value, *difference.interval)

    intervals = np.ma.masked_invalid(
        [[r.get_number(f"rmse_mm{suffix}") for suffix in ("", "_low", "_high")] for r in results]
    )
    percentages = (
        (100 * (intervals - intervals.min()) / (np.ma.ptp(intervals) or 1)).round(1).tolist()
    )
    # Compare only results with equal protocol labels; ignore labels that are empty in any result.
    protocol_labels = [
        name
        for name in results[0].labels
        if name not in METHOD_LABELS and all(result.labels[name] for result in results)
    ]
    rows = []
    for result, bar_percentages in zip(results, percentages, strict=True):
        comparable_results = [
            r for r in results if all(r.labels[n] == result.labels[n] for n in protocol_labels)
        ]
        baseline, best = (
            _find_baseline(result, comparable_results),
            find_best_result(comparable_results),
        )
        rows.append(
            TableRow(
                cells=result.row,
                color=experiment.get_style(result.system)["color"],
                bar_percentages=bar_percentages,
                is_baseline=result is baseline,
                is_best=result is best,
                is_audio_only=result.is_audio_only,
                versus_baseline=compare_results(result, baseline),
                versus_best=compare_results(result, best),
            )
        )
    return rows


def _summarise_result(experiment: Experiment, result: ResultRow) -> Summary:
    score_sets = experiment.read_score_sets(result)
    return summarise([score for _, score_set in score_sets for score in score_set.scores])


def _find_baseline(result: ResultRow, comparable_results: Sequence[ResultRow]) -> ResultRow:
    """Return the first system of `peers`, with a transcript if `result` also had one."""
    candidates = [
        peer for peer in comparable_results if peer.system == comparable_results[0].system
    ]
    return next((c for c in candidates if c.is_audio_only == result.is_audio_only), candidates[0])


def _format_condition_title(row: Row) -> str:
    parts = [f"{row['set']} set" if row["set"] else "all utterances", row.get("noise", "")]
    parts.append(f"{row['snr_db']} dB SNR" if row.get("snr_db") else row.get("condition", ""))
    return ", ".join(filter(None, parts))
