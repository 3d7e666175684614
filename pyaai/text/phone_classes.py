"""Phonetic classes of the Mandarin, ARPAbet (CMUdict, USC-TIMIT) and MOCHA-TIMIT phone sets."""

from collections.abc import Iterable, Mapping
from string import digits

from pyaai.text import pinyin
from pyaai.text.pinyin import Phones

SILENCE_LABELS = frozenset(("", "sil", "sp", "breath", "spn", "pau", "h#", "epi", "#", "<sil>"))
# A phone's broad class is the first of these that contains it.
BROAD_CLASSES = ("vowel", "affricate", "stop", "fricative", "nasal", "approximant")
SILENCE_CLASS, UNKNOWN_CLASS = "silence", "other"
# The fraction of a phone set that an inventory must contain for its classes to apply.
MIN_COVERAGE = 0.9


def _split_members(classes: Mapping[str, str]) -> dict[str, Phones]:
    return {name: tuple(members.split()) for name, members in classes.items()}


ARPABET_CLASSES = _split_members(
    {
        "vowel": "aa ae ah ao aw ax ay eh er ey ih ix iy ow oy uh uw",
        "front vowel": "ae eh ey ih iy",
        "back vowel": "aa ao ow oy uh uw",
        "high vowel": "ih ix iy uh uw",
        "low vowel": "aa ae ao aw ay",
        "diphthong": "aw ay ey ow oy",
        "rounded": "ao ow oy uh uw w",
        "stop": "p b t d k g",
        "fricative": "f v th dh s z sh zh hh",
        "sibilant": "s z sh zh ch jh",
        "nasal": "m n ng",
        "approximant": "l r w y",
        "voiceless": "p t k f th s sh ch hh",
        "labial": "p b m f v w",
        "dental": "th dh",
        "alveolar": "t d n s z l",
        "postalveolar": "sh zh ch jh",
        "rhotic": "r er",
        "velar": "k g ng",
        "affricate": "ch jh",
    }
)
# The labels of MOCHA-TIMIT's .lab files. `ou` is the vowel of "goat", and `ow` that of "mouth".
MOCHA_CLASSES = ARPABET_CLASSES | _split_members(
    {
        "vowel": "@ @@ a aa ai e ei eir i i@ ii iy o oi oo ou ow u uh uu",
        "front vowel": "a e ei eir i i@ ii iy",
        "central vowel": "@ @@ uh",
        "back vowel": "aa o oi oo ou u uu",
        "high vowel": "i i@ ii iy u uu",
        "low vowel": "a aa ai o ow uh",
        "long vowel": "@@ aa ii oo uu",
        "diphthong": "ai ei eir i@ oi ou ow",
        "ends front": "ai ei i ii iy oi y",
        "ends rounded": "oo ou ow u uu w",
        "rounded": "o oi oo ou u uu w",
        "fricative": "f v th dh s z sh zh h",
        "voiceless": "p t k f th s sh ch h",
        "rhotic": "r",
    }
)
_INVENTORIES = (pinyin.CLASSES, ARPABET_CLASSES, MOCHA_CLASSES)
_MANDARIN_BROAD_CLASSES = {"vowel": pinyin.FINALS, "approximant": ("l", "r")}


def is_silence(label: str) -> bool:
    """Return whether `label` marks silence, a pause or a breath, in any letter case."""
    return label.strip().lower() in SILENCE_LABELS


def build_phone_classes(phones: Iterable[str]) -> dict[str, Phones]:
    """Return named, overlapping subsets of `phones`, as questions for a decision tree.

    Phones that differ only in a stress or tone digit always form a class. Phonetic classes are
    added if a known inventory contains `MIN_COVERAGE` of `phones`. Silence is in no class.
    """
    speech_phones = sorted({phone for phone in phones if not is_silence(phone)})
    variants: dict[str, list[str]] = {}
    for phone in speech_phones:
        variants.setdefault(_get_base_phone(phone), []).append(phone)
    classes = {f"any {base}": tuple(forms) for base, forms in variants.items() if len(forms) > 1}
    inventory = _rank_inventories(speech_phones)[0]
    if _count_known_phones(inventory, speech_phones) >= MIN_COVERAGE * len(speech_phones):
        for name, bases in inventory.items():
            if members := tuple(form for base in bases for form in variants.get(base, ())):
                classes[name] = members
    return classes


def classify_phones(phones: Iterable[str]) -> dict[str, str]:
    """Map each of `phones` to one of `BROAD_CLASSES`, `SILENCE_CLASS` or `UNKNOWN_CLASS`.

    Pass all of a corpus's labels at once, because they determine the inventory: `zh` is an
    affricate in Mandarin and a fricative in ARPAbet. Letter case and stress digits are ignored.
    """
    labels = sorted(set(phones))
    classes_by_base: dict[str, str] = {}
    for inventory in _rank_inventories(labels):
        classes = inventory | _MANDARIN_BROAD_CLASSES if inventory is pinyin.CLASSES else inventory
        for name in BROAD_CLASSES:
            for base in classes[name]:
                classes_by_base.setdefault(base, name)
    return {
        label: SILENCE_CLASS
        if is_silence(label)
        else classes_by_base.get(_get_base_phone(label), UNKNOWN_CLASS)
        for label in labels
    }


def _get_base_phone(phone: str) -> str:
    return phone.rstrip(digits).lower()


def _count_known_phones(inventory: Mapping[str, Phones], phones: Iterable[str]) -> int:
    known = set().union(*inventory.values())
    return sum(_get_base_phone(phone) in known for phone in phones)


def _rank_inventories(phones: list[str]) -> list[dict[str, Phones]]:
    return sorted(_INVENTORIES, key=lambda inventory: -_count_known_phones(inventory, phones))
