"""Conversion of Mandarin characters or pinyin to toneless initials and finals.

Finals are written in full (`iou`, `uei`, `uen`), with `v` for ü, `ii` for the vowel of zi and
`iii` for that of zhi. Y and w are spellings, so yi and wu have no initial.
"""

import itertools
import re
import unicodedata
from typing import Any, cast

Phones = tuple[str, ...]

# The syllables of standard Mandarin: each initial with the endings that are spelt after it.
_ENDINGS = {
    "": "a o e ai ei ao ou an en ang eng er",
    "y": "i a o e ao ou an in ang ing ong u ue uan un",
    "w": "u a o ai ei an en ang eng",
    "b": "a o ai ei ao an en ang eng i ie iao ian in ing u",
    "p": "a o ai ei ao ou an en ang eng i ie iao ian in ing u",
    "m": "a o e ai ei ao ou an en ang eng i ie iao iu ian in ing u",
    "f": "a o ei ou an en ang eng u",
    "d": "a e ai ei ao ou an en ang eng ong i ia ie iao iu ian ing u uo ui uan un",
    "t": "a e ai ei ao ou an ang eng ong i ie iao ian ing u uo ui uan un",
    "n": "a e ai ei ao ou an en ang eng ong i ie iao iu ian in iang ing u uo uan un v ve",
    "l": "a o e ai ei ao ou an ang eng ong i ia ie iao iu ian in iang ing u uo uan un v ve",
    "g": "a e ai ei ao ou an en ang eng ong u ua uo uai ui uan un uang",
    "k": "a e ai ei ao ou an en ang eng ong u ua uo uai ui uan un uang",
    "h": "a e ai ei ao ou an en ang eng ong u ua uo uai ui uan un uang",
    "j": "i ia ie iao iu ian in iang ing iong u ue uan un",
    "q": "i ia ie iao iu ian in iang ing iong u ue uan un",
    "x": "i ia ie iao iu ian in iang ing iong u ue uan un",
    "zh": "i a e ai ei ao ou an en ang eng ong u ua uo uai ui uan un uang",
    "ch": "i a e ai ao ou an en ang eng ong u ua uo uai ui uan un uang",
    "sh": "i a e ai ei ao ou an en ang eng u ua uo uai ui uan un uang",
    "r": "i e ao ou an en ang eng ong u ua uo ui uan un",
    "z": "i a e ai ei ao ou an en ang eng ong u uo ui uan un",
    "c": "i a e ai ao ou an en ang eng ong u uo ui uan un",
    "s": "i a e ai ao ou an en ang eng ong u uo ui uan un",
}
_CONTRACTIONS = {"iu": "iou", "ui": "uei", "un": "uen", "io": "iou"}
_APICAL_VOWELS = {
    "z": "ii",
    "c": "ii",
    "s": "ii",
    "zh": "iii",
    "ch": "iii",
    "sh": "iii",
    "r": "iii",
}


def _convert_spelling(initial: str, ending: str) -> Phones:
    if initial in ("j", "q", "x", "y") and ending.startswith("u"):
        ending = "v" + ending[1:]
    elif initial in ("y", "w"):
        glide = "i" if initial == "y" else "u"
        ending = glide + ending.removeprefix(glide)
    elif ending == "i":
        ending = _APICAL_VOWELS.get(initial, ending)
    final = _CONTRACTIONS.get(ending, ending)
    return (final,) if initial in ("", "y", "w") else (initial, final)


SYLLABLES = {
    initial + ending: _convert_spelling(initial, ending)
    for initial, endings in _ENDINGS.items()
    for ending in endings.split()
}
INITIALS = tuple(sorted({phones[0] for phones in SYLLABLES.values() if len(phones) == 2}))
FINALS = tuple(sorted({phones[-1] for phones in SYLLABLES.values()}))

_SPELLINGS = SYLLABLES | {
    variant: SYLLABLES[standard]
    for standard in SYLLABLES
    for variant in (re.sub("(?<=^[jqxy])u", "v", standard), standard.replace("ve", "ue"))
}
# Syllabic nasals are mapped to the most similar syllable, and occur only as whole words.
_SYLLABIC_NASALS = {"n": "en", "ng": "eng", "m": "en", "hm": "hen", "hng": "heng"}
_TONE_MARKS = dict.fromkeys([0x300, 0x301, 0x304, 0x306, 0x30C])
_MAX_SYLLABLE_LENGTH = max(map(len, SYLLABLES))


