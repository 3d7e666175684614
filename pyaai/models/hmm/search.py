"""Viterbi and forward-backward beam search over a decoding graph, by token passing."""

from typing import Any, NamedTuple

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import EmissionScores
from pyaai.models.hmm.graphs import Graph
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Indices, Matrix, Vector
from pyaai.utils.jit import kernel

MAX_TOKENS_PER_FRAME = 4000
INITIAL_TOKENS_PER_FRAME = 64
# Without a beam, each frame can store a token of 20 bytes for every node.
MAX_TOKENS_WITHOUT_BEAM = 30_000_000
MAX_BISECTION_STEPS = 50
MIN_POSTERIOR = 1e-3
# Forward-backward sums probabilities rather than logarithms, so exp(-beam) must not underflow.
MAX_FORWARD_BACKWARD_BEAM = 600.0


class Tokens(NamedTuple):
    """The nodes within the beam. Frame t has the tokens `offsets[t]:offsets[t + 1]`.

    For Viterbi, `scores` are log-probabilities relative to the frame's best, and `origins` are
    back-pointers into the previous frame's tokens. For forward-backward, `scores` are relative
    probabilities, and `origins` are the probabilities of entering the node, before the emission.
    """

    offsets: Indices
    nodes: Indices
    scores: Vector
    origins: Vector

    @property
    def reached_final_state(self) -> bool:
        return bool(self.offsets[-1] > self.offsets[-2])


def run_viterbi(
    graph: Graph, scores: EmissionScores | Matrix, beam: float, acoustic_scale: float = 1.0
) -> Indices:
    """Return the (frames,) states of the best path through `graph`.

    `scores` is a (frames, len(graph.states)) table of log-likelihoods, or `EmissionScores`, which
    are evaluated only within the beam. `beam` applies after multiplying by `acoustic_scale`. If no
    path within the beam reaches a final node, the search is repeated without a beam.
    """
    tokens = _pass_tokens(graph, scores, acoustic_scale, beam, MAX_TOKENS_PER_FRAME, False)
    frame_count, node_count = len(tokens.offsets) - 1, len(graph.node_states)
    if not tokens.reached_final_state:
        if frame_count * node_count > MAX_TOKENS_WITHOUT_BEAM:
            raise InputError(
                "the transcript does not fit the audio; check it, or cut the audio into segments"
            )
        tokens = _pass_tokens(graph, scores, acoustic_scale, np.inf, node_count, False)
    if not tokens.reached_final_state:
        raise InputError(
            f"{frame_count} frames are too few for the transcript; check that it matches the audio"
        )
    path = np.empty(frame_count, dtype=np.int32)
    _trace_back(path, graph.node_states, *tokens)
    return path


def run_forward_backward(
    graph: Graph, scores: EmissionScores | Matrix, beam: float, acoustic_scale: float = 1.0
) -> Posterior:
    """Return each frame's state posteriors, pruned at `MIN_POSTERIOR` times the largest.

    `graph`, `scores`, `beam` and `acoustic_scale` are as for `run_viterbi`.
    """
    for trial_beam in (min(beam, MAX_FORWARD_BACKWARD_BEAM), MAX_FORWARD_BACKWARD_BEAM):
        tokens = _pass_tokens(graph, scores, acoustic_scale, trial_beam, MAX_TOKENS_PER_FRAME, True)
        if tokens.reached_final_state:
            break
    else:
        # Every complete path is extremely unlikely, so the best one dominates the posterior.
        return Posterior.from_alignment(run_viterbi(graph, scores, np.inf, acoustic_scale))
    capacity = tokens.offsets[-1]
    offsets, states = np.empty_like(tokens.offsets), np.empty(capacity, np.int32)
    weights = np.empty(capacity, np.float32)
    arcs = graph.arc_offsets, graph.arc_targets, graph.arc_probs, graph.is_dense
    scratch = np.zeros((2, len(graph.node_states))), np.zeros(graph.node_states.max() + 1)
    _run_backward_pass(offsets, states, weights, *tokens, graph.node_states, *arcs, *scratch)
    first = offsets[0]
    return Posterior(offsets - first, states[first:].copy(), weights[first:].copy())


