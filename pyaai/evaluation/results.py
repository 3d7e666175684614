"""Grouping of score sets into one result for each system and condition."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pyaai.errors import InputError
from pyaai.evaluation.options import FIELD_BREAKDOWNS, TableOptions
from pyaai.evaluation.pooling import Summary, group_by, summarise
from pyaai.evaluation.scores import ScoreSet
from pyaai.evaluation.tsv import NUMBER

__all__ = ["Result", "TableOptions", "gather_results", "have_same_utterances"]

RowKey = tuple[frozenset[tuple[str, str]], bool]
"""The labels that identify a row, and whether it covers all frames rather than speech only."""


@dataclass(frozen=True)
class Result:
    """One row: its identifying `labels`, the `averages` of numeric labels, and its metrics.

    `initial` holds the metrics of the first pass, before re-alignment, if that was scored.
    """

    labels: Mapping[str, str]
    averages: Mapping[str, float]
    summary: Summary
    initial: Summary | None = None


def gather_results(score_sets: Iterable[ScoreSet], options: TableOptions) -> list[Result]:
    """Pool the `score_sets` that have the same labels.

    Those labelled pass=initial become the `initial` of the result with the same other labels.
    """
    score_sets = list(score_sets)
    _check_no_duplicates(score_sets, options)
    fields = [name for name in options.by if name in FIELD_BREAKDOWNS]
    parts = (part for score_set in score_sets for part in _split_score_set(score_set, fields))
    groups = group_by(parts, lambda part: _get_row_key(part, options.pool + options.average))
    results = {key: _pool_score_sets(group, options) for key, group in groups.items()}
    for key, initial in list(results.items()):
        final_key = key[0] - {("pass", "initial")}, key[1]
        if final_key != key and final_key in results:
            if not have_same_utterances(initial.summary, results[final_key].summary):
                labels = _format_labels(initial.labels)
                raise InputError(f"{labels}: the final pass has other utterances")
            results[final_key] = replace(results[final_key], initial=results.pop(key).summary)

    def get_sort_key(result: Result) -> tuple[str, int]:
        system, order = result.labels.get("system", ""), options.order
        return result.labels.get("set", ""), order.index(system) if system in order else len(order)

    return sorted(results.values(), key=get_sort_key)


def have_same_utterances(first: Summary, second: Summary) -> bool:
    """Return whether `first` and `second` cover the same utterances, channels and frames."""
    return (
        first.utterances == second.utterances
        and first.channels == second.channels
        and first.selections == second.selections
    )


def _get_row_key(score_set: ScoreSet, ignored: Sequence[str]) -> RowKey:
    labels = {name: value for name, value in score_set.labels.items() if name not in ignored}
    has_all_frames = all(score.selection == "all" for score in score_set.scores)
    return frozenset(label for label in labels.items() if label[1]), has_all_frames


def _format_labels(labels: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in labels.items()) or "no labels"


def _split_score_set(score_set: ScoreSet, fields: Sequence[str]) -> Iterator[ScoreSet]:
    groups = group_by(score_set.scores, lambda score: tuple(getattr(score, f) for f in fields))
    for values, scores in groups.items():
        yield ScoreSet({**score_set.labels, **dict(zip(fields, values, strict=True))}, scores)


def _check_no_duplicates(score_sets: list[ScoreSet], options: TableOptions) -> None:
    for group in group_by(score_sets, lambda item: _get_row_key(item, options.average)).values():
        counts = Counter((s.utterance, s.channel) for item in group for s in item.scores)
        for (utterance, _), count in counts.items():
            if count > 1:
                raise InputError(
                    f"{utterance} is scored {count} times under {_format_labels(group[0].labels)}; "
                    "distinguish the scores with ema-score's --label"
                )


def _pool_score_sets(score_sets: list[ScoreSet], options: TableOptions) -> Result:
    ignored = options.pool + options.average
    labels = {name: value for name, value in score_sets[0].labels.items() if name not in ignored}
    averages = {
        name: _average_label(name, labeled_sets)
        for name in options.average
        if (labeled_sets := [item for item in score_sets if item.labels.get(name)])
    }
    return Result(labels, averages, summarise([s for item in score_sets for s in item.scores]))


def _average_label(name: str, score_sets: list[ScoreSet]) -> float:
    values = []
    for score_set in score_sets:
        if not NUMBER.fullmatch(value := score_set.labels[name]):
            raise InputError(f"cannot average {name}={value}; leave it out of --average")
        values += [float(value)] * len({score.speaker for score in score_set.scores})
    return sum(values) / len(values)
