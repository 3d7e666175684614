"""The states of an HMM, their phonetic contexts, and their transition probabilities.

A unit is a phone with several left-to-right states, or a discovered class with one state. Each
state belongs to one position of one unit, and has a set of left and a set of right context units.
A leaf of a phonetic decision tree is exactly that, so monophones, tied triphones and discovered
states share this representation.
"""

import dataclasses
import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.options import STATES_PER_PHONE
from pyaai.text.lexicon import Lexicon
from pyaai.utils.arrays import Indices, Mask, Matrix, Vector

SILENCE = "sil"
SILENCE_UNIT = 0

WordUnits = list[list[int]]
"""The unit indices of each pronunciation of one word."""


@dataclass(frozen=True)
class Topology:
    """The structure of an HMM.

    Attributes:
        units: The names of the units. In a phone model, `SILENCE` is the first.
        unit: (states,) the index of each state's unit.
        position: (states,) each state's position within its unit.
        left: (states, units) whether the state can follow the unit.
        right: (states, units) whether the state can precede the unit.
        self_loop_probs: (states,) the probability of remaining in the state.
        bigram: (units, units) the probability that unit j follows unit i.
        lexicon: The pronunciations and phone classes; None for discovered states.
        has_phone_transcripts: Whether transcripts consist of phone labels instead of words.
    """

    units: tuple[str, ...]
    unit: Indices
    position: Indices
    left: Mask
    right: Mask
    self_loop_probs: Vector
    bigram: Matrix
    lexicon: Lexicon | None
    has_phone_transcripts: bool = False

    @classmethod
    def from_state_count(cls, state_count: int) -> "Topology":
        """Return an ergodic topology of `state_count` discovered states."""
        return cls._create_context_independent(tuple(map(str, range(state_count))), 1, None)

    @classmethod
    def from_lexicon(cls, lexicon: Lexicon, states_per_phone: int = STATES_PER_PHONE) -> "Topology":
        """Return monophones of `states_per_phone` states for silence and `lexicon`'s phones."""
        phones = (SILENCE, *(phone for phone in lexicon.phones if phone != SILENCE))
        return cls._create_context_independent(phones, states_per_phone, lexicon)

    @classmethod
    def from_phones(cls, phones: Iterable[str], states_per_phone: int) -> "Topology":
        """Return monophones of `states_per_phone` states whose transcripts consist of `phones`."""
        lexicon = Lexicon({phone: ((phone,),) for phone in sorted(set(phones) - {SILENCE})})
        monophones = cls.from_lexicon(lexicon, states_per_phone)
        return dataclasses.replace(monophones, has_phone_transcripts=True)

    @classmethod
    def _create_context_independent(
        cls, units: tuple[str, ...], states_per_unit: int, lexicon: Lexicon | None
    ) -> "Topology":
        unit, position = np.divmod(np.arange(len(units) * states_per_unit), states_per_unit)
        all_contexts = np.ones((len(unit), len(units)), dtype=bool)
        self_loops = np.full(len(unit), 0.5)
        bigram = np.full((len(units), len(units)), 1 / len(units))
        return cls(units, unit, position, all_contexts, all_contexts, self_loops, bigram, lexicon)

    @property
    def state_count(self) -> int:
        return len(self.unit)

    @functools.cached_property
    def states_per_unit(self) -> int:
        return int(self.position.max()) + 1

    @functools.cached_property
    def unit_indices(self) -> dict[str, int]:
        """The index of each unit, by name."""
        return {name: index for index, name in enumerate(self.units)}

    @functools.cached_property
    def state_index(self) -> tuple[Indices, Indices]:
        """All states, sorted by unit and position, and the (units + 1,) offset of each unit."""
        offsets = np.cumsum([0, *np.bincount(self.unit)])
        return np.lexsort((self.position, self.unit)), offsets

    @functools.cached_property
    def states_of_unit(self) -> list[Indices]:
        """The states of each unit, sorted by position."""
        sorted_states, offsets = self.state_index
        return np.split(sorted_states, offsets[1:-1])

    def find_unit_starts(self, alignment: Indices) -> Indices:
        """Return the frame indices at which a unit begins in the (frames,) state `alignment`."""
        units, positions = self.unit[alignment], self.position[alignment]
        is_start = np.ones(len(alignment), dtype=bool)
        is_start[1:] = (units[1:] != units[:-1]) | (positions[1:] < positions[:-1])
        return is_start.nonzero()[0]

    def get_phonetic_classes(self) -> Mask:
        """Return the (classes, units) membership matrix of the lexicon's phone classes."""
        classes = self.lexicon.phone_classes.values() if self.lexicon else ()
        rows = [[name in members for name in self.units] for members in classes]
        return np.array(rows, dtype=bool).reshape(-1, len(self.units))

    def get_pronunciation_units(self, text: str) -> list[WordUnits]:
        """Return the units of each word of `text`.

        In a phone transcript, a word is a sequence of phones between two `SILENCE` labels.
        """
        if self.lexicon is None:
            raise InputError("the model has discovered states, which cannot use a transcript")
        if self.has_phone_transcripts:
            return self._parse_phone_transcript(text)
        indices = self.unit_indices
        return [
            [[indices[phone] for phone in phones] for phones in word.pronunciations]
            for word in self.lexicon.get_pronunciations(text)
        ]

    def _parse_phone_transcript(self, text: str) -> list[WordUnits]:
        if unknown := [label for label in text.split() if label not in self.unit_indices]:
            raise InputError(
                f"the model has no phone {unknown[0]!r}; it was trained on phone labels, so a "
                f"transcript must consist of these: {' '.join(self.units)}"
            )
        words: list[list[int]] = [[]]
        for label in text.split():
            if label == SILENCE:
                words.append([])
            else:
                words[-1].append(self.unit_indices[label])
        return [[word] for word in words if word]
