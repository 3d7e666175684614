"""Detection of repeated text, so that no held-out sentence is also in the training set."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# Two texts overlap if they are equal or share a sentence or this many consecutive words.
OVERLAP_WORD_COUNT = 4


def normalize_prompt(text: str) -> str:
    """Return `text` without case, punctuation and spaces, and a number without padding zeros."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    if number := re.fullmatch(r"0*(\d+)(\.0+)?", folded):
        return number[1]
    return "".join(character for character in folded if unicodedata.category(character)[0] in "LMN")


def assign_splits_by_text(occurrences: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """Return a split for each text of the (text, preferred split) `occurrences`.

    Texts that overlap get the same split. Frequent texts are assigned first, each to the split of
    its first occurrence. A text that overlaps texts of different splits maps to None.
    """
    preferred: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, split in occurrences:
        preferred.setdefault(text, split)
        counts[text] += 1
    splits: dict[str, str | None] = {}
    fragment_splits: dict[str, str] = {}
    for text, _ in counts.most_common():
        fragments = _list_fragments(text)
        required = {fragment_splits[fragment] for fragment in fragments & fragment_splits.keys()}
        if len(required) > 1:
            splits[text] = None
        else:
            splits[text] = split = required.pop() if required else preferred[text]
            fragment_splits |= dict.fromkeys(fragments, split)
    return splits


def _list_fragments(text: str) -> set[str]:
    """Return the normalized text, its sentences, and its n-grams of `OVERLAP_WORD_COUNT` words."""
    words = text.split()
    starts = range(len(words) - OVERLAP_WORD_COUNT + 1)
    ngrams = (" ".join(words[start : start + OVERLAP_WORD_COUNT]) for start in starts)
    return set(map(normalize_prompt, (text, *re.split(r"[.?!]\s", text), *ngrams))) - {""}
