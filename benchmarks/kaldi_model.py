"""Our HMM as Kaldi's model, tree and training graphs, so that both can align with the same one.

The two streams are independent in each state, so to Kaldi they are one Gaussian over both.
Kaldi's phone n + 1 is our unit n, and its phone 0, the edge of an utterance, counts as silence.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.timing import run_shell
from pyaai.models.hmm.graphs import PAUSE_PROBABILITY
from pyaai.models.hmm.topology import SILENCE_UNIT, Topology
from pyaai.models.hmm.two_stream import Hmm
from pyaai.utils.arrays import Indices


def export_to_kaldi(hmm: Hmm, texts: Mapping[str, str], directory: Path) -> None:
    """Write final.mdl and graphs.ark."""
    words: dict[tuple[int, ...], int] = {}
    lines = []
    for key, text in texts.items():
        # The simulator's syllables have one pronunciation each.
        pronunciations = (tuple(units) for (units,) in hmm.topology.get_pronunciation_units(text))
        lines.append(
            f"{key} {_join(words.setdefault(units, len(words) + 1) for units in pronunciations)}\n"
        )
    (directory / "text.int").write_text("".join(lines))
    (directory / "L.txt").write_text(_format_lexicon(words))
    (directory / "tree").write_text(_format_tree(hmm.topology))
    (directory / "model.txt").write_text(_format_transitions(hmm.topology) + _format_gaussians(hmm))
    run_shell(
        "cd {}; gmm-copy model.txt final.mdl;"
        "fstcompile L.txt | fstarcsort --sort_type=olabel >L.fst;"
        "compile-train-graphs tree final.mdl L.fst ark:text.int ark:graphs.ark",
        directory,
    )


def _format_lexicon(words: Mapping[tuple[int, ...], int]) -> str:
    start, before, after, end, free = range(5)
    silence = SILENCE_UNIT + 1
    arcs: list[tuple[float, ...]] = [
        (start, before, 0, 0),
        (start, before, silence, 0),
        (after, before, 0, 0),
        (after, before, silence, 0, -np.log(PAUSE_PROBABILITY)),
        (after, end, silence, 0),
    ]
    for units, word in words.items():
        states = [before, *range(free, free + len(units) - 1), after]
        free += len(units) - 1
        arcs += [(states[i], states[i + 1], u + 1, 0 if i else word) for i, u in enumerate(units)]
    return "".join(f"{_join(arc)}\n" for arc in [*arcs, (after,), (end,)])


def _format_tree(topology: Topology) -> str:
    neighbours = [SILENCE_UNIT, *range(len(topology.units))]

    def format_table(key: int, maps: list[str]) -> str:
        return f"TE {key} {len(maps)} ( {' '.join(maps)} )\n"

    def split_by_right(states: Indices) -> str:
        if len(states) == 1:
            return f"CE {states[0]}"
        phones = np.flatnonzero(topology.right[states[0], neighbours])
        return f"SE 2 [ {_join(phones)} ] {{ CE {states[0]} {split_by_right(states[1:])} }}"

    def split_by_left(states: Indices) -> str:
        return format_table(
            0, [split_by_right(states[topology.left[states, left]]) for left in neighbours]
        )

    def split_by_position(states: Indices) -> str:
        positions = range(topology.states_per_unit)
        return format_table(
            -1, [split_by_left(states[topology.position[states] == p]) for p in positions]
        )

    centre = format_table(1, ["NULL", *map(split_by_position, topology.states_of_unit)])
    return f"ContextDependency 3 1 ToPdf {centre} EndContextDependency "


def _format_transitions(topology: Topology) -> str:
    shape = "".join(
        f"<State> {p} <PdfClass> {p} <Transition> {p} 0.5 <Transition> {p + 1} 0.5 </State>\n"
        for p in range(topology.states_per_unit)
    )
    order = np.concatenate(topology.states_of_unit)
    triples = np.column_stack([topology.unit[order] + 1, topology.position[order], order])
    probabilities = np.column_stack(
        [topology.self_loop_probs[order], 1 - topology.self_loop_probs[order]]
    )
    return (
        f"<TransitionModel> <Topology> <TopologyEntry> "
        f"<ForPhones> {_join(range(1, len(topology.units) + 1))} </ForPhones>\n"
        f"{shape}<State> {topology.states_per_unit} </State> </TopologyEntry> </Topology>\n"
        f"<Triples> {len(order)} {_join(triples.ravel())} </Triples>\n"
        f"<LogProbs> [ 0 {_join(np.log(probabilities).ravel())} ]\n</LogProbs> </TransitionModel>\n"
    )


def _format_gaussians(hmm: Hmm) -> str:
    means = np.hstack([hmm.acoustic.means, hmm.articulatory.means])
    precisions = 1 / np.hstack([hmm.acoustic.variances, hmm.articulatory.variances])
    return f"<DIMENSION> {means.shape[1]} <NUMPDFS> {len(means)}\n" + "".join(
        f"<DiagGMM> <WEIGHTS> [ 1 ]\n<MEANS_INVVARS> [\n{_join(mean * precision)} ]\n"
        f"<INV_VARS> [\n{_join(precision)} ]\n</DiagGMM>\n"
        for mean, precision in zip(means, precisions, strict=True)
    )


def _join(numbers: Iterable[object]) -> str:
    return " ".join(map(str, numbers))
