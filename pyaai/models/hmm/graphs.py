"""Decoding graphs: a loop over all units, or the state sequences of one transcript.

A chain is the left-to-right state sequence of one unit in one context.
"""

import functools
from dataclasses import dataclass

import numpy as np

from pyaai.models.hmm.topology import SILENCE_UNIT, Topology, WordUnits
from pyaai.utils.arrays import Indices, Mask, Matrix, Vector
from pyaai.utils.jit import kernel

# The prior probability of the optional silence between two words.
PAUSE_PROBABILITY = 0.1


@dataclass(frozen=True)
class Graph:
    """A weighted graph whose nodes emit from HMM states, with arcs in compressed sparse rows.

    Attributes:
        node_states: (nodes,) the state that each node emits from.
        initial_log_probs: (nodes,) the log-weight of starting in each node.
        final_log_probs: (nodes,) the log-weight of ending in each node.
        arc_offsets: (nodes + 1,) node n has the arcs `arc_offsets[n]:arc_offsets[n + 1]`.
        arc_targets: (arcs,) the destination node of each arc.
        arc_probs: (arcs,) the transition probability of each arc.
        is_dense: Whether every node's arcs are a self-loop and then one to each node, in order.
    """

    node_states: Indices
    initial_log_probs: Vector
    final_log_probs: Vector
    arc_offsets: Indices
    arc_targets: Indices
    arc_probs: Vector
    is_dense: bool

    @functools.cached_property
    def arc_log_probs(self) -> Vector:
        return np.log(self.arc_probs)

    @functools.cached_property
    def states(self) -> Indices:
        """The sorted distinct states of the nodes, which are the columns of a score table."""
        return np.bincount(self.node_states).nonzero()[0]

    @functools.cached_property
    def node_columns(self) -> Indices:
        """The (nodes,) index of each node's state in `states`."""
        return self.states.searchsorted(self.node_states).astype(np.uint32)


def build_loop_graph(topology: Topology) -> Graph:
    """Return the graph in which any unit of `topology` can follow any other, by the bigram.

    Contexts are respected, and a path can start and end in any node.
    """
    chains = np.vstack([_enumerate_chains(topology, states) for states in topology.states_of_unit])
    chain_units = topology.unit[chains[:, 0]]
    can_follow = np.asarray(topology.left[chains].all(axis=1))
    can_precede = np.asarray(topology.right[chains].all(axis=1))
    links = []
    for unit in range(len(topology.units)):
        sources, targets = np.flatnonzero(chain_units == unit), np.flatnonzero(can_follow[:, unit])
        rows, columns = np.nonzero(can_precede[np.ix_(sources, chain_units[targets])])
        links.append((sources[rows], targets[columns]))
    pairs = np.concatenate(links, axis=1)
    sources, targets = pairs[:, np.argsort(pairs[0], kind="stable")].copy()
    link_probs = topology.bigram[chain_units[sources], chain_units[targets]]
    log_probs = np.zeros(chains.size)
    return _connect_chains(topology, chains, sources, targets, link_probs, log_probs, log_probs)


def _enumerate_chains(topology: Topology, states: Indices) -> Indices:
    """Return the distinct (chains, states_per_unit) chains of one unit's `states`."""
    chains = states[topology.position[states] == 0][:, None]
    for position in range(1, topology.states_per_unit):
        candidates = states[topology.position[states] == position]
        has_common_left = topology.left[chains].all(axis=1) @ topology.left[candidates].T
        has_common_right = topology.right[chains].all(axis=1) @ topology.right[candidates].T
        chain_indices, candidate_indices = np.nonzero(has_common_left & has_common_right)
        chains = np.column_stack([chains[chain_indices], candidates[candidate_indices]])
    return chains


def build_transcript_graph(topology: Topology, text: str) -> Graph:
    """Return the graph of all pronunciations of `text`, with optional silence around each word."""
    units, predecessors, successors = _build_phone_lattice(topology.get_pronunciation_units(text))
    end_marker = len(units) - 1
    # A phone gets one chain for each pair of an incoming and an outgoing lattice edge.
    incoming, outgoing = _join_on_equal_values(successors, predecessors)
    sources, targets = _join_on_equal_values(outgoing, incoming)
    previous, following = predecessors[incoming], successors[outgoing]
    chains = np.zeros((len(incoming), topology.states_per_unit), dtype=np.int64)
    triphones = units[previous], units[successors[incoming]], units[following]
    _look_up_tied_states(
        chains, *triphones, *topology.state_index, topology.position, topology.left, topology.right
    )

    enters_pause = (units[following] == SILENCE_UNIT) & (following < end_marker - 1)
    link_probs = np.where(enters_pause[sources], PAUSE_PROBABILITY, 1.0)
    initial, final = np.full((2, *chains.shape), -np.inf)
    initial[previous == 0, 0] = final[following == end_marker, -1] = 0
    return _connect_chains(
        topology, chains, sources, targets, link_probs, initial.ravel(), final.ravel()
    )


