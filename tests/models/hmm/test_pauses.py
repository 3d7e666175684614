"""Detection of long pauses, and its effect on forced alignment."""

import dataclasses

import numpy as np
import pytest

from pyaai.models.hmm.gaussians import Gaussians
from pyaai.models.hmm.graphs import build_transcript_graph
from pyaai.models.hmm.pauses import boost_silence, find_long_pauses
from pyaai.models.hmm.posteriors import get_most_likely_states
from pyaai.models.hmm.search import run_forward_backward
from pyaai.models.hmm.topology import Topology
from pyaai.models.hmm.two_stream import Hmm
from pyaai.text.lexicon import Lexicon

SILENCE_ENERGY, SPEECH_ENERGY = 60.0, 110.0


def get_pause_mask(energy):
    topology = Topology.from_lexicon(Lexicon({"a": (("a",),)}))
    means = np.where(topology.unit == 0, SILENCE_ENERGY, SPEECH_ENERGY)[:, None]
    gaussians = Gaussians(means, np.ones_like(means))
    is_pause = np.zeros(len(energy), bool)
    for pause in find_long_pauses(Hmm(topology, gaussians, gaussians), energy[:, None], 100):
        is_pause[pause] = True
    return is_pause


@pytest.mark.parametrize("noise_level", [50, 75, 95])
def test_long_pause_reaches_the_file_ends_at_any_noise_level_despite_clicks(noise_level):
    energy = np.random.default_rng(0).normal(noise_level, 1.5, 12200)
    energy[6000:6200] = energy[3000:3004] = 120
    assert np.flatnonzero(~get_pause_mask(energy)).tolist() == list(range(5975, 6225))


def test_short_leading_pause_excludes_both_margins():
    energy = np.repeat([SILENCE_ENERGY, SPEECH_ENERGY], [100, 400])
    assert np.flatnonzero(get_pause_mask(energy)).tolist() == list(range(25, 75))


def test_a_sustained_vowel_is_not_a_pause():
    assert not get_pause_mask(np.repeat([125.0, 115.0], [20, 800])).any()


def test_a_word_does_not_cross_a_pause_for_a_silence_that_fits_better():
    monophones = Topology.from_lexicon(Lexicon({"a": (("a",),)}))
    # States 10 to 14 are silence before speech, with a longer duration and a higher score.
    parent = [*range(10), *range(5)]
    right = np.repeat([[True, False], [True, True], [False, True]], 5, axis=0)
    fields = {name: getattr(monophones, name)[parent] for name in ("unit", "position", "left")}
    self_loop_probs = np.repeat([0.6, 0.5, 0.95], 5)
    topology = dataclasses.replace(
        monophones, right=right, self_loop_probs=self_loop_probs, **fields
    )
    graph = build_transcript_graph(topology, "a")
    scores = np.tile(np.repeat([-3.0, -10, 0], 5), (6040, 1))
    scores[:20] = np.repeat([-50, 0, -50], 5)
    boost_silence(Hmm(topology, None, None), graph.states, scores[40:])
    path = get_most_likely_states(run_forward_backward(graph, scores, 100, 0.2))
    assert np.flatnonzero(topology.unit[path]).tolist() == list(range(20))
