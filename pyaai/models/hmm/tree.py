"""Tying triphone states with a phonetic decision tree."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import Moments, find_complete_frames
from pyaai.models.hmm.options import HmmOptions, TreeOptions
from pyaai.models.hmm.topology import SILENCE_UNIT, Topology
from pyaai.models.hmm.two_stream import Hmm, HmmStats, estimate_hmm
from pyaai.utils.arrays import Indices, Mask, Matrix, Vector

# The columns of `TreeStats.contexts`.
UNIT, POSITION, LEFT, RIGHT = range(4)


@dataclass(frozen=True)
class TreeStats:
    """The moments of [features, targets] for each (unit, position, left, right) in `contexts`."""

    contexts: Indices
    moments: Moments

    @classmethod
    def from_alignment(
        cls, topology: Topology, features: Matrix, targets: Matrix, alignment: Indices
    ) -> "TreeStats":
        """Accumulate one utterance, skipping frames with NaN.

        `features` and `targets` are (frames, dimensions); `alignment` has states of `topology`.
        """
        starts = topology.find_unit_starts(alignment)
        units = np.pad(topology.unit[alignment[starts]], 1, constant_values=SILENCE_UNIT)
        index = np.searchsorted(starts, np.arange(len(alignment)), side="right")
        columns = [units[index], topology.position[alignment], units[index - 1], units[index + 1]]
        joint = np.hstack([features, targets], dtype=np.float64)
        is_complete = find_complete_frames(joint)
        moments = Moments(np.ones(is_complete.sum()), joint[is_complete], joint[is_complete] ** 2)
        return cls.merge_contexts([cls(np.column_stack(columns)[is_complete], moments)])

    @classmethod
    def from_sum(cls, parts: Iterable["TreeStats"]) -> "TreeStats":
        """Sum `parts`, merging whenever the pending rows outnumber the merged ones."""
        pending: list[TreeStats] = []
        pending_rows = 0
        for part in parts:
            pending.append(part)
            pending_rows += len(part.contexts)
            if pending_rows > len(pending[0].contexts):
                pending, pending_rows = [cls.merge_contexts(pending)], 0
        return cls.merge_contexts(pending)

    @classmethod
    def merge_contexts(cls, parts: "list[TreeStats]") -> "TreeStats":
        """Sum `parts` into statistics with one sorted row per distinct context."""
        contexts = np.vstack([part.contexts for part in parts])
        order = np.lexsort(contexts.T[::-1])
        starts = np.flatnonzero(np.diff(contexts[order], axis=0, prepend=-1).any(axis=1))

        def sum_field(name: str) -> Matrix:
            rows = np.concatenate([getattr(part.moments, name) for part in parts])
            return np.add.reduceat(rows[order], starts)

        moments = Moments(sum_field("counts"), sum_field("sums"), sum_field("squares"))
        return cls(contexts[order[starts]], moments)


class _Leaf(NamedTuple):
    """A tied state, with its (units,) context masks by side and its rows of the `TreeStats`."""

    monophone_state: int
    context_masks: dict[int, Mask]
    rows: Indices


def tie_states(monophones: Hmm, stats: TreeStats, options: TreeOptions) -> Hmm:
    """Return triphones, splitting the states of `monophones` greedily by likelihood gain.

    `stats` must have been accumulated with `monophones`, and `options` limits the tree's size.
    """
    topology = monophones.topology
    monophone_state_count = len(topology.units) * topology.states_per_unit
    if topology.lexicon is None or topology.state_count != monophone_state_count:
        raise InputError("the model must have monophones, not triphones or discovered states")
    questions, floor = _build_questions(monophones), stats.moments.compute_variance_floor()
    leaves: dict[int, _Leaf] = {}
    split_queue: list[tuple[float, int, int, int]] = []
    leaf_ids = itertools.count()

    def add_leaf(leaf: _Leaf) -> None:
        leaves[leaf_id := next(leaf_ids)] = leaf
        gain, side, question = _find_best_split(
            stats, leaf.rows, questions, floor, options.min_frames
        )
        if gain > 0:
            heapq.heappush(split_queue, (-gain, leaf_id, side, question))

    row_states = stats.contexts[:, UNIT] * topology.states_per_unit + stats.contexts[:, POSITION]
    for state in range(topology.state_count):
        masks = {LEFT: topology.left[state], RIGHT: topology.right[state]}
        add_leaf(_Leaf(state, masks, np.flatnonzero(row_states == state)))
    max_leaves = min(options.states, stats.moments.counts.sum() // max(options.frames_per_state, 1))
    while split_queue and len(leaves) < max_leaves:
        _, leaf_id, side, question = heapq.heappop(split_queue)
        leaf = leaves.pop(leaf_id)
        for answer in (questions[question], ~questions[question]):
            masks = {**leaf.context_masks, side: leaf.context_masks[side] & answer}
            rows = leaf.rows[answer[stats.contexts[leaf.rows, side]]]
            add_leaf(_Leaf(leaf.monophone_state, masks, rows))
    sorted_leaves = sorted(leaves.values(), key=lambda leaf: leaf.monophone_state)
    return _estimate_tied_hmm(monophones, stats, sorted_leaves)


def _find_best_split(
    stats: TreeStats, rows: Indices, questions: Mask, variance_floor: Vector, min_frames: float
) -> tuple[float, int, int]:
    """Return the log-likelihood gain, the side and the question index of the best split."""
    moments = Moments(
        stats.moments.counts[rows], stats.moments.sums[rows], stats.moments.squares[rows]
    )
    answers = np.vstack([questions[:, stats.contexts[rows, side]] for side in (LEFT, RIGHT)])
    yes, no = moments.mix_states(answers), moments.mix_states(~answers)
    parent = moments.mix_states(np.ones((1, len(rows))))
    gains = (
        _compute_log_likelihood(yes, variance_floor)
        + _compute_log_likelihood(no, variance_floor)
        - _compute_log_likelihood(parent, variance_floor)
    )
    gains[np.minimum(yes.counts, no.counts) < max(min_frames, 1)] = 0
    # Rounding makes equivalent questions tie, whatever the order of summation was.
    best = int(np.argmax(gains.round(4)))
    side, question = divmod(best, len(questions))
    return float(gains[best].round(4)), LEFT + side, question


def _compute_log_likelihood(moments: Moments, variance_floor: Vector) -> Vector:
    """Return each row's log-likelihood under its own Gaussian, up to a constant per frame."""
    counts = np.maximum(moments.counts, 1)[:, None]
    variances = moments.squares / counts - (moments.sums / counts) ** 2
    return -moments.counts / 2 * np.log(np.maximum(variances, variance_floor)).sum(axis=1)