def _build_phone_lattice(words: list[WordUnits]) -> tuple[Indices, Indices, Indices]:
    """Return each lattice node's unit, and the source and destination nodes of the sorted edges.

    The first and last nodes only mark the utterance's ends, and count as silence in contexts.
    """
    units, edges = [SILENCE_UNIT], []

    def append_sequence(sequence: list[int], predecessors: list[int]) -> int:
        for unit in sequence:
            for predecessor in predecessors:
                edges.append((predecessor, len(units)))
            predecessors = [len(units)]
            units.append(unit)
        return predecessors[0]

    word_ends = [0]
    for word in words:
        word_ends = [*word_ends, append_sequence([SILENCE_UNIT], word_ends)]
        word_ends = [append_sequence(pronunciation, word_ends) for pronunciation in word]
    append_sequence([SILENCE_UNIT], [*word_ends, append_sequence([SILENCE_UNIT], word_ends)])
    sources, destinations = zip(*sorted(edges), strict=True)
    return np.array(units), np.array(sources), np.array(destinations)


def _join_on_equal_values(values: Indices, sorted_values: Indices) -> tuple[Indices, Indices]:
    """Return all index pairs (i, j) with `values[i] == sorted_values[j]`, in sorted order."""
    first_match = sorted_values.searchsorted(values)
    counts = sorted_values.searchsorted(values, "right") - first_match
    i = np.arange(len(values)).repeat(counts)
    return i, np.arange(len(i)) + (first_match + counts - counts.cumsum())[i]


@kernel
def _look_up_tied_states(
    chains: Indices,
    left_units: Indices,
    units: Indices,
    right_units: Indices,
    sorted_states: Indices,
    unit_offsets: Indices,
    position: Indices,
    can_follow: Mask,
    can_precede: Mask,
) -> None:
    """Fill row i of `chains` with the states of the i-th triphone."""
    for i in range(len(chains)):
        for state in sorted_states[unit_offsets[units[i]] : unit_offsets[units[i] + 1]]:
            if can_follow[state, left_units[i]] & can_precede[state, right_units[i]]:
                chains[i, position[state]] = state


def _connect_chains(
    topology: Topology,
    chains: Indices,
    sources: Indices,
    targets: Indices,
    link_probs: Vector,
    initial_log_probs: Vector,
    final_log_probs: Vector,
) -> Graph:
    """Return the graph of `chains` with links from the sorted `sources` to `targets`."""
    arc_count = 2 * chains.size - len(chains) + len(sources)
    # Unsigned indices spare the kernels numba's check for negative ones.
    arcs = np.empty(chains.size + 1, np.uint32), np.empty(arc_count, np.uint32), np.empty(arc_count)
    _write_arcs(*arcs, topology.self_loop_probs[chains], sources, targets, link_probs)
    node_states, is_dense = chains.ravel().astype(np.uint32), len(sources) == chains.size**2
    return Graph(node_states, initial_log_probs, final_log_probs, *arcs, is_dense)


@kernel
def _write_arcs(
    arc_offsets: Indices,
    arc_targets: Indices,
    arc_probs: Vector,
    self_loop_probs: Matrix,
    link_sources: Indices,
    link_targets: Indices,
    link_probs: Vector,
) -> None:
    chain_count, chain_length = self_loop_probs.shape
    arc = link = 0
    for chain in range(chain_count):
        for position in range(chain_length):
            node, exit_prob = chain * chain_length + position, 1 - self_loop_probs[chain, position]
            arc_offsets[node] = arc
            arc_targets[arc], arc_probs[arc] = node, self_loop_probs[chain, position]
            arc += 1
            if position < chain_length - 1:
                arc_targets[arc], arc_probs[arc] = node + 1, exit_prob
                arc += 1
        while link < len(link_sources) and link_sources[link] == chain:
            arc_targets[arc] = link_targets[link] * chain_length
            arc_probs[arc] = exit_prob * link_probs[link]
            arc, link = arc + 1, link + 1
    arc_offsets[chain_count * chain_length] = arc