def _pass_tokens(
    graph: Graph,
    scores: EmissionScores | Matrix,
    acoustic_scale: float,
    beam: float,
    max_tokens: int,
    sum_paths: bool,
) -> Tokens:
    """Run the forward pass, doubling the token arrays whenever they are full."""
    if isinstance(scores, EmissionScores):
        emissions = scores.terms, scores.coefficients, graph.node_states
    else:
        table = np.ascontiguousarray(scores, dtype=np.float32)
        emissions = table.reshape(len(table), len(graph.states)), table[:0], graph.node_columns
    frame_count, node_count = len(emissions[0]), len(graph.node_states)
    arguments: tuple[Any, ...] = (
        *emissions,
        graph.initial_log_probs,
        graph.final_log_probs,
        graph.arc_offsets,
        graph.arc_targets,
        graph.arc_probs if sum_paths else graph.arc_log_probs,
        graph.is_dense,
        np.empty((2, node_count)),
        np.zeros((3, node_count), dtype=np.uint32),
        float(acoustic_scale),
        float(beam),
        max_tokens,
        sum_paths,
    )
    capacity = frame_count * min(node_count, INITIAL_TOKENS_PER_FRAME) + node_count
    offsets = np.zeros(frame_count + 1, dtype=np.int64)
    tokens = Tokens(offsets, np.empty(capacity, np.uint32), np.empty(capacity), np.empty(capacity))
    next_frame = 0
    while (next_frame := _run_forward_pass(*tokens, next_frame, *arguments)) < frame_count:
        tokens = Tokens._make([offsets, *(np.tile(array, 2) for array in tokens[1:])])
    return tokens


@kernel
def _run_forward_pass(
    offsets: Indices,
    nodes: Indices,
    scores: Vector,
    origins: Vector,
    first_frame: int,
    terms: Matrix,
    coefficients: Matrix,
    node_columns: Indices,
    initial_log_probs: Vector,
    final_log_probs: Vector,
    arc_offsets: Indices,
    arc_targets: Indices,
    arc_weights: Vector,
    is_dense: bool,
    float_scratch: Matrix,
    index_scratch: Indices,
    acoustic_scale: float,
    beam: float,
    max_tokens: int,
    sum_paths: bool,
) -> int:
    """Append tokens from `first_frame` until the arrays are full; return the next frame index.

    If `coefficients` is empty, `terms` is a table of log-likelihoods.
    """
    frame_count, node_count = len(terms), len(node_columns)
    incoming, totals = float_scratch[0], float_scratch[1]
    back_pointers, active_nodes, last_active_frame = (
        index_scratch[0],
        index_scratch[1],
        index_scratch[2],
    )

    def compute_log_likelihood(frame: int, column: int) -> np.float32:
        if len(coefficients) == 0:
            return terms[frame, column]
        total = np.float32(0)
        for k in range(terms.shape[1]):
            total += terms[frame, k] * coefficients[column, k]
        return total

    def propagate_to_all_nodes(score: float, first_arc: int, back_pointer: int) -> None:
        """Follow a dense graph's consecutive arcs, in loops that vectorize."""
        weights = arc_weights[first_arc:]
        if sum_paths:
            for i in range(node_count):
                incoming[i] += score * weights[i]
        else:
            for i in range(node_count):
                is_better = score + weights[i] > incoming[i]
                incoming[i] = score + weights[i] if is_better else incoming[i]
                back_pointers[i] = back_pointer if is_better else back_pointers[i]

    def count_above_cutoff(active_count: int, cutoff: float) -> int:
        count = 0
        for i in range(active_count):
            count += totals[i] >= cutoff
        return count

    for frame in range(first_frame, frame_count):
        if offsets[frame] + node_count > len(nodes):
            return frame
        active_count = 0
        if frame == 0 or is_dense:
            active_count = node_count
            for i in range(node_count):
                active_nodes[i], last_active_frame[i] = i, frame
                incoming[i] = 0.0 if sum_paths else -np.inf
        for i in range(node_count if frame == 0 else 0):
            incoming[i] = np.exp(initial_log_probs[i]) if sum_paths else initial_log_probs[i]
        for token in range(offsets[max(frame - 1, 0)], offsets[frame]):
            score, first_arc = scores[token], arc_offsets[nodes[token]]
            arc_count = 1 if is_dense else arc_offsets[nodes[token] + 1] - first_arc
            for arc in range(first_arc, first_arc + np.uint32(arc_count)):
                node = arc_targets[arc]
                if last_active_frame[node] != frame:
                    last_active_frame[node], active_nodes[active_count] = frame, node
                    incoming[node] = 0.0 if sum_paths else -np.inf
                    active_count += 1
                if sum_paths:
                    incoming[node] += score * arc_weights[arc]
                elif score + arc_weights[arc] > incoming[node]:
                    incoming[node] = score + arc_weights[arc]
                    back_pointers[node] = token - offsets[frame - 1]
            if is_dense:
                propagate_to_all_nodes(score, first_arc + 1, token - offsets[frame - 1])

        best, worst = -np.inf, np.inf
        # Scores are at most 1, so the number of tokens bounds every incoming probability.
        log_incoming_bound = np.log(max(offsets[frame] - offsets[max(frame - 1, 0)], 1))
        for i in range(active_count):
            node = active_nodes[i]
            total: float = acoustic_scale * float(compute_log_likelihood(frame, node_columns[node]))
            if frame == frame_count - 1:
                total += final_log_probs[node]
            if not sum_paths:
                total += incoming[node]
            elif total + log_incoming_bound < best - beam:
                total = -np.inf  # It is outside the beam, so the logarithm is not needed.
            else:
                total += np.log(incoming[node])
            totals[i] = total
            if total > -np.inf:
                best, worst = max(best, total), min(worst, total)
        cutoff, upper_bound = max(best - beam, worst), best
        may_exceed_limit = frame > 0 and active_count > max_tokens
        if may_exceed_limit and count_above_cutoff(active_count, cutoff) > max_tokens:
            # Bisect for the cutoff that keeps `max_tokens`, or with ties the fewest above that.
            for _ in range(MAX_BISECTION_STEPS):
                midpoint = (cutoff + upper_bound) / 2
                count = count_above_cutoff(active_count, midpoint)
                cutoff = midpoint if count >= max_tokens else cutoff
                upper_bound = midpoint if count <= max_tokens else upper_bound
                if count == max_tokens:
                    break

        token = offsets[frame]
        for i in range(active_count):
            if totals[i] >= cutoff:
                nodes[token] = node = active_nodes[i]
                scores[token] = np.exp(totals[i] - best) if sum_paths else totals[i] - best
                origins[token] = incoming[node] if sum_paths else back_pointers[node]
                token += 1
        offsets[frame + 1] = token
    return frame_count


