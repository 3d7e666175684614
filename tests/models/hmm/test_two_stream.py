"""Estimation of the two-stream HMM, and state tying."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

from pyaai.models.hmm.options import HmmOptions, TreeOptions
from pyaai.models.hmm.topology import Topology
from pyaai.models.hmm.tree import TreeStats, tie_states
from pyaai.models.hmm.two_stream import HmmStats, estimate_hmm
from pyaai.tables.kinds import Posterior
from pyaai.text.lexicon import Lexicon


def train_hmm(topology, features, targets, states, prior_frames=3.0):
    stats = HmmStats.zeros(topology, features.shape[1], targets.shape[1])
    stats.accumulate(topology, features, targets, Posterior.from_alignment(states))
    return estimate_hmm(topology, stats, HmmOptions(prior_frames))


def test_estimates_are_each_states_moments_without_the_missing_frames():
    rng = np.random.default_rng(0)
    states = rng.integers(3, size=100).repeat(4)
    features, targets = rng.normal(states[:, None], 1, (2, 400, 3))
    targets[::5, 0] = np.nan
    hmm = train_hmm(Topology.from_state_count(4), features, targets, states, prior_frames=1e-6)
    emissions = hmm.acoustic_stream.compute_scores([features], [np.ones(len(features))])
    for state in range(3):
        in_state, has_ema = states == state, ~np.isnan(targets[:, 0])
        mean, variance = features[in_state].mean(axis=0), features[in_state].var(axis=0)
        scores = emissions.compute_table(np.array([state]))[:, 0]
        expected = norm.logpdf(features, mean, np.sqrt(variance)).sum(axis=1)
        np.testing.assert_allclose(scores, expected, rtol=1e-4)
        expected = targets[in_state & has_ema].mean(axis=0)
        np.testing.assert_allclose(hmm.articulatory.means[state], expected, atol=1e-5)
        self_loop_rate = (states[1:] == state)[in_state[:-1]].mean()
        assert hmm.topology.self_loop_probs[state] == pytest.approx(self_loop_rate, abs=1e-4)
    np.testing.assert_allclose(hmm.acoustic.means[3], features.mean(axis=0), atol=1e-5)


def create_alignment(topology, phones):
    units = [topology.units.index(phone) for phone in phones]
    return np.concatenate([topology.states_of_unit[unit] for unit in units]).repeat(3)


def get_triphone_states(topology, left, unit, right):
    return np.flatnonzero(
        (topology.unit == unit) & topology.left[:, left] & topology.right[:, right]
    )


def test_unseen_phone_backs_off_to_phones_of_the_same_class():
    topology = Topology.from_lexicon(Lexicon())
    states = create_alignment(topology, ["b", "a"] * 10)
    frames = np.where(topology.unit[states] == topology.units.index("b"), 10.0, 0.0)[:, None]
    means = train_hmm(topology, frames, frames, states).acoustic.means[:, 0]
    assert (means[create_alignment(topology, ["p"])] > 8).all()
    assert (means[create_alignment(topology, ["ai"])] < 2).all()


def test_tree_splits_on_the_relevant_context_and_generalizes_to_unseen_ones():
    topology, rng = Topology.from_lexicon(Lexicon()), np.random.default_rng(0)
    onsets = rng.choice(["b", "m", "f", "g", "k", "s"], 300)
    states = create_alignment(topology, [phone for onset in onsets for phone in (onset, "a")])
    features, targets = rng.normal(size=(2, len(states), 2))
    # A labial shifts the vowel after it.
    targets.reshape(300, 2, 15, 2)[np.isin(onsets, ["b", "m", "f"]), 1] += 5
    monophones = train_hmm(topology, features, targets, states)
    stats = TreeStats.from_alignment(topology, features, targets, states)
    tied = tie_states(monophones, stats, TreeOptions(states=topology.state_count + 5))
    assert tied.topology.state_count == topology.state_count + 5

    unit = topology.units.index
    for left, shift in {"b": 5, "g": 0, "p": 5, "h": 0}.items():
        chain = get_triphone_states(tied.topology, unit(left), unit("a"), unit("l"))
        np.testing.assert_allclose(tied.articulatory.means[chain], shift, atol=0.3)
    for left, right in itertools.product(range(len(topology.units)), repeat=2):
        chain = get_triphone_states(tied.topology, left, unit("a"), right)
        assert tied.topology.position[chain].tolist() == [0, 1, 2, 3, 4]