def _build_questions(monophones: Hmm) -> Mask:
    """Return (questions, units) sets: phonetic classes, clusters of phones, and single phones.

    Broad classes come first so that they win ties, because they generalize to unseen contexts.
    """
    from scipy.cluster.hierarchy import linkage

    topology = monophones.topology
    means = np.hstack([monophones.acoustic.means, monophones.articulatory.means])
    phone_vectors = (means / np.maximum(means.std(axis=0), 1e-6)).reshape(len(topology.units), -1)
    clusters = list(np.eye(len(phone_vectors), dtype=bool))
    for first, second, *_ in linkage(phone_vectors, "ward").astype(int):
        clusters.append(clusters[first] | clusters[second])
    return np.vstack([topology.get_phonetic_classes(), clusters[::-1]])


def _estimate_tied_hmm(monophones: Hmm, stats: TreeStats, leaves: list[_Leaf]) -> Hmm:
    """Estimate the Gaussians of `leaves`, and copy the transitions of `monophones`."""
    parents = [leaf.monophone_state for leaf in leaves]
    topology = dataclasses.replace(
        monophones.topology,
        unit=monophones.topology.unit[parents],
        position=monophones.topology.position[parents],
        left=np.array([leaf.context_masks[LEFT] for leaf in leaves]),
        right=np.array([leaf.context_masks[RIGHT] for leaf in leaves]),
        self_loop_probs=monophones.topology.self_loop_probs[parents],
    )
    counts, sums, squares = (
        np.array([array[leaf.rows].sum(axis=0) for leaf in leaves])
        for array in (stats.moments.counts, stats.moments.sums, stats.moments.squares)
    )
    boundary = monophones.acoustic.dimension
    tied_stats = dataclasses.replace(
        HmmStats.zeros(topology, 0, 0),
        acoustic=Moments(counts, sums[:, :boundary], squares[:, :boundary]),
        articulatory=Moments(counts, sums[:, boundary:], squares[:, boundary:]),
    )
    return dataclasses.replace(estimate_hmm(topology, tied_stats, HmmOptions()), topology=topology)
