"""Phone HMMs from time-aligned labels."""

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.formats.labels import Interval
from pyaai.models.hmm.segments import align_to_segments, build_alignment_tiers
from pyaai.models.hmm.topology import Topology

# Labels are opaque: punctuation, letter case and modifier letters all distinguish phones.
TOPOLOGY = Topology.from_phones(["{", "S", "s", "pʰ", "sil"], states_per_phone=2)
TIMES = 0.005 + 0.01 * np.arange(20)


def test_labels_gaps_and_repeated_phones_survive_a_round_trip():
    segments = [(0.02, 0.06, "{"), (0.06, 0.1, "{"), (0.1, 0.12, "breath"), (0.14, 0.3, "pʰ")]
    alignment = align_to_segments(TOPOLOGY, [Interval(*row) for row in segments], TIMES)
    assert TOPOLOGY.position[alignment[2:10]].tolist() == [0, 0, 1, 1] * 2
    phones = build_alignment_tiers(TOPOLOGY, alignment, TIMES)[0].intervals
    assert [phone.label for phone in phones] == ["sil", "{", "{", "sil", "pʰ"]
    np.testing.assert_allclose([phone.end for phone in phones], [0.02, 0.06, 0.1, 0.14, 0.2])


def test_phone_transcript_is_split_into_words_at_silence():
    words = TOPOLOGY.get_pronunciation_units("sil S s sil sil { pʰ")
    assert [[TOPOLOGY.units[unit] for unit in word] for (word,) in words] == [
        ["S", "s"],
        ["{", "pʰ"],
    ]
    with pytest.raises(InputError, match="no phone 'hello'"):
        TOPOLOGY.get_pronunciation_units("s hello")
