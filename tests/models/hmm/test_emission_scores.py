"""Lazy emission scores, against a table of scipy's densities."""

import numpy as np
import pytest
from scipy.stats import norm

from pyaai.models.hmm import search
from pyaai.models.hmm.gaussians import Gaussians, StreamSet
from pyaai.models.hmm.graphs import build_loop_graph, build_transcript_graph
from pyaai.models.hmm.topology import Topology
from pyaai.text.lexicon import Lexicon

TOPOLOGY = Topology.from_lexicon(Lexicon({"a": (("p", "q"), ("r", "q")), "b": (("r",),)}))
FRAME_COUNT = 60


@pytest.fixture
def scores_and_table():
    """Two streams' `EmissionScores`, with a gap in the second, and their table over all states."""
    rng = np.random.default_rng(0)
    shapes = [(TOPOLOGY.state_count, width) for width in (7, 3)]
    streams = [Gaussians(rng.normal(5, 1, s), rng.uniform(0.5, 2, s)) for s in shapes]
    frames = [rng.normal(5, 1, (FRAME_COUNT, width)) for _, width in shapes]
    stream_weights = [np.ones(FRAME_COUNT), np.full(FRAME_COUNT, 0.3)]
    stream_weights[1][10:20] = 0
    table = sum(
        weights[:, None] * norm.logpdf(x[:, None], g.means, np.sqrt(g.variances)).sum(axis=2)
        for g, x, weights in zip(streams, frames, stream_weights, strict=True)
    )
    frames[1][10:20] = np.nan
    return StreamSet(tuple(streams)).compute_scores(frames, stream_weights), table


def test_lazy_scores_equal_the_full_table(scores_and_table):
    scores, table = scores_and_table
    graph = build_transcript_graph(TOPOLOGY, "a b a")
    table = table[:, graph.states]
    np.testing.assert_allclose(scores.compute_table(graph.states), table, atol=1e-4)
    path = search.run_viterbi(graph, 0.5 * table, 30)
    np.testing.assert_array_equal(search.run_viterbi(graph, scores, 30, 0.5), path)
    lazy = search.run_forward_backward(graph, scores, 30, 0.5)
    dense = search.run_forward_backward(graph, 0.5 * table, 30)
    np.testing.assert_array_equal(lazy.ids, dense.ids)
    np.testing.assert_allclose(lazy.weights, dense.weights, atol=1e-4)


def test_search_continues_after_its_token_arrays_are_resized(scores_and_table, monkeypatch):
    graph, (_, table) = build_loop_graph(TOPOLOGY), scores_and_table
    expected = search.run_forward_backward(graph, table, 100)
    monkeypatch.setattr(search, "INITIAL_TOKENS_PER_FRAME", 1)
    np.testing.assert_array_equal(
        search.run_forward_backward(graph, table, 100).weights, expected.weights
    )


def test_no_frame_exceeds_max_tokens(scores_and_table):
    tokens = search._pass_tokens(
        build_loop_graph(TOPOLOGY), scores_and_table[1], 1.0, np.inf, 6, sum_paths=False
    )
    assert set(np.diff(tokens.offsets)[1:]) == {6}