@kernel
def _trace_back(
    path: Indices,
    node_states: Indices,
    offsets: Indices,
    nodes: Indices,
    scores: Vector,
    back_pointers: Vector,
) -> None:
    token = offsets[-2]
    while token + 1 < offsets[-1] and scores[token] < 0:
        token += 1
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = node_states[nodes[token]]
        token = offsets[max(frame - 1, 0)] + int(back_pointers[token])


@kernel
def _run_backward_pass(
    entry_offsets: Indices,
    entry_states: Indices,
    entry_weights: Vector,
    offsets: Indices,
    nodes: Indices,
    scores: Vector,
    incoming: Vector,
    node_states: Indices,
    arc_offsets: Indices,
    arc_targets: Indices,
    arc_probs: Vector,
    is_dense: bool,
    scratch: Matrix,
    occupancy: Vector,
) -> None:
    """Compute γ_t(i) = α_t(i) Σ_j a_ij γ_t+1(j) / incoming_t+1(j), filling entries from the end."""
    frame_count, next_ratios, ratios = len(offsets) - 1, scratch[0], scratch[1]
    entry_offsets[frame_count] = entry = len(entry_weights)
    for frame in range(frame_count - 1, -1, -1):
        max_occupancy = 0.0
        for token in range(offsets[frame], offsets[frame + 1]):
            node = nodes[token]
            backward = 1.0 if frame == frame_count - 1 else 0.0
            if is_dense:
                backward += arc_probs[arc_offsets[node]] * next_ratios[node]
                link_probs = arc_probs[arc_offsets[node] + 1 :]
                for i in range(len(next_ratios)):
                    backward += link_probs[i] * next_ratios[i]
            else:
                for arc in range(arc_offsets[node], arc_offsets[node + 1]):
                    backward += arc_probs[arc] * next_ratios[arc_targets[arc]]
            posterior = scores[token] * backward
            ratios[node] = posterior / incoming[token]
            occupancy[node_states[node]] += posterior
            max_occupancy = max(max_occupancy, occupancy[node_states[node]])
        for token in range(offsets[frame + 1], offsets[min(frame + 2, frame_count)]):
            next_ratios[nodes[token]] = 0.0
        next_ratios, ratios = ratios, next_ratios

        frame_end, total = entry, 0.0
        for token in range(offsets[frame + 1] - 1, offsets[frame] - 1, -1):
            state = node_states[nodes[token]]
            weight, occupancy[state] = occupancy[state] / max_occupancy, 0.0
            if weight >= MIN_POSTERIOR:
                total += weight
                # Insertion sort keeps the frame's entries ordered by state.
                index = entry = entry - 1
                while index + 1 < frame_end and entry_states[index + 1] < state:
                    entry_states[index] = entry_states[index + 1]
                    entry_weights[index] = entry_weights[index + 1]
                    index += 1
                entry_states[index], entry_weights[index] = state, weight
        for index in range(entry, frame_end):
            entry_weights[index] /= total
        entry_offsets[frame] = entry
