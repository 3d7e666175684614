import pytest

from pyaai.text.phone_classes import build_phone_classes, classify_phones

MOCHA_PHONES = (
    "@ @@ a aa ai b ch d dh e ei eir f g h i i@ ii iy jh k l m n ng o oi oo ou ow p r s sh t th "
    "u uh uu v w y z zh"
)


def test_every_mocha_phone_has_a_class():
    classes = build_phone_classes([*MOCHA_PHONES.split(), "sil", "breath"])
    assert set().union(*classes.values()) == set(MOCHA_PHONES.split())
    assert "other" not in classify_phones(MOCHA_PHONES.split()).values()


@pytest.mark.parametrize(
    ("phones", "expected"),
    [
        ("zh AE1 dh SIL ?", "fricative vowel fricative silence other"),
        ("zh iou q l", "affricate vowel affricate approximant"),
        ("zh @@ breath ch", "fricative vowel silence affricate"),
    ],
)
def test_broad_classes_follow_the_inventory(phones, expected):
    classes = classify_phones(phones.split())
    assert [classes[phone] for phone in phones.split()] == expected.split()
