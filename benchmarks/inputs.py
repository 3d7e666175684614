"""Simulated data and models that the rows share. Each is built at its first use."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.timing import run_shell
from pyaai.formats.audio import Audio
from pyaai.tables.reader import read_table, read_waves

UTTERANCES = 2900
# Models are trained on a sample, as their size matters here and their accuracy does not.
SAMPLE_UTTERANCES, MIN_UTTERANCES = 300, 20
SENONES = 2500


@dataclass(frozen=True)
class Inputs:
    """`scale` multiplies every amount of data."""

    directory: Path
    scale: float

    def scale_amount(self, amount: float, minimum: int = 1) -> int:
        return max(round(amount * self.scale), minimum)

    def get_corpus(self) -> Path:
        """Return a data directory of 2.8 hours."""
        return self._ensure_corpus() / "train"

    def get_sample(self) -> Path:
        """Return a smaller data directory, with features."""
        return ensure_features(self._ensure_corpus() / "dev")

    def get_test_set(self) -> Path:
        return ensure_features(self._ensure_corpus() / "test")

    def format_duration(self) -> str:
        seconds = sum(audio.duration for _, audio in self._iter_waves())
        return f"{seconds / 3600:.2g} h"

    def concatenate_speech(self, seconds: float) -> Audio:
        """Return at most about `seconds` of the corpus as one recording."""
        parts = []
        for _, audio in self._iter_waves():
            parts.append(audio.samples)
            seconds -= audio.duration
            if seconds <= 0:
                break
        return Audio(np.concatenate(parts), audio.rate)

    def get_hmm_model(self) -> Path:
        """Return a triphone model."""
        options = f"--use-text true --states {SENONES} --frames-per-state 10"
        step = f"train_hmm.sh {options} --mono-passes 3 --passes 1 {{}} {{}}"
        return _build_if_missing(
            self.directory / "hmm/final.aai", step, self.get_sample(), self.directory / "hmm"
        )

    def get_gvp_model(self) -> Path:
        directories = self.get_sample(), self.get_hmm_model().parent, self.directory / "gvp"
        return _build_if_missing(
            self.directory / "gvp/final.aai", "train_gvp.sh --order 2 {} {} {}", *directories
        )

    def _ensure_corpus(self) -> Path:
        sizes = (
            self.scale_amount(count, MIN_UTTERANCES) for count in (UTTERANCES, SAMPLE_UTTERANCES)
        )
        step = "prepare_simulated.sh --speakers 1 --train {} --dev {} --test 10 {}"
        return _build_if_missing(
            self.directory / "data/all", step, *sizes, self.directory / "data"
        ).parent

    def _iter_waves(self) -> Iterator[tuple[str, Audio]]:
        return read_waves(f"scp:{self.get_corpus()}/wav.scp")


def ensure_features(data: Path) -> Path:
    return _build_if_missing(data / "feats.scp", "make_feats.sh {}", data).parent


def compute_max_difference(ours: Path, theirs: Path, margin: int = 0) -> float:
    """Compare two archives of matrices, leaving out `margin` rows at each end."""
    largest = []
    tables = read_table(f"ark:{ours}"), read_table(f"ark:{theirs}")
    for (key, one), (other_key, other) in zip(*tables, strict=True):
        if (key, one.shape) != (other_key, other.shape):
            return np.inf
        largest.append(np.abs(one - other)[margin : len(one) - margin].max(initial=0))
    return float(np.max(largest))


def _build_if_missing(result: Path, template: str, *words: object) -> Path:
    if not result.exists():
        run_shell(template, *words)
    return result
