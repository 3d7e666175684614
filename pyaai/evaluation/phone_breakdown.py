"""Scores by phone and by phone class, from the labels in a data directory's phones.ctm."""

import logging
from collections.abc import Iterable

from pyaai.errors import InputError, format_name_list
from pyaai.evaluation.pooling import group_by
from pyaai.evaluation.scores import Scorer, ScoreSet, get_removed_offsets
from pyaai.formats.track import Track
from pyaai.text.phone_classes import SILENCE_CLASS, classify_phones

logger = logging.getLogger(__name__)


def score_by_phone(
    scorer: Scorer, tracks: Iterable[tuple[str, Track]], overall: ScoreSet, breakdown: str
) -> list[ScoreSet]:
    """Score `tracks` on the frames of each "phone" or "phone_class", as `breakdown` says.

    `overall` holds the scores of the same tracks on all phones. Its labels and offsets are reused,
    and each result has the further label `breakdown`. Silence is left out unless `scorer` scores
    all frames.
    """
    data, intervals = scorer.data, scorer.data.phones
    if not intervals.keys() & data.utt2spk.keys():
        raise InputError(f"{data.path}: --by {breakdown} needs phone labels in phones.ctm")
    if unlabelled := sorted(data.utt2spk.keys() - intervals.keys()):
        logger.warning("--by %s omits the unlabelled %s", breakdown, format_name_list(unlabelled))
    classes = classify_phones(item.label for items in intervals.values() for item in items)
    classes |= {phone: SILENCE_CLASS for phone in classes if not scorer.is_speech_label(phone)}
    phones = filter(None if scorer.options.frames == "all" else scorer.is_speech_label, classes)
    groups = group_by(phones, classes.__getitem__ if breakdown == "phone_class" else str)
    scores = scorer.score_phone_groups(tracks, groups, get_removed_offsets(overall.scores))
    return [ScoreSet({**overall.labels, breakdown: name}, scores[name]) for name in sorted(scores)]
