"""Conversion between state alignments and time-aligned phone segments."""

from collections.abc import Sequence

import numpy as np

from pyaai.formats.labels import Interval, Tier
from pyaai.models.hmm.topology import SILENCE, SILENCE_UNIT, Topology
from pyaai.text.phone_classes import is_silence
from pyaai.utils.arrays import Indices, Vector


def build_alignment_tiers(topology: Topology, alignment: Indices, times: Vector) -> list[Tier]:
    """Return a tier of phones, if `topology` has phones, and a tier of states.

    `alignment` has (frames,) states, and `times` the (frames,) frame centers in s.
    """
    edges = np.concatenate([[0], (times[:-1] + times[1:]) / 2, [times[-1] + times[0]]]).round(6)

    def build_tier(name: str, start_frames: Indices, labels: list[str]) -> Tier:
        boundaries = np.append(edges[start_frames], edges[-1]).tolist()
        return Tier(name, tuple(map(Interval, boundaries[:-1], boundaries[1:], labels)))

    state_starts = np.flatnonzero(np.diff(alignment, prepend=-1))
    state_tier = build_tier("states", state_starts, list(map(str, alignment[state_starts])))
    if topology.lexicon is None:
        return [state_tier]
    phone_starts = topology.find_unit_starts(alignment)
    phones = [topology.units[unit] for unit in topology.unit[alignment[phone_starts]]]
    return [build_tier("phones", phone_starts, phones), state_tier]


def get_phone_name(segment: Interval) -> str:
    """Return the label of `segment`, or `SILENCE` for any non-speech label."""
    return SILENCE if is_silence(segment.label) else segment.label


def align_to_segments(topology: Topology, segments: Sequence[Interval], times: Vector) -> Indices:
    """Return the (frames,) monophone states that divide each phone of `segments` equally.

    `times` has the (frames,) frame centers in s. Frames outside all phones are silence.
    """
    segment_indices = np.full(len(times), -1)
    units = np.full(len(times), SILENCE_UNIT)
    for index, segment in enumerate(segments):
        if (phone := get_phone_name(segment)) != SILENCE:
            frames = slice(*times.searchsorted([segment.start, segment.end]))
            segment_indices[frames], units[frames] = index, topology.unit_indices[phone]
    starts = np.flatnonzero(np.diff(segment_indices, prepend=-2))
    lengths = np.diff(starts, append=len(times))
    chains = [topology.states_of_unit[unit] for unit in units[starts]]
    return np.concatenate(list(map(spread_states, chains, lengths)))


def spread_states(states: Indices, frame_count: int) -> Indices:
    """Return a (frame_count,) alignment that gives each of `states` an equal number of frames."""
    return states[np.arange(frame_count) * len(states) // max(frame_count, 1)].astype(np.int32)
