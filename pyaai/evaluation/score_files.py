"""scores.tsv: a row for each utterance and channel, with its metrics and then its labels."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.evaluation.options import PHONE_BREAKDOWNS
from pyaai.evaluation.pooling import METRICS
from pyaai.evaluation.scores import Score, ScoreSet
from pyaai.evaluation.tsv import Row, format_float, read_tsv, write_tsv
from pyaai.utils.files import is_replaceable

DECIMALS = 6
FLOAT_FIELDS = tuple(name for name, hint in Score.__annotations__.items() if hint is float)
# The columns that results.tsv adds, as well as those of scores.tsv.
RESERVED_NAMES = {*Score._fields, *METRICS, "speakers", "utterances", "channels", "offset"}


def parse_labels(settings: Iterable[str]) -> dict[str, str]:
    """Parse `settings` of the form name=value. A later one replaces an earlier one."""
    labels = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"a label must have the form name=value, not {setting!r}")
        labels[name.strip()] = value.strip()
    _check_labels(labels)
    return labels


def find_score_files(sources: Iterable[Path], breakdown: str | None = None) -> list[Path]:
    """Return the files among `sources`, and every scores.tsv under the directories among them.

    With a `breakdown`, one of `PHONE_BREAKDOWNS`, return the breakdown's file beside each instead.
    """
    paths = []
    for source in sources:
        if not (matches := sorted(source.rglob("scores.tsv")) if source.is_dir() else [source]):
            raise InputError(
                f"{source}: the directory has no scores.tsv; run steps/decode.sh or ema-score first"
            )
        paths += matches
    if breakdown:
        paths = [_get_breakdown_path(path, breakdown) for path in paths]
        if missing := [path for path in paths if not path.exists()]:
            raise InputError(f"{missing[0]}: no such file; run ema-score with --by {breakdown}")
    return list(dict.fromkeys(paths))


def write_scores_with_breakdowns(
    path: str | Path, overall: ScoreSet, breakdowns: Mapping[str, list[ScoreSet]]
) -> None:
    """Write `overall` to `path`, and each of `breakdowns`, by name, to a file beside it."""
    write_scores(path, [overall])
    for name in PHONE_BREAKDOWNS if is_replaceable(path) else ():
        breakdown_path = _get_breakdown_path(Path(path), name)
        if name in breakdowns:
            write_scores(breakdown_path, breakdowns[name])
        elif _is_score_file(breakdown_path):
            breakdown_path.unlink()  # It belongs to the scores that have just been replaced.


def write_scores(path: str | Path, score_sets: Iterable[ScoreSet]) -> None:
    """Write `score_sets` to the tab-separated file `path`."""
    rows = []
    columns = dict.fromkeys(Score._fields)
    for score_set in score_sets:
        _check_labels(score_set.labels)
        columns |= dict.fromkeys(score_set.labels)
        rows += [{**_format_score(score), **score_set.labels} for score in score_set.scores]
    write_tsv(path, rows, list(columns))


def read_scores(path: str | Path) -> list[ScoreSet]:
    """Return a score set for each combination of labels in the file `path`."""
    groups: dict[tuple[tuple[str, str], ...], list[Score]] = {}
    for line_number, row in read_tsv(path):
        labels = tuple(cell for cell in row.items() if cell[1] and cell[0] not in Score._fields)
        with error_context(f"{path}:{line_number}"):
            groups.setdefault(labels, []).append(_parse_score(row))
    if not groups:
        raise InputError(f"{path}: the file has no scores")
    return [ScoreSet(dict(labels), scores) for labels, scores in groups.items()]


def _get_breakdown_path(scores_path: Path, breakdown: str) -> Path:
    stem = scores_path.stem.removesuffix(f".{breakdown}")
    return scores_path.with_name(f"{stem}.{breakdown}{scores_path.suffix}")


def _is_score_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.readline().startswith("\t".join(Score._fields).encode())


def _format_score(score: Score) -> dict[str, str]:
    return {
        name: format_float(value, DECIMALS) if name in FLOAT_FIELDS else str(value)
        for name, value in score._asdict().items()
    }


def _parse_score(row: Row) -> Score:
    """Parse `row`. The files of earlier releases lack the fields that have defaults."""
    names = [name for name in Score._fields if name not in Score._field_defaults or row.get(name)]
    try:
        cells = {name: row[name] for name in names}
        numbers = {name: float(cells[name] or "nan") for name in FLOAT_FIELDS if name in cells}
        return Score(**{**cells, **numbers, "frames": int(cells["frames"])})  # type: ignore[arg-type]
    except KeyError as error:
        raise InputError(f"the file has no column {error}; it is not from ema-score") from None
    except ValueError as error:
        raise InputError(f"a metric is not a number: {error}") from None


def _check_labels(labels: Mapping[str, str]) -> None:
    for name, value in labels.items():
        if name in RESERVED_NAMES or not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"{name!r} cannot name a label: it is reserved, or is not one word")
        if not value.isprintable():
            raise InputError(f"the value of the label {name} contains a tab or a line break")
