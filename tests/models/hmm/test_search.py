"""Viterbi and forward-backward search, against an enumeration of all paths."""

import dataclasses
import itertools

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.models.hmm.graphs import build_loop_graph, build_transcript_graph
from pyaai.models.hmm.posteriors import get_entry_frames
from pyaai.models.hmm.search import run_forward_backward, run_viterbi
from pyaai.models.hmm.topology import Topology
from pyaai.text.lexicon import Lexicon

LEXICON = Lexicon({"one": (("a",), ("b",)), "two": (("b", "c"),)})


def enumerate_paths(seed, states=3, frames=6):
    """Return an ergodic model, scores, all state sequences, and their log-likelihood terms."""
    rng = np.random.default_rng(seed)
    self_loop_probs, bigram = rng.uniform(0.1, 0.9, states), rng.dirichlet(np.ones(states), states)
    topology = dataclasses.replace(
        Topology.from_state_count(states), self_loop_probs=self_loop_probs, bigram=bigram
    )
    log_transitions = np.log(np.diag(self_loop_probs) + (1 - self_loop_probs[:, None]) * bigram)
    scores = rng.normal(size=(frames, states))
    paths = np.array(list(itertools.product(range(states), repeat=frames)))
    emissions = scores[np.arange(frames), paths].sum(axis=1)
    return topology, scores, paths, emissions, log_transitions


@pytest.mark.parametrize("frames", [1, 2, 6])
@pytest.mark.parametrize("seed", range(4))
def test_posteriors_sum_over_all_paths(seed, frames):
    topology, scores, paths, emissions, log_transitions = enumerate_paths(seed, frames=frames)
    path_probs = np.exp(emissions + log_transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1))
    expected = np.array([np.bincount(column, path_probs) for column in paths.T]) / path_probs.sum()

    posterior = run_forward_backward(build_loop_graph(topology), scores, 500)
    actual = np.zeros_like(expected)
    actual[get_entry_frames(posterior), posterior.ids] = posterior.weights
    np.testing.assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_finds_the_best_path(seed):
    topology, scores, paths, emissions, _ = enumerate_paths(seed)
    # Without re-entry into the same state, each state sequence is exactly one path.
    bigram = topology.bigram * (1 - np.eye(3)) + 1e-12
    topology = dataclasses.replace(topology, bigram=bigram)
    log_transitions = np.log(
        np.diag(topology.self_loop_probs) + (1 - topology.self_loop_probs[:, None]) * bigram
    )
    best = paths[np.argmax(emissions + log_transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1))]
    np.testing.assert_array_equal(run_viterbi(build_loop_graph(topology), scores, 500), best)


def align_phones(phones, text, beam=500):
    """Align frames that match the states of `phones` to `text`; return the aligned phones."""
    topology = Topology.from_lexicon(LEXICON)
    true_states = np.concatenate([topology.states_of_unit[topology.units.index(p)] for p in phones])
    graph = build_transcript_graph(topology, text)
    path = run_viterbi(graph, 10.0 * (true_states.repeat(2)[:, None] == graph.states), beam)
    return [topology.units[unit] for unit in topology.unit[path[topology.find_unit_starts(path)]]]


@pytest.mark.parametrize("spoken", ["a b c", "b b c", "sil a sil b c sil", "b sil b c"])
def test_a_transcript_allows_each_pronunciation_and_optional_silence(spoken):
    assert align_phones(spoken.split(), "one two") == spoken.split()


@pytest.mark.parametrize("beam", [0.01, 500])
def test_a_transcript_is_followed_to_its_end_regardless_of_the_audio(beam):
    assert align_phones(["a", "a", "a"], "two", beam)[-2:] == ["b", "c"]


def test_too_few_frames_and_unknown_words_are_named():
    with pytest.raises(InputError, match="10 frames are too few"):
        align_phones(["a"], "two two")
    with pytest.raises(InputError, match="'three'"):
        align_phones(["a"], "one three")


def test_a_long_transcript_that_does_not_fit_is_refused_before_memory_runs_out():
    graph = build_transcript_graph(Topology.from_lexicon(LEXICON), "two " * 300)
    silence = np.broadcast_to(np.where(graph.states < 5, 0, -50), (6000, len(graph.states)))
    with pytest.raises(InputError, match="does not fit the audio"):
        run_viterbi(graph, silence, 100)
