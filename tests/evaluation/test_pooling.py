import numpy as np
import pytest

from pyaai.evaluation.pooling import summarise
from pyaai.evaluation.scores import Score


def make_scores(pccs, speaker="s"):
    return [Score(speaker, f"{speaker}-{n}", "x", 9, 1, pcc, np.nan) for n, pcc in enumerate(pccs)]


def test_speakers_have_equal_weight_and_frame_counts_do_not_weight_pcc():
    figures = summarise(
        [
            Score("a", "a-1", "x", 30, 1.0, 0.2, 1.0),
            Score("a", "a-2", "x", 10, 3.0, 0.4, 0.6),
            Score("a", "a-1", "z", 30, 2.0, 0.9, 0.5),
            Score("a", "a-2", "z", 0, np.nan, np.nan, np.nan),
            Score("b", "b-1", "x", 5, 4.0, 0.0, 0.1),
        ]
    ).figures
    assert figures["rmse_mm"].value == pytest.approx(((3**0.5 + 2) / 2 + 4) / 2)
    assert figures["pcc"].value == pytest.approx(0.3)
    assert figures["coverage"].value == pytest.approx(0.4)


def test_the_interval_matches_the_normal_approximation_in_any_order():
    pccs = np.random.default_rng(1).normal(0.5, 0.1, 200)
    interval = summarise(make_scores(pccs)).figures["pcc"].interval
    margin = 1.96 * pccs.std() / np.sqrt(len(pccs))
    assert interval == pytest.approx([pccs.mean() - margin, pccs.mean() + margin], abs=margin / 10)
    assert summarise(make_scores(pccs)[::-1]).figures["pcc"].interval == interval


def test_a_paired_difference_is_significant_when_the_intervals_overlap():
    pccs = np.random.default_rng(2).normal(0.5, 0.1, 30)
    worse, better = (summarise(make_scores(pccs + gain)).figures["pcc"] for gain in (0, 0.01))
    assert better.interval[0] < worse.interval[1]
    assert better.subtract(worse).interval == pytest.approx([0.01, 0.01])


def test_repeating_an_utterance_in_more_conditions_does_not_narrow_the_interval():
    scores = make_scores(np.linspace(0, 1, 10))
    once, thrice = (summarise(scores * count).figures["pcc"].interval for count in (1, 3))
    assert thrice == pytest.approx(once)


def test_one_utterance_has_no_interval():
    assert np.isnan(summarise(make_scores([0.5])).figures["pcc"].interval).all()
