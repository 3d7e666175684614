"""The HMM whose acoustic and articulatory streams are independent given the state (equation 1)."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import Gaussians, Moments, StreamSet
from pyaai.models.hmm.options import HmmOptions
from pyaai.models.hmm.posteriors import get_most_likely_states
from pyaai.models.hmm.topology import SILENCE_UNIT, Topology
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Matrix, Vector

NO_COMPLETE_FRAME_MESSAGE = (
    "no frame has values for all EMA channels; remove the channels that are always missing"
)


@dataclass(frozen=True)
class Hmm:
    """A topology, with Gaussians over the acoustic features and over the targets."""

    topology: Topology
    acoustic: Gaussians
    articulatory: Gaussians

    @functools.cached_property
    def acoustic_stream(self) -> StreamSet:
        return StreamSet((self.acoustic,))

    @functools.cached_property
    def both_streams(self) -> StreamSet:
        return StreamSet((self.acoustic, self.articulatory))

    @functools.cached_property
    def expected_energies(self) -> tuple[float, float]:
        """The median of the first feature's mean over the silence states and over the others."""
        is_silence, energies = self.topology.unit == SILENCE_UNIT, self.acoustic.means[:, 0]
        return np.median(energies[is_silence]), np.median(energies[~is_silence])


@dataclass(frozen=True)
class HmmStats:
    """Both streams' moments, (states,) transition counts, and (units, units) bigram counts."""

    acoustic: Moments
    articulatory: Moments
    occupancies: Vector
    self_loop_counts: Vector
    bigram_counts: Matrix

    @classmethod
    def zeros(cls, topology: Topology, feature_dimension: int, target_dimension: int) -> "HmmStats":
        """Return empty statistics for the states of `topology` and streams of these dimensions."""
        state_count, unit_count = topology.state_count, len(topology.units)
        return cls(
            acoustic=Moments.zeros(state_count, feature_dimension),
            articulatory=Moments.zeros(state_count, target_dimension),
            occupancies=np.zeros(state_count),
            self_loop_counts=np.zeros(state_count),
            bigram_counts=np.zeros((unit_count, unit_count)),
        )

    def accumulate(
        self, topology: Topology, features: Matrix, targets: Matrix, posterior: Posterior
    ) -> None:
        """Add one utterance's (frames, dimensions) `features` and `targets`.

        The moments are weighted by `posterior`. Transitions are counted along its most likely
        states, and `topology` maps those to units.
        """
        self.acoustic.accumulate(features, posterior)
        self.articulatory.accumulate(targets, posterior)
        path = get_most_likely_states(posterior)
        np.add.at(self.occupancies, path[:-1], 1.0)
        np.add.at(self.self_loop_counts, path[:-1][path[:-1] == path[1:]], 1.0)
        units = topology.unit[path[topology.find_unit_starts(path)]]
        np.add.at(self.bigram_counts, (units[:-1], units[1:]), 1.0)


def estimate_hmm(topology: Topology, stats: HmmStats, options: HmmOptions) -> Hmm:
    """Estimate the Gaussians and transitions of `topology` from `stats`.

    Each state backs off to similar states, with the weight `options.prior_frames`.
    """
    if not stats.articulatory.counts.any():
        raise InputError(NO_COMPLETE_FRAME_MESSAGE)
    prior_frames = options.prior_frames
    global_self_loop_prob = (stats.self_loop_counts.sum() + 1) / (stats.occupancies.sum() + 2)
    self_loop_counts = stats.self_loop_counts + prior_frames * global_self_loop_prob
    self_loop_probs = self_loop_counts / (stats.occupancies + prior_frames)
    unigram_counts = stats.bigram_counts.sum(axis=0) + 1
    bigram_counts = stats.bigram_counts + prior_frames * unigram_counts / unigram_counts.sum()
    bigram = bigram_counts / bigram_counts.sum(axis=1, keepdims=True)

    monophone_states = topology.unit * topology.states_per_unit + topology.position
    pooling = np.arange(monophone_states.max() + 1)[:, None] == monophone_states
    position_similarity = np.eye(topology.states_per_unit) + 1e-3
    similarity = np.kron(_compute_phone_similarity(topology), position_similarity)[monophone_states]
    acoustic, articulatory = (
        moments.estimate_gaussians(moments.mix_states(pooling).mix_states(similarity), prior_frames)
        for moments in (stats.acoustic, stats.articulatory)
    )
    topology = dataclasses.replace(topology, self_loop_probs=self_loop_probs, bigram=bigram)
    return Hmm(topology, acoustic, articulatory)


def _compute_phone_similarity(topology: Topology) -> Matrix:
    """Return (units, units) back-off weights, from the Jaccard index of the phones' classes."""
    classes = topology.get_phonetic_classes().astype(float)
    intersections, class_counts = classes.T @ classes, classes.sum(axis=0)
    jaccard = intersections / np.maximum(class_counts[:, None] + class_counts - intersections, 1)
    identity = np.eye(len(topology.units)) if topology.lexicon else 0
    return identity + 0.1 * jaccard**4 + 1e-4
