"""Output of results: results.tsv, differences.tsv and a table for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from pyaai.evaluation.pooling import METRICS, Estimate, Summary
from pyaai.evaluation.results import Result, have_same_utterances
from pyaai.evaluation.tsv import (
    Row,
    format_aligned_table,
    format_float,
    list_nonempty_columns,
    write_tsv,
)

# These labels say how a track was produced. All other labels describe the test condition.
METHOD_LABELS = ("system", "alignment", "pass")
METRICS_WITH_INTERVALS = ("rmse_mm", "pcc")
SIMULATED_NOTICE = "SIMULATED data: these figures say nothing about accuracy on real speech."
OFFSET_NOTICE = (
    "offset removed: the tracks are in another coordinate frame than the EMA, so each speaker's "
    "mean error was subtracted before rmse_mm and coverage. Compare nrmse and PCC across speakers."
)


def write_results(path: str | Path, results: Sequence[Result]) -> None:
    """Write `results` to the tab-separated file `path`, one row each."""
    rows = _build_result_rows(results)
    columns = {"system", "set", *METRICS_WITH_INTERVALS, *list_nonempty_columns(rows)}
    write_tsv(path, rows, [name for name in rows[0] if name in columns])


def write_differences(path: str | Path, results: Sequence[Result]) -> None:
    """Write to `path` the paired differences between the methods of `results` in each condition."""
    rows, label_names = [], _list_label_names(results)
    for result, baseline_labels, baseline in _iter_comparable_pairs(results):
        row = {name: result.labels.get(name, "") for name in label_names}
        row["baseline"] = baseline_labels.get("system", "")
        row |= {f"baseline_{name}": baseline_labels.get(name, "") for name in METHOD_LABELS[1:]}
        for metric in METRICS_WITH_INTERVALS:
            if (
                metric == "rmse_mm"
                and result.summary.is_offset_removed != baseline.is_offset_removed
            ):
                continue
            difference = result.summary.figures[metric].subtract(baseline.figures[metric])
            low, high = difference.interval
            row |= _format_estimate(f"{metric}_difference", difference)
            row[f"{metric}_significant"] = "yes" if low > 0 or high < 0 else "no"
        rows.append(row | _describe_material(result.summary))
    write_tsv(path, rows, list_nonempty_columns(rows) or ["system", "set", "baseline"])


def format_results(results: Sequence[Result]) -> str:
    """Format `results` for a terminal, with 95% intervals in brackets."""
    rows = [dict(row) for row in _build_result_rows(results)]
    for row in rows:
        for metric in METRICS_WITH_INTERVALS:
            low, high = row.pop(f"{metric}_low"), row.pop(f"{metric}_high")
            row[metric] += f" [{low}, {high}]" if low else ""
        del row["initial_pcc"], row["speakers"], row["amplitude_ratio"]
    notes = []
    for name in ("frames", "channels"):
        # A value that all rows share is printed once, under the table.
        if len(values := {row[name] for row in rows}) == 1:
            notes.append(f"{name}: {values.pop()}")
            rows = [{**row, name: ""} for row in rows]
    if any(result.summary.is_offset_removed for result in results):
        notes.append(OFFSET_NOTICE)
    if any(result.labels.get("data") == "simulated" for result in results):
        notes.append(SIMULATED_NOTICE)
    return "\n".join([format_aligned_table(rows), *notes])


def _list_label_names(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(["system", "set", *(name for r in results for name in r.labels)]))


def _build_result_rows(results: Sequence[Result]) -> list[Row]:
    """Return one row for each of `results`, all with the same columns."""
    label_names = _list_label_names(results)
    average_names = dict.fromkeys(name for result in results for name in result.averages)
    rows: list[Row] = []
    for result in results:
        summary, initial = result.summary, result.initial
        row = {name: result.labels.get(name, "") for name in label_names}
        for metric in METRICS:
            if metric in METRICS_WITH_INTERVALS:
                initial_value = format_float(initial.figures[metric].value) if initial else ""
                row[f"initial_{metric}"] = initial_value
                row |= _format_estimate(metric, summary.figures[metric])
            else:
                row[metric] = format_float(summary.figures[metric].value)
        for name in average_names:
            row[name] = _format_average(result.averages[name]) if name in result.averages else ""
        row |= {"speakers": str(len(summary.speakers)), "utterances": str(len(summary.utterances))}
        rows.append(row | _describe_material(summary))
    return rows


def _describe_material(summary: Summary) -> dict[str, str]:
    """Return the cells that say which frames and channels `summary` covers."""
    methods = ", ".join(sorted(summary.selections, reverse=True))
    return {
        "frames": "all" if summary.selections == {"all"} else f"speech ({methods})",
        "channels": " ".join(sorted(summary.channels)),
        "offset": "removed" if summary.is_offset_removed else "",
    }


def _format_average(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _format_estimate(name: str, estimate: Estimate) -> dict[str, str]:
    low, high = estimate.interval
    return {
        name: format_float(estimate.value),
        f"{name}_low": format_float(low),
        f"{name}_high": format_float(high),
    }


def _iter_comparable_pairs(results: Sequence[Result]) -> Iterator[tuple[Result, Row, Summary]]:
    """Yield each result with the labels and the summary of each of its baselines."""
    for baseline, result in combinations(results, 2):
        shared = (baseline.labels.keys() & result.labels.keys()) - set(METHOD_LABELS)
        is_same_condition = all(baseline.labels[name] == result.labels[name] for name in shared)
        if is_same_condition and have_same_utterances(baseline.summary, result.summary):
            yield result, baseline.labels, baseline.summary
    for result in results:
        if result.initial:
            yield result, {**result.labels, "pass": "initial"}, result.initial
