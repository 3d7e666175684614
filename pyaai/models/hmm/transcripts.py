"""Selecting the transcripts of a data directory that a phone HMM can align."""

import logging

from pyaai.errors import InputError
from pyaai.models.hmm.segments import get_phone_name
from pyaai.models.hmm.topology import Topology
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table

log = logging.getLogger(__name__)


def select_transcripts(topology: Topology, data: DataDir) -> dict[str, str]:
    """Return, by utterance, the transcripts in `data` that `topology` can align to its features.

    They come from `phones.ctm` if `topology` was trained on phone labels, and otherwise from
    `text`. Every utterance that is left out is logged with the cause.
    """
    if topology.lexicon is None:
        raise InputError("the model has discovered states, which cannot use a transcript")
    if topology.has_phone_transcripts:
        path, labels = data.path / "phones.ctm", data.phones
        texts = {key: " ".join(map(get_phone_name, phones)) for key, phones in labels.items()}
    else:
        path, texts = data.path / "text", data.text
    selected = {}
    for key, features in read_table(data.table("feats")):
        try:
            _check_transcript(topology, texts.get(key), len(features))
        except InputError as error:
            log.warning("%s: %s is left out: %s", path, key, error)
        else:
            selected[key] = texts[key]
    return selected


def _check_transcript(topology: Topology, text: str | None, frame_count: int) -> None:
    if not text:
        raise InputError("the utterance has no transcript")
    phone_count = sum(min(map(len, word)) for word in topology.get_pronunciation_units(text))
    if (min_frames := max(phone_count, 1) * topology.states_per_unit) > frame_count:
        raise InputError(
            f"its {phone_count} phones need {min_frames} frames, but the audio has {frame_count}"
        )
