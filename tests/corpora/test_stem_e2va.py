import numpy as np
import pytest
from scipy.io import savemat

from pyaai.corpora.importers import import_corpus
from pyaai.errors import InputError
from pyaai.formats.audio import Audio, write_audio
from pyaai.tables.datadir import DataDir

NAMES = ["CXYFNE01", "CXYFIA01", "DPMNE09", "DPMNE10", "CXYFNE12", "DPMNE16"]
TEXTS = {1: "你好，世界", 9: "ni3 hao3", 10: "再见", 12: "下雪"}


@pytest.fixture
def corpus(tmp_path):
    root = tmp_path / "STEM E2VA"
    (root / "matfiles").mkdir(parents=True)
    for name in NAMES:
        write_audio(root / f"wavfiles/{name}.wav", Audio(np.zeros(4800, np.float32), 48000))
        savemat(root / f"matfiles/{name}.mat", {name: np.tile(np.arange(42.0), (25, 1))})
    (root / "wavfiles/._CXYFNE01.wav").touch()
    return root


def run_import(corpus, transcripts=None):
    path = corpus.parent / "sentences.txt"
    path.write_bytes((transcripts or "").encode())
    return import_corpus("stem-e2va", corpus, corpus.parent / "data", path if transcripts else None)


def test_import_gives_expected_splits_channels_and_times(corpus, tmp_path):
    data = run_import(corpus)
    splits = [list(DataDir(tmp_path / "data" / name).utt2spk) for name in ("train", "dev", "test")]
    assert splits == [
        ["CXY-FIA01", "CXY-FNE01", "DP-MNE09"],
        ["DP-MNE10"],
        ["CXY-FNE12", "DP-MNE16"],
    ]
    _, track = next(data.tracks())
    assert track.values[0].tolist() == [0, 2, 6, 8, 18, 19, 20, 24, 26, 30, 32, 36, 38]
    assert track["tongue_tip_z"][0] == 38
    assert track.times[[0, -1]] == pytest.approx([0, 0.096])
    assert data.speakers == ["CXY", "DP"] and not data.text


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{:02} {}\n"),
        ("\ufeff", "{}\t{}\t\r\n\r\n"),
        ("STEM-E2VA sentences\n\nid,text\n", '{},"{}"\n,\n'),
        ('"No";"Text"\r', '"{:02}";"{}"\r'),
        ("Text,ID,notes\n", "{1},{0},checked\n"),
        ("Rep,Prompt,Sentence\n", "1,{1},{0}\n"),
        ("句子\n", "{}、{}\n"),
        ("# notes\n", "  {}. {}\n"),
        ("", "{}.0,{}\n"),
        ("", "{:03}\u3000{}\n"),
        ("", "（{}）{}\n"),
    ],
)
def test_transcript_file_variants_give_the_same_text(corpus, header, line):
    text = run_import(
        corpus, header + "".join(line.format(*t) for t in reversed(TEXTS.items()))
    ).text
    assert text == {key: TEXTS[int(key[-2:])] for key in text}
    assert len(text) == 5  # a test sentence may lack one


def test_utterance_transcript_overrides_sentence_transcript(corpus):
    text = run_import(corpus, "1 一\nwavfiles/cxyfia01.wav 二\nDP-MNE09 九\nDPMNE10 十\n").text
    assert text == {"CXY-FNE01": "一", "CXY-FIA01": "二", "DP-MNE09": "九", "DP-MNE10": "十"}


@pytest.mark.parametrize(
    ("transcripts", "message"),
    [
        ("1 一\n9 九\n", "no text for sentence 10"),
        ("1 一\n01 二\n", ":2: 01 already has another"),
        ("1 一\n续行\n", ":2: '续行' names no sentence"),
        ("1\t一\tone\n", ":1: the row has more than two columns"),
        ("id,text\n1,一,one\n", ":2: the row has more cells"),
        ("take,text,notes\n1,一,one\n", ":1: .*`id`"),
        ("一\n二\n", "no line starts with a sentence"),
    ],
)
def test_ambiguous_transcripts_are_refused(corpus, transcripts, message):
    with pytest.raises(InputError, match=message):
        run_import(corpus, transcripts)


def test_corrupt_and_missing_files_are_reported(corpus, caplog):
    track = corpus / "matfiles/DPMNE09.mat"
    track.write_bytes(track.read_bytes()[:200])
    with pytest.raises(InputError, match=r"DPMNE09\.mat: .*(damaged|corrupt)"):
        run_import(corpus)
    savemat(track, {"a": np.zeros((25, 40))})
    with pytest.raises(InputError, match="one matrix of 42 columns"):
        run_import(corpus)
    track.unlink()
    assert "DP-MNE09" not in run_import(corpus).utt2spk
    assert "have no EMA: DPMNE09.wav" in caplog.text
    with pytest.raises(InputError, match="give STEM-E2VA's root directory"):
        run_import(corpus / "wavfiles")


def test_the_real_corpus_validates(root, shared, tmp_path, run_tool):
    run_tool(root / "local/prepare_stem_e2va.sh", shared / "corpora/stem-e2va", tmp_path)
    assert DataDir(tmp_path / "test").speakers == ["CXY", "DP", "JJW"]