def _select_finals(pattern: str) -> Phones:
    return tuple(final for final in FINALS if re.search(pattern, final))


CLASSES: dict[str, Phones] = {
    "initial": INITIALS,
    "final": FINALS,
    "labial": ("b", "p", "m", "f"),
    "alveolar": ("d", "t", "n", "l"),
    "dental": ("z", "c", "s"),
    "retroflex": ("zh", "ch", "sh", "r"),
    "palatal": ("j", "q", "x"),
    "velar": ("g", "k", "h"),
    "stop": ("b", "p", "d", "t", "g", "k"),
    "affricate": ("z", "c", "zh", "ch", "j", "q"),
    "fricative": ("f", "s", "sh", "x", "h"),
    "aspirated": ("p", "t", "k", "c", "ch", "q"),
    "nasal": ("m", "n"),
    "sonorant": ("m", "n", "l", "r"),
    "apical vowel": _select_finals("^ii"),
    "starts open": _select_finals("^[aoe]"),
    "starts with a": _select_finals("^a"),
    "starts with i": _select_finals("^i(?!i)"),
    "starts with u": _select_finals("^u|^ong"),
    "starts with v": _select_finals("^v"),
    "starts rounded": _select_finals("^[uvo]"),
    "contains a": _select_finals("a"),
    "ends with a": _select_finals("a$"),
    "ends with e": _select_finals("e$"),
    "ends with i": _select_finals("(?<!i)i$"),
    "ends rounded": _select_finals("[ouv]$"),
    "ends with n": _select_finals("n$"),
    "ends with ng": _select_finals("ng$"),
    "ends nasal": _select_finals("ng?$"),
}


def is_chinese_character(letter: str) -> bool:
    """Return whether `letter` is a Chinese character."""
    return letter == "〇" or unicodedata.name(letter, "").startswith("CJK")


def pronounce_mandarin(word: str) -> list[tuple[str, Phones | None]]:
    """Pair each character and each run of pinyin in `word` with its phones; None if it has none."""
    pieces: list[tuple[str, Phones | None]] = []
    for is_chinese, letters in itertools.groupby(word, is_chinese_character):
        run = "".join(letters)
        if is_chinese:
            pieces += zip(run, map(pronounce_pinyin, _get_readings(run)), strict=True)
        else:
            pieces.append((run, pronounce_pinyin(run)))
    return pieces


def pronounce_pinyin(word: str) -> Phones | None:
    """Return the phones of `word` (`ni3hao3`, `Xī'ān`, `nar`), or None if it is not pinyin."""
    plain = unicodedata.normalize("NFD", word.lower()).translate(_TONE_MARKS)
    plain = re.sub("u[\u0308:]", "v", plain).replace("e\u0302", "ei").replace("ɑ", "a")
    phones: Phones = ()
    for letters in filter(None, re.split("(?<=[a-z])[0-5]|'", plain)):
        syllable_phones = _split_syllables(
            _SYLLABIC_NASALS.get(letters, "er" if letters == "r" and phones else letters)
        )
        if syllable_phones is None:
            return None
        phones += syllable_phones
    return phones or None


def _split_syllables(letters: str) -> Phones | None:
    """Split by the spelling rule that a non-initial a, o or e syllable needs an apostrophe."""
    # endings[i] pronounces letters[i:].
    endings: dict[int, Phones] = {len(letters): ()}
    for start in reversed(range(len(letters))):
        if start and letters[start] in "aoe":
            continue
        for end in range(start + 1, start + _MAX_SYLLABLE_LENGTH + 1):
            piece = letters[start:end]
            # A lone r is the suffix 儿.
            phones = ("er",) if start and piece == "r" else _SPELLINGS.get(piece)
            if phones and end in endings:
                endings[start] = phones + endings[end]
    return endings.get(0)


def _get_readings(characters: str) -> list[str]:
    """Return each character's pinyin in the context of its phrase, or an empty string."""
    from pypinyin import lazy_pinyin  # Its dictionaries take 0.3 s to load.

    # pypinyin's annotation omits the list that its handlers may return.
    return lazy_pinyin(characters, errors=cast(Any, lambda unknown: [""] * len(unknown)))
