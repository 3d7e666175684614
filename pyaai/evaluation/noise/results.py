"""The scores of one experiment in noise, pooled into paired bootstrap estimates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pyaai.errors import InputError
from pyaai.evaluation.pooling import Estimate, summarise
from pyaai.evaluation.score_files import read_scores
from pyaai.evaluation.scores import Score, ScoreSet
from pyaai.evaluation.tsv import Row, read_tsv

QUALITY_MEASURES = ("pesq", "stoi")


@dataclass(frozen=True)
class NoiseResults:
    """The score sets that noise-score wrote, and the rows that noise-quality wrote."""

    score_sets: list[ScoreSet]
    quality_rows: list[Row]
    _pcc_cache: dict[tuple[tuple[str, str], ...], Estimate | None] = field(default_factory=dict)

    @classmethod
    def read(cls, directories: Sequence[Path]) -> "NoiseResults":
        """Read every scores.tsv and quality.tsv under `directories`."""

        def find_files(name: str) -> list[Path]:
            return sorted({path.resolve() for root in directories for path in root.rglob(name)})

        score_sets = [each for path in find_files("scores.tsv") for each in read_scores(path)]
        location = ", ".join(map(str, directories))
        if not any("snr_db" in score_set.labels for score_set in score_sets):
            raise InputError(
                f"{location}: there are no scores in noise; run steps/score_noisy.sh first"
            )
        if len({score_set.labels.get("protocol") for score_set in score_sets}) > 1:
            raise InputError(
                f"{location}: the scores belong to several protocols; name the directory of one"
            )
        quality_rows = [row for path in find_files("quality.tsv") for _, row in read_tsv(path)]
        return cls(score_sets, quality_rows)

    @property
    def simulated(self) -> bool:
        """Whether any of the scores are on simulated data."""
        return "simulated" in self.list_label_values("data")

    @property
    def enhancers(self) -> list[str]:
        """The names of the enhancers whose speech quality was measured."""
        return _list_distinct(self.quality_rows, "enhancer")

    def list_label_values(self, label: str) -> list[str]:
        """Return the distinct values of `label` in the score sets, in order of appearance."""
        return _list_distinct((score_set.labels for score_set in self.score_sets), label)

    def estimate_pcc(self, system: str, condition: str = "noisy", **labels: str) -> Estimate | None:
        """Pool the PCC of `system` in `condition` where `labels` match; None if none do."""
        query = {"system": system, "condition": condition, **labels}.items()
        if (key := tuple(query)) not in self._pcc_cache:
            matching = (each for each in self.score_sets if query <= each.labels.items())
            self._pcc_cache[key] = _pool_pcc([score for each in matching for score in each.scores])
        return self._pcc_cache[key]

    def estimate_quality(self, measure: str, enhancer: str, **labels: str) -> Estimate | None:
        """Pool `measure` ("pesq" or "stoi") of `enhancer` where `labels` match; None if none do.

        Like the PCC, it is averaged over each speaker's utterances and then over the speakers.
        """
        query = {"enhancer": enhancer, **labels}.items()
        matching = (row for row in self.quality_rows if query <= row.items())
        return _pool_pcc([_convert_to_score(row, measure) for row in matching])


def _list_distinct(rows: Iterable[Mapping[str, str]], column: str) -> list[str]:
    return list(dict.fromkeys(row[column] for row in rows if row.get(column)))


def _convert_to_score(row: Row, measure: str) -> Score:
    """Return a score whose `pcc` field holds the value of `measure` in `row`."""
    try:
        value = float(row[measure] or "nan")
        return Score(row["speaker"], row["utterance"], measure, 1, math.nan, value, math.nan)
    except (KeyError, ValueError) as error:
        raise InputError(f"a quality.tsv is not in the format of noise-quality: {error}") from None


def _pool_pcc(scores: list[Score]) -> Estimate | None:
    return summarise(scores).figures["pcc"] if scores else None
