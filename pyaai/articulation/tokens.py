"""Tokens: the labelled intervals that are measured, each with its neighbours and its word."""

import bisect
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pyaai.errors import InputError, format_name_list
from pyaai.formats.labels import Interval, Tier

# The Montreal Forced Aligner writes `phones` and `words`, or `<speaker> - phones` and so on.
PHONE_TIER = re.compile(r"(.* - )?(phones?|phonemes?|segments?|MAU)", re.IGNORECASE)
WORD_TIER = re.compile(r"(.* - )?(words?|ORT-MAU)", re.IGNORECASE)


class Token(NamedTuple):
    """One labelled interval, with its times in s. A label that does not exist is empty."""

    label: str
    start: float
    end: float
    previous_label: str = ""
    next_label: str = ""
    word: str = ""


def select_tokens(
    tiers: Sequence[Tier],
    tier: str | None = None,
    labels: Collection[str] = (),
    label_regex: str | None = None,
) -> list[Token]:
    """Return the tokens of one of `tiers`, in time order. Empty labels are not tokens.

    Args:
        tiers: The tiers of one recording, as `pyaai.formats.labels.read_labels` returns them.
        tier: The name of the tier. By default it is the phone tier, or the only tier.
        labels: If any are given, only tokens with one of these labels are returned.
        label_regex: If given, only tokens whose whole label matches it are returned.
    """
    selected = find_tier(tiers, tier)
    words = _find_words(tiers, selected)
    word_starts = [word.start for word in words]
    names = ["", *(normalize_label(item.label) for item in selected.intervals), ""]
    selected_labels = set(map(normalize_label, [labels] if isinstance(labels, str) else labels))
    pattern = _compile_label_regex(label_regex) if label_regex else None
    tokens = []
    for item, previous, label, following in zip(
        selected.intervals, names, names[1:], names[2:], strict=False
    ):
        if not label or (selected_labels and label not in selected_labels):
            continue
        if pattern and not pattern.fullmatch(label):
            continue
        midpoint = (item.start + item.end) / 2
        index = bisect.bisect_right(word_starts, midpoint) - 1
        word = words[index].label.strip() if index >= 0 and midpoint <= words[index].end else ""
        tokens.append(Token(label, item.start, item.end, previous, following, word))
    return tokens


def find_tier(tiers: Sequence[Tier], name: str | None = None) -> Tier:
    """Return the tier `name` of `tiers`, or by default the phone tier or the only tier."""
    if name:
        matches = [tier for tier in tiers if tier.name == name]
        # A .lab file has one tier, without a name.
        matches = matches or [tier for tier in tiers if not tier.name and len(tiers) == 1]
    else:
        matches = [tier for tier in tiers if PHONE_TIER.fullmatch(tier.name.strip())] or list(tiers)
    if len(matches) == 1:
        return matches[0]
    names = format_name_list([repr(tier.name) for tier in tiers]) or "none"
    if not name:
        raise InputError(f"the tier to measure is not evident; select one with --tier: {names}")
    raise InputError(f"{len(matches) or 'no'} tiers are named {name!r}; the tiers are {names}")


def _compile_label_regex(label_regex: str) -> re.Pattern[str]:
    """Compile the regular expression `label_regex`, raising InputError if it is invalid."""
    try:
        return re.compile(normalize_label(label_regex))
    except re.error as error:
        raise InputError(f"--label-regex={label_regex} is invalid: {error}") from None


def _find_words(tiers: Sequence[Tier], selected: Tier) -> Sequence[Interval]:
    """Return the intervals of the word tier that belongs to the speaker of `selected`."""
    speaker = selected.name.rpartition(" - ")[0]
    for tier in tiers:
        if WORD_TIER.fullmatch(tier.name.strip()) and tier.name.rpartition(" - ")[0] == speaker:
            return tier.intervals
    return ()


def normalize_label(label: str) -> str:
    """Trim `label` and compose its diacritics, so that a typed IPA symbol equals the aligner's."""
    return unicodedata.normalize("NFC", label.strip())
