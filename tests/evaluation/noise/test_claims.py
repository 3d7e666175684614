import numpy as np
import pytest

from pyaai.evaluation.noise.claims import evaluate_claims
from pyaai.evaluation.noise.results import NoiseResults
from pyaai.evaluation.noise.tables import build_paper_tables
from pyaai.evaluation.scores import Score, ScoreSet
from pyaai.signal.mixing import NoiseBank

# The utterances vary much more than the systems, so only paired intervals are significant.
UTTERANCE_OFFSETS = np.linspace(-0.3, 0.3, 12)
JITTER = np.resize([0.05, -0.05], 12)


def make_score_set(system, pccs, **labels):
    scores = [Score("s", f"s-{n}", "jaw_z", 100, 1.0, pcc, np.nan) for n, pcc in enumerate(pccs)]
    return ScoreSet({"system": system, **labels}, scores)


@pytest.fixture(scope="module")
def results():
    systems = {
        "aai-c": 0.5,
        "mt-match+aai-c": 0.56,
        "st-match+aai-c": 0.56 + JITTER,
        "dsp-se+aai-c": 0.51,
    }
    score_sets = [make_score_set("aai-c", UTTERANCE_OFFSETS + 0.6, condition="clean")] + [
        make_score_set(
            system, UTTERANCE_OFFSETS + pcc + shift, condition="noisy", noise="hum", snr_db=snr_db
        )
        for system, pcc in systems.items()
        for snr_db, shift in (("0", -0.02), ("20", 0.02))
    ]
    rows = [
        {"speaker": "s", "utterance": f"s-{n}", "enhancer": name, "snr_db": "0", "stoi": ""}
        | {"pesq": str(pesq + offset)}
        for name, pesq in (("mt-match", 2.0), ("noisy", 1.5))
        for n, offset in enumerate(UTTERANCE_OFFSETS)
    ]
    return NoiseResults(score_sets, rows)


def test_claims_get_paired_verdicts(results):
    actual = {f.claim: (round(f.estimate.value, 3), f.verdict) for f in evaluate_claims(results)}
    assert actual == {
        "DNN enhancement helps": (0.06, "holds"),
        "DSP enhancement hurts": (-0.01, "contradicted"),
        "multi-task beats single-task": (0, "undecided"),
        "enhancement recovers 50% of the PCC loss": (0.6, "holds"),
        "enhancement raises PESQ by 0.6": (0.5, "contradicted"),
    }


def test_the_tables_pool_the_right_conditions(results):
    hum = np.sin(2 * np.pi * 500 * np.arange(8000) / 8000)
    tables = build_paper_tables(results, NoiseBank({"hum": hum}, 8000))
    assert tables["table1"][0] == {"measure": "pesq", "snr_db": "0", "noisy": "1.500"} | {
        "mt-match": "2.000"
    }
    assert [(row["enhancement"], row["aai-c"]) for row in tables["table2"]] == [
        ("none", "0.600"),
        ("none", "0.500"),
        ("dsp-se", "0.510"),
        ("st-match", "0.560"),
        ("mt-match", "0.560"),
    ]
    assert [row["pcc"] for row in tables["figure2"]] == ["0.480", "0.520"]
    assert max(tables["figure4"], key=lambda row: float(row["level_db"]))["hertz"] == "500"


def test_the_recovered_fraction_of_the_mismatch_enhancer():
    pccs = {"aai-c": 0.5, "mt-mismatch+aai-c": 0.57}
    score_sets = [make_score_set("aai-c", UTTERANCE_OFFSETS + 0.6, condition="clean")] + [
        make_score_set(system, UTTERANCE_OFFSETS + pcc, condition="noisy", snr_db="5")
        for system, pcc in pccs.items()
    ]
    *_, result = evaluate_claims(NoiseResults(score_sets, []))
    assert (result.threshold, result.verdict) == (0.6, "holds")
    assert result.estimate.value == pytest.approx(0.7)
