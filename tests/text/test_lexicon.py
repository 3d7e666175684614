import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypinyin.contrib.tone_convert import to_finals, to_initials

from pyaai.errors import InputError
from pyaai.models.serialization import load_dataclass, save_dataclass
from pyaai.text.lexicon import Lexicon, Word, read_lexicon
from pyaai.text.pinyin import SYLLABLES

ENGLISH = """\
;;; CMUdict's comment
THE  DH AH0
THE(2)  DH IY0
cat\t0.9\tK AE1 T
can't K AE1 N T # a remark
us AH1 S
US Y UW1 EH1 S
!SIL sil
<unk> spn
"""


def get_phones(text, lexicon=Lexicon()):  # noqa: B008
    return " ".join(
        phone for word in lexicon.get_pronunciations(text) for phone in word.pronunciations[0]
    )


@pytest.fixture
def english_lexicon(tmp_path):
    (tmp_path / "lexicon.txt").write_text(ENGLISH, encoding="utf-8-sig", newline="\r\n")
    return read_lexicon(tmp_path / "lexicon.txt")


@pytest.mark.parametrize(
    "text",
    [
        "女儿去西安。",
        "“女儿”，去 西安！",
        "nv3 er2 qu4 xi1 an1",
        "nu:3er2 qv4 xi1an1",
        "Nǚ'ér qù Xī’ān.",
        "nü er qu xi-an",
        "ｎｖ３　ｅｒ２　ｑｕ４西安",
    ],
)
def test_every_way_to_write_mandarin_gives_the_same_phones(text):
    assert get_phones(text) == "n v er q v x i an"


def test_syllables_agree_with_pypinyin():
    for syllable in SYLLABLES.keys() - {"yo"}:
        expected = f"{to_initials(syllable)} {to_finals(syllable)}".strip()
        assert get_phones(syllable).replace("iii", "i").replace("ii", "i") == expected


def test_every_common_character_is_known():
    rows = [bytes([row, cell]) for row in range(0xB0, 0xF8) for cell in range(0xA1, 0xFF)]
    characters = [code.decode("gb2312") for code in rows if not b"\xd7\xfa" <= code < b"\xd8"]
    assert len(Lexicon().get_pronunciations(" ".join(characters))) == 6763


def test_a_character_is_read_in_its_phrase():
    assert get_phones("银行 行走") == "in h ang x ing z ou"


def test_unspaced_pinyin_is_split_by_the_spelling_rules():
    assert get_phones("fangan fang'an xian nar") == "f an g an f ang an x ian n a er"


@given(st.lists(st.sampled_from(sorted(SYLLABLES)), min_size=1, max_size=5))
def test_tone_digits_separate_any_syllables(syllables):
    assert get_phones("4".join(syllables)) == get_phones(" ".join(syllables))


@given(st.text(max_size=12))
def test_any_text_gives_known_phones_or_a_message(text):
    try:
        assert set(get_phones(text).split()) <= set(Lexicon().phones)
    except InputError as error:
        assert "no pronunciation for" in str(error)


def test_all_unknown_words_are_named(english_lexicon):
    with pytest.raises(InputError, match="'3', 'hello', '5%'"):
        Lexicon().get_pronunciations("第3个 hello 5% hello")
    with pytest.raises(InputError, match="'dog', 'emu'"):
        english_lexicon.get_pronunciations("the dog, the cat-emu.")


def test_lexicon_file_gives_variants_and_ignores_punctuation(english_lexicon):
    assert english_lexicon.get_pronunciations("The") == [
        Word("The", (("DH", "AH0"), ("DH", "IY0")))
    ]
    assert get_phones('"Cat" — can’t !SIL <unk>', english_lexicon) == "K AE1 T K AE1 N T spn"
    assert get_phones("us US", english_lexicon) == "AH1 S Y UW1 EH1 S"
    assert len(english_lexicon.get_pronunciations("Us")[0].pronunciations) == 2
    assert "sil" not in english_lexicon.phones


def test_phone_classes_group_stress_variants_and_manners(english_lexicon):
    assert english_lexicon.phone_classes["any ah"] == ("AH0", "AH1")
    assert english_lexicon.phone_classes["stop"] == ("T", "K")
    assert set().union(*Lexicon().phone_classes.values()) == set(Lexicon().phones)


def test_a_word_without_phones_is_named_with_its_line(tmp_path):
    (tmp_path / "lexicon.txt").write_text("a AH\n\nthe\n")
    with pytest.raises(InputError, match=r"lexicon\.txt:3: 'the' has no phones"):
        read_lexicon(tmp_path / "lexicon.txt")


@pytest.mark.parametrize(
    "text",
    [
        "a,AH\ncat,K AE T\nat,AE T\n",
        'My words\n"a"\t"AH"\r\n"cat"\t"K AE T"\r\n"at"\t"AE T"\r\n',
        "a\t0.99\tAH\ncat\tK\tAE\tT\nat\tAE T\n",
        "My words;;\nPhones;Word;Notes\nAH;a;checked\n;;\nK AE T;cat;\nAE T;at\n",
    ],
)
def test_spreadsheet_exports_give_the_same_lexicon(tmp_path, text):
    (tmp_path / "lexicon").write_text(text)
    entries = read_lexicon(tmp_path / "lexicon").entries
    assert entries == {"a": (("AH",),), "cat": (("K", "AE", "T"),), "at": (("AE", "T"),)}


def test_a_lexicon_can_be_stored(english_lexicon, tmp_path):
    save_dataclass(tmp_path / "lexicon", english_lexicon)
    assert load_dataclass(tmp_path / "lexicon", Lexicon) == english_lexicon


def test_cmudict_is_built_in_without_stress():
    lexicon = read_lexicon("cmudict")
    assert get_phones("Thieves stole!", lexicon) == "TH IY V Z S T OW L"
    assert len(lexicon.phones) == 39
    assert lexicon.find_unknown_words("a zzzorp, the zzzorp") == ["zzzorp"]
