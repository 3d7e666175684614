"""Tests of the claims of Shahrebabaki et al. (2021), with paired bootstrap intervals."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pyaai.evaluation.noise.results import NoiseResults
from pyaai.evaluation.pooling import Estimate

HOLDS, CONTRADICTED, UNDECIDED = "holds", "contradicted", "undecided"
SPEAKER_CONDITIONS = ("mismatch", "match")
# The paper's relative gain of mt-mismatch+aai-c over aai-mc at 0 dB.
RELATIVE_GAIN_AT_0_DB = 0.15
# Thresholds below the paper's results, which are 68% (mismatch), 95% (match) and 1.14.
MIN_RECOVERED_FRACTIONS = {"mismatch": 0.6, "match": 0.5}
MIN_PESQ_GAIN = 0.6


class ClaimResult(NamedTuple):
    """The `claim` that the `estimate` of `measure` exceeds `threshold`."""

    claim: str
    measure: str
    estimate: Estimate
    threshold: float

    @property
    def verdict(self) -> str:
        """HOLDS or CONTRADICTED, or UNDECIDED if the 95% interval contains the threshold."""
        low, high = self.estimate.interval
        if low > self.threshold:
            return HOLDS
        return CONTRADICTED if high < self.threshold else UNDECIDED


def evaluate_claims(results: NoiseResults) -> Iterator[ClaimResult]:
    """Yield the result of every claim whose systems have scores in `results`."""
    estimators: dict[str, Callable[[str], Estimate | None]] = {
        "PCC": results.estimate_pcc,
        "PCC at 0 dB": functools.partial(results.estimate_pcc, snr_db="0"),
        "PESQ": functools.partial(results.estimate_quality, "pesq"),
        "PESQ at 0 dB": functools.partial(results.estimate_quality, "pesq", snr_db="0"),
    }

    def compare(
        claim: str, measure: str, better: str, worse: str, margin: float = 0
    ) -> Iterator[ClaimResult]:
        first, second = map(estimators[measure], (better, worse))
        if first and second:
            difference = first.subtract(second)
            yield ClaimResult(claim, f"{measure}: {better} - {worse}", difference, margin)

    for speakers in SPEAKER_CONDITIONS:
        yield from compare("DNN enhancement helps", "PCC", f"mt-{speakers}+aai-c", "aai-c")
    for inverter in "aai-c", "aai-mc":
        yield from compare("DSP enhancement hurts", "PCC", inverter, f"dsp-se+{inverter}")
    for measure, suffix in ("PCC", "+aai-c"), ("PESQ", ""):
        for speakers in SPEAKER_CONDITIONS:
            pair = f"mt-{speakers}{suffix}", f"st-{speakers}{suffix}"
            yield from compare("multi-task beats single-task", measure, *pair)
    yield from compare("DNN beats DSP enhancement", "PCC", "mt-mismatch+aai-c", "dsp-se+aai-c")
    yield from compare("DNN beats DSP enhancement", "PESQ at 0 dB", "mt-mismatch", "dsp-se")
    claim = "enhancement beats multi-condition training"
    for measure in "PCC", "PCC at 0 dB":
        yield from compare(claim, measure, "mt-mismatch+aai-c", "aai-mc")
    enhanced, baseline = map(estimators["PCC at 0 dB"], ("mt-mismatch+aai-c", "aai-mc"))
    if enhanced and baseline:
        gain = _divide(enhanced.subtract(baseline), baseline)
        measure = "PCC at 0 dB: mt-mismatch+aai-c / aai-mc - 1"
        yield ClaimResult(
            f"{claim} by {RELATIVE_GAIN_AT_0_DB:.0%}", measure, gain, RELATIVE_GAIN_AT_0_DB
        )
    for speakers in SPEAKER_CONDITIONS:
        system = f"mt-{speakers}+aai-mc"
        yield from compare("enhancement also helps aai-mc", "PCC", system, "aai-mc")
    for speakers in SPEAKER_CONDITIONS:
        yield from compare("joint training helps", "PCC", "joint", f"mt-{speakers}+aai-c")

    clean, noisy = results.estimate_pcc("aai-c", "clean"), results.estimate_pcc("aai-c")
    for speakers, threshold in MIN_RECOVERED_FRACTIONS.items():
        system = f"mt-{speakers}+aai-c"
        if clean and noisy and (enhanced := results.estimate_pcc(system)):
            yield ClaimResult(
                f"enhancement recovers {threshold:.0%} of the PCC loss",
                f"PCC: ({system} - aai-c) / (clean aai-c - aai-c)",
                _divide(enhanced.subtract(noisy), clean.subtract(noisy)),
                threshold,
            )
    for speakers in SPEAKER_CONDITIONS:
        claim = f"enhancement raises PESQ by {MIN_PESQ_GAIN}"
        yield from compare(claim, "PESQ at 0 dB", f"mt-{speakers}", "noisy", MIN_PESQ_GAIN)


def _divide(numerator: Estimate, denominator: Estimate) -> Estimate:
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(np.divide(numerator.value, denominator.value))
        return Estimate(value, numerator.replicates / denominator.replicates)
