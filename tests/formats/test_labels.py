import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from pyaai.errors import InputError
from pyaai.formats.labels import (
    OUTPUT_FORMATS,
    Interval,
    Tier,
    parse_labels,
    read_labels,
    write_labels,
    write_textgrid,
)

INTERVALS = (Interval(0, 0.25, "sil"), Interval(0.25, 0.5, "ʃ"))
SHORT_TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n-1\n1\n<exists>\n1\n'
SHORT_TEXTGRID += '"IntervalTier"\n""\n-1\n1\n2\n-1\n1e-05\n"a ""b""\nitem [2]: 3"\n1e-05\n1\n""\n'
LABEL_TEXTS = [
    "0\n0 0.25 sil\r\n0.25 0.5 ʃ",
    "\ufeff0\t0,25\tsil\n\n0,25\t0,5\tʃ\n",
    "   0 2500000 sil -3.5 word\n2500000 5000000 ʃ\n///\n0 5000000 other\n",
    "separator ;\nnfields 2\n#\n\t0.25 26\tsil; file x\n 0.5 -1 ʃ\n",
    '#!MLF!#\n"*/a.b.rec"\n0 2500000 sil\n2500000 5000000 ʃ\n.\n"*/c.lab"\n.\n',
]
CHRONOLOGICAL = """"Praat chronological TextGrid text file"
0 0.5   ! Time domain.
2   ! Number of tiers.
"IntervalTier" "phones" 0 0.5
"TextTier" "tones" 0 0.5

! phones:
1 0 0.25
    "sil"

! tones:
2 0.1
    "H ""!"

! phones:
1 0.25 0.5
    "ʃ"
"""


@pytest.mark.parametrize("text", LABEL_TEXTS)
def test_label_files(text):
    assert parse_labels(text.encode())[0].intervals == INTERVALS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_chronological_textgrid(encoding):
    tones = Tier("tones", (Interval(0.1, 0.1, 'H "!'),), points=True)
    assert parse_labels(CHRONOLOGICAL.encode(encoding)) == [Tier("phones", INTERVALS), tones]


def test_audacity_frequency_lines_are_skipped():
    text = "0.000000\t0.250000\tsil\n\\\t300.000000\t-1.000000\n0.250000\t0.500000\tʃ\n"
    assert parse_labels(text.encode())[0].intervals == INTERVALS


@pytest.mark.parametrize(
    ("name", "text", "end"),
    [
        ("SX1.PHN", "0 4000 h#\n4000 9600 s\n9600 24000 h#\n", 1.5),
        ("sx1.lab", "0 4000 h#\n4000 9600 s\n9600 24000 h#\n", 1.5),
        ("SX1.WRD", "2000 8000 yes\n", 0.5),
        ("rounded.wrd", "10000 20000 yes\n", 1.25),
        ("htk.phn", "0 2500000 h#\n2500000 6000625 s\n", 0.6000625),
        ("htk.lab", "0 100000 a\n", 0.01),
    ],
)
def test_integer_times_are_samples_for_timit_and_ticks_for_htk(tmp_path, name, text, end):
    (tmp_path / name).write_text(text)
    assert read_labels(tmp_path / name)[0].intervals[-1].end == end


@pytest.mark.parametrize("text", ["0 250 a\n250 600 t\n", "0 46797 She had your dark suit.\n"])
def test_integer_times_of_an_unknown_unit_need_a_format(text):
    with pytest.raises(InputError, match=r"unknown unit .* --from timit"):
        parse_labels(text.encode())
    (tier,) = parse_labels(text.encode(), "timit", sample_rate=1000)
    assert tier.intervals[0].end == int(text.split()[1]) / 1000


def test_mlf_names_its_utterances():
    assert [tier.name for tier in parse_labels(LABEL_TEXTS[-1].encode())] == ["a.b", "c"]


def test_small_integer_times_are_seconds_by_default():
    assert parse_labels(b"0 2 a\n")[0].intervals[0].end == 2
    assert parse_labels(b"0 2 a\n", "htk")[0].intervals[0].end == 2e-7


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_short_textgrid_with_negative_and_tiny_times(encoding):
    (tier,) = parse_labels(SHORT_TEXTGRID.replace("\n", "\r\n").encode(encoding))
    assert tier.intervals == (Interval(-1, 1e-5, 'a "b"\nitem [2]: 3'), Interval(1e-5, 1, ""))


def test_written_textgrid_is_read_by_praatio(tmp_path):
    points = Tier("tones", (Interval(0.75, 0.75, '"H"'),), points=True)
    write_textgrid(path := tmp_path / "a.TextGrid", [Tier("phones", INTERVALS), points])
    assert read_labels(path) == [Tier("phones", (*INTERVALS, Interval(0.5, 0.75, ""))), points]
    praatio_tier = textgrid.openTextgrid(path, includeEmptyIntervals=False).getTier("phones")
    assert tuple(Interval(*entry) for entry in praatio_tier.entries) == INTERVALS


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_labels_with_a_gap_round_trip(tmp_path, format):
    intervals = (*INTERVALS, Interval(0.75, 1.5, "#"))
    write_labels(tmp_path / "labels", [Tier("a", intervals)], format)
    (tier,) = read_labels(tmp_path / "labels")
    assert tuple(item for item in tier.intervals if item.label) == intervals


def test_zero_length_label_is_omitted_from_a_textgrid_with_a_warning(tmp_path, caplog):
    write_textgrid(tmp_path / "a", [Tier("", (*INTERVALS, Interval(0.5, 0.5, "sp")))])
    assert read_labels(tmp_path / "a")[0].intervals == INTERVALS and "omitted 'sp'" in caplog.text


def test_textgrid_rejects_overlapping_labels(tmp_path):
    with pytest.raises(InputError, match="overlaps"):
        write_textgrid(tmp_path / "a", [Tier("", (*INTERVALS, Interval(0.4, 1, "b")))])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0.5 b\n\n0.5 0.25 a\n", "line 3: 'a', from 0.5 to 0.25 s, is reversed"),
        (SHORT_TEXTGRID.replace("1e-05\n1\n", "2\n1\n"), "line 17: '', from 2 to 1 s, is reversed"),
        ("0 1 a\nb\n", "line 2: expected a time"),
        (SHORT_TEXTGRID[:-5], "truncated"),
        (SHORT_TEXTGRID.replace("\n2\n", "\n999999999999\n"), "truncated"),
        (SHORT_TEXTGRID.replace("\n2\n", "\n1\n"), "more items"),
        ("ooBinaryFile\x08TextGrid", "binary"),
        (LABEL_TEXTS[-1][:-2], "does not end"),
        (LABEL_TEXTS[-1].replace("c.lab", "a.b.lab"), "a.b occurs twice"),
        ("\n", "is empty"),
        (CHRONOLOGICAL.rpartition("! phones")[0], "truncated: the tier 'phones' ends before 0.5"),
        (CHRONOLOGICAL.replace("2 0.1", "3 0.1"), "line 12: the TextGrid has no tier 3"),
    ],
)
def test_invalid_file_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_labels(text.encode())


@settings(max_examples=200)
@given(
    st.sampled_from([SHORT_TEXTGRID, CHRONOLOGICAL, *LABEL_TEXTS]),
    st.integers(0, 200),
    st.text('019-.e"#/ \n²', max_size=4),
)
def test_damaged_file_gives_valid_labels_or_an_input_error(text, offset, new):
    offset %= len(text)
    try:
        tiers = parse_labels((text[:offset] + new + text[offset + 2 :]).encode())
    except InputError:
        return
    assert all(item.start <= item.end for tier in tiers for item in tier.intervals)
