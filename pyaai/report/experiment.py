"""The results and scores in a recipe's work directory."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyaai.errors import InputError
from pyaai.evaluation.pooling import group_by
from pyaai.evaluation.score_files import read_scores
from pyaai.evaluation.scores import ScoreSet
from pyaai.evaluation.tsv import NUMBER, Row, read_tsv
from pyaai.report.style import LineStyle, get_line_style

# Each combination of values of these labels is a condition, and has a table of its own.
CONDITION_LABELS = ("set", "condition", "noise", "snr_db")
# The first pattern that matches gives a system's family. Any other system is a family of its own.
FAMILY_PATTERNS = {
    "tandem": r".+-gvp.*",
    "encoder": r"encoder.*|probe-.*",
    "gvp": r"gvp-.*",
    "mr": r"mr-hmm.*",
    "network": r"(dnn|mdn).*",
    "enhanced": r".+\+.+|joint",
}


@dataclass(frozen=True)
class ResultRow:
    """A `row` of results.tsv, the `labels` that identify it, and its `name` in a legend."""

    row: Row
    labels: Row
    name: str

    @property
    def system(self) -> str:
        return self.row["system"]

    @property
    def family(self) -> str:
        patterns = FAMILY_PATTERNS.items()
        return next((name for name, p in patterns if re.fullmatch(p, self.system)), self.system)

    @property
    def is_audio_only(self) -> bool:
        """Whether the system was given no transcript."""
        return self.row.get("alignment") != "forced"

    def get_number(self, column: str) -> float:
        """Return the number in `column`, or NaN if there is none."""
        return parse_number(self.row.get(column, ""))


class Experiment:
    """The results in the directory `work`, and the per-utterance scores that they pool."""

    def __init__(self, work: Path) -> None:
        self.work = work
        if not (path := work / "results.tsv").is_file():
            raise InputError(
                f"{work}: the directory has no results.tsv; run score-table --results first"
            )
        self.rows = [row for _, row in read_tsv(path)]
        if not self.rows or not {"system", "set", "rmse_mm", "pcc"} <= self.rows[0].keys():
            raise InputError(
                f"{path}: the file lacks the columns system, set, rmse_mm and pcc of score-table"
            )
        self._score_sets: dict[Path, list[ScoreSet]] = {}

    @property
    def simulated(self) -> bool:
        return any(row.get("data") == "simulated" for row in self.rows)

    @cached_property
    def conditions(self) -> list[list[ResultRow]]:
        """The results of each condition. The main one, the test set at the lowest SNR, is first."""
        groups = group_by(self.rows, lambda row: tuple(map(row.get, CONDITION_LABELS))).values()
        ordered = sorted(groups, key=lambda rows: _get_condition_sort_key(rows[0]))
        return [_build_result_rows(rows) for rows in ordered]

    @cached_property
    def featured(self) -> list[ResultRow]:
        """The best audio-only result of each family in the main condition, best first."""
        families = group_by(self.conditions[0], lambda result: result.family).values()
        return sorted(map(find_best_result, families), key=_get_ranking_key)

    def get_style(self, system: str) -> LineStyle:
        """Return the colour and marker of `system`, which are the same throughout a report.

        A system that was pruned by the Bayesian information criterion has its parent's style.
        """
        indices = self._style_indices
        return get_line_style(indices.setdefault(get_unpruned_name(system), len(indices)))

    def read_score_sets(self, result: ResultRow) -> list[tuple[Path, ScoreSet]]:
        """Return the final-pass scores that `result` pools, each with its directory."""
        label_names = {*result.labels, "pass"}
        matches = []
        for path in self._score_paths.get(result.system, ()):
            if path not in self._score_sets:
                self._score_sets[path] = read_scores(path)
            for score_set in self._score_sets[path]:
                if all(
                    score_set.labels.get(n, "") == result.labels.get(n, "") for n in label_names
                ):
                    matches.append((path.parent, score_set))
        if not matches:
            raise InputError(
                f"{self.work / 'exp'}: the directory has no scores.tsv for {result.name}"
            )
        return matches

    @cached_property
    def _style_indices(self) -> dict[str, int]:
        """The featured systems appear in the most charts, so they get the most distinct colours."""
        systems = [result.system for result in self.featured] + [r["system"] for r in self.rows]
        return {name: i for i, name in enumerate(dict.fromkeys(map(get_unpruned_name, systems)))}

    @cached_property
    def _score_paths(self) -> dict[str, list[Path]]:
        """The scores.tsv files by system, of which only the first row is read."""

        def read_system(path: Path) -> str:
            return next((row.get("system", "") for _, row in read_tsv(path)), "")

        return group_by(sorted((self.work / "exp").rglob("scores.tsv")), read_system)


def find_best_result(results: list[ResultRow]) -> ResultRow:
    """Return the audio-only one of `results` with the lowest RMSE, if any is audio-only."""
    return min(results, key=_get_ranking_key)


def get_unpruned_name(name: str) -> str:
    """Return a system's `name` without a suffix such as -bic0.3."""
    return re.sub(r"-bic[\d.]*", "", name)


def parse_number(cell: str) -> float:
    """Return the number in `cell`, or NaN if it holds none."""
    return float(cell) if NUMBER.fullmatch(cell) else float("nan")


def _list_label_columns(row: Row) -> list[str]:
    """In results.tsv, the labels precede the metrics."""
    columns = list(row)
    return columns[: min(map(columns.index, {"initial_rmse_mm", "rmse_mm"} & row.keys()))]


def _build_result_rows(rows: list[Row]) -> list[ResultRow]:
    """Name each of the `rows` of one condition by its system and the labels that vary."""
    label_names = _list_label_columns(rows[0])
    varying = [name for name in label_names[1:] if len({row[name] for row in rows} - {""}) > 1]
    results = []
    for row in rows:
        qualifiers = ", ".join(_format_label(name, row[name]) for name in varying if row[name])
        name = f"{row['system']} ({qualifiers})" if qualifiers else row["system"]
        results.append(ResultRow(row, {label: row[label] for label in label_names}, name))
    return results


def _format_label(name: str, value: str) -> str:
    return value if name in ("alignment", "protocol") else f"{name} {value}"


def _get_condition_sort_key(row: Row) -> tuple[bool, float]:
    snr_db = row.get("snr_db", "")
    return row["set"] != "test", float(snr_db) if NUMBER.fullmatch(snr_db) else float("inf")


def _get_ranking_key(result: ResultRow) -> tuple[bool, float]:
    rmse_mm = result.row["rmse_mm"]
    return not result.is_audio_only, float(rmse_mm) if NUMBER.fullmatch(rmse_mm) else float("inf")
