import shutil

import numpy as np
import pytest
import soundfile
from scipy.io import loadmat, savemat

from pyaai.articulation.cleaning import CleaningOptions
from pyaai.corpora.importers import import_corpus
from pyaai.data.validation import validate_data_dir
from pyaai.errors import InputError
from pyaai.formats.palate import read_palate
from pyaai.tables.datadir import DataDir


@pytest.fixture
def run_import(write_miniature, tmp_path):
    def run(name, root=None, **options):
        import_corpus(name, root or write_miniature(name), tmp_path / "data", **options)
        assert not validate_data_dir(tmp_path / "data/all").errors
        return [DataDir(tmp_path / "data" / part) for part in ("all", "train", "dev", "test")]

    return run


def compute_max_error_mm(track, expected):
    shared = [name for name in track.channels if name in expected.track.channels]
    assert len(shared) == 12
    expected_values = [
        np.interp(track.times, expected.track.times, expected.track[name]) for name in shared
    ]
    return np.nanmax(abs(track.select(shared).values.T - expected_values))


@pytest.mark.parametrize(
    ("name", "third_key", "train", "dev", "test"),
    [
        ("mocha", "fsew0-003", 8, "fsew0-002 msak0-002", "fsew0-006 msak0-006"),
        ("mngu0", "s1-0003", 4, "s1-0005", "s1-0001"),
        (
            *("hprc", "F01-B01_S03_R01", 8),
            "F01-B01_S02_R01 F01-B01_S02_R02 M01-B01_S02_R01 M01-B01_S02_R02",
            "F01-B01_S06_R01 M01-B01_S06_R01",
        ),
        (
            *("xrmb", "JW11-tp003", 8),
            "JW11-tp002 JW12-tp002",
            "JW11-tp006 JW11-tp006_2 JW12-tp006 JW12-tp006_2",
        ),
    ],
)
def test_import_gives_expected_splits_axes_and_audio(
    run_import, get_truth, name, third_key, train, dev, test
):
    all_data, *splits = run_import(name)
    assert [len(splits[0].utt2spk), *(" ".join(s.utt2spk) for s in splits[1:])] == [
        train,
        dev,
        test,
    ]
    audio = dict(all_data.waves())[third_key]
    expected = get_truth(3).sample_audio(audio.rate)
    assert len(audio.samples) == pytest.approx(len(expected), abs=0.005 * audio.rate)
    np.testing.assert_allclose(audio.samples, expected[: len(audio.samples)], atol=1e-4)
    # XRMB's miniature has a gap, which is bridged by a straight line.
    assert compute_max_error_mm(dict(all_data.tracks())[third_key], get_truth(3)) < (
        0.6 if name == "xrmb" else 0.01
    )
    assert not all_data.text


def test_usc_timit_is_cut_into_sentences_except_for_m3(run_import, get_truth, caplog):
    all_data, _, dev, test = run_import("usc-timit")
    assert list(dev.utt2spk) == ["F1-006_010-006", "F1-006_010-007", "M3-006_010"]
    assert list(test.utt2spk) == ["F1-026_030-026", "F1-026_030-027", "M3-026_030"]
    assert compute_max_error_mm(dict(all_data.tracks())["F1-001_005-002"], get_truth(2)) < 0.05
    audio = dict(all_data.waves())["F1-001_005-002"]
    np.testing.assert_allclose(
        audio.samples[5:-5], get_truth(2).sample_audio(22050)[5:-5], atol=1e-4
    )
    assert "not cut into sentences: m3-001-005" in caplog.text


def test_part_of_a_usc_timit_sentence_has_only_its_own_words(
    run_import, write_miniature, lexicon, get_truth
):
    root = write_miniature("usc-timit")
    (path,) = root.rglob("*f1_001_005.trans")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    text = run_import("usc-timit", root, lexicon=lexicon, speakers=("f1",))[0].text
    assert text["F1-001_005-001"].split(", ") == get_truth(1).text.split()
    assert text["F1-001_005-002"].split() == get_truth(2).text.split()[:-2]
    assert "M3-001_005" not in run_import("usc-timit", root, lexicon=lexicon)[0].text
    with pytest.raises(InputError, match="no text for M3-001_005"):
        run_import("usc-timit", root, lexicon=lexicon, speakers=("m3",))


@pytest.mark.parametrize(
    ("name", "third_key"),
    [("hprc", "F01-B01_S03_R01"), ("mngu0", "s1-0003"), ("xrmb", "JW11-tp003")],
)
def test_lexicon_enables_import_of_corpus_text(run_import, lexicon, get_truth, name, third_key):
    train = run_import(name, lexicon=lexicon)[1]
    assert train.text[third_key].rstrip(".") == get_truth(3).text
    assert (train.path / "lexicon.txt").read_text() == lexicon.read_text()


def test_mocha_reads_text_from_transcripts(run_import, write_miniature, lexicon, tmp_path):
    root, prompts = write_miniature("mocha"), tmp_path / "mocha-timit.txt"
    prompts.write_text("".join(f"{n:03}. Ba1 li3.\n\n" for n in range(1, 7)))
    all_data = run_import("mocha", root, transcripts=prompts, lexicon=lexicon)[0]
    assert all_data.text["msak0-004"] == "Ba1 li3."
    prompts.write_text(prompts.read_text() + "007 not in this copy\n")
    prompts.write_text(prompts.read_text().replace("li3", "seesaw"))
    with pytest.raises(InputError, match="no pronunciation for 'seesaw';"):
        run_import("mocha", root, transcripts=prompts, lexicon=lexicon)
    assert DataDir(all_data.path).text == all_data.text
    assert not (run_import("mocha", root)[1].path / "lexicon.txt").exists()


def test_mocha_has_a_velum_only_if_every_speaker_had_one(run_import, write_miniature):
    root = write_miniature("mocha")
    for path in (root / "msak0").iterdir():
        path.rename(path.with_name(path.name.replace("msak0", "maps0")))
    assert "velum_x" not in run_import("mocha", root)[0].channels
    assert "velum_x" in run_import("mocha", root, speakers=("FSEW0",))[0].channels
    with pytest.raises(InputError, match="no speaker msak0"):
        run_import("mocha", root, speakers=("fsew0", "msak0"))


@pytest.mark.parametrize(("name", "speaker"), [("hprc", "M01"), ("xrmb", "JW12")])
def test_palates_are_converted_to_mm(run_import, name, speaker):
    palate = read_palate(run_import(name)[1].path / f"palate/{speaker}.csv")
    assert np.ptp(palate[:, 0]) == pytest.approx(64, rel=0.11)


def test_short_gaps_are_filled_but_nothing_is_extrapolated(run_import):
    _, track = next(run_import("xrmb")[0].tracks())
    assert np.flatnonzero(np.isnan(track["tongue_tip_x"])).tolist() == [0, 1, 2, 3, 4, 5]


def test_channels_and_cleaning_can_be_chosen(run_import):
    all_data = run_import("xrmb", channels=("T3", "jaw_z"), cleaning=CleaningOptions(resample=50))[
        0
    ]
    assert all_data.channels == ("T3_x", "T3_z", "jaw_z")
    np.testing.assert_allclose(np.diff(next(all_data.tracks())[1].times), 0.02, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("mocha", "fsew0-002 1 0.2500 0.2500 b"),
        ("mngu0", "s1-0005 1 0.0000 0.2500 #"),
        ("usc-timit", "F1-006_010-007 1 0.1000 "),
    ],
)
def test_phone_labels_are_written_to_ctm(run_import, name, line):
    assert line in (run_import(name)[2].path / "phones.ctm").read_text()


def test_invalid_label_file_keeps_its_utterance(run_import, write_miniature, caplog):
    root = write_miniature("mocha")
    (root / "fsew0/fsew0_002.lab").write_text("0 1 a\n1 0.5 b\n")
    dev = run_import("mocha", root)[2]
    assert "fsew0-002" in dev.utt2spk and "fsew0" not in (dev.path / "phones.ctm").read_text()
    assert "fsew0_002.lab: line 2: 'b', from 1 to 0.5 s, is reversed" in caplog.text


def test_excluded_files_are_logged(run_import, write_miniature, caplog):
    root = write_miniature("mocha")
    (root / "fsew0/fsew0_003.wav").unlink()
    (root / "msak0/msak0_004.ema").rename(root / "msak0/msak0_004 copy.ema")
    assert len(run_import("mocha", root)[0].utt2spk) == 10
    for name in ("fsew0_003.ema", "msak0_004.wav", "msak0_004 copy.ema"):
        assert name in caplog.text
    assert "palate" not in caplog.text


def test_wrong_or_duplicated_corpus_directory_is_an_error(run_import, write_miniature):
    root = write_miniature("mocha")
    with pytest.raises(InputError, match="contains no file like JW11/tp001"):
        run_import("xrmb", root)
    shutil.copytree(root / "fsew0", root / "backup")
    with pytest.raises(InputError, match="is a second copy of"):
        run_import("mocha", root)


def test_invalid_utterance_fails_the_import_without_fix(write_miniature, run_tool, tmp_path):
    root = write_miniature("mocha")
    soundfile.write(root / "fsew0/fsew0_003.wav", np.zeros(80000), 16000)
    failure = run_tool("corpus-import", "mocha", root, tmp_path / "data", check=False)
    assert failure.returncode and "fsew0-003" in failure.stderr and "--fix" in failure.stderr
    result = run_tool("corpus-import", "--fix", "mocha", root, tmp_path / "data")
    assert "removed the utterance fsew0-003" in result.stderr and "7 train" in result.stderr


@pytest.mark.parametrize("sample", ["mocha", "mocha/rebuilt", "xrmb", "hprc"])
def test_a_real_recording_imports_and_validates(run_import, link_real_sample, sample):
    _, *splits = run_import(sample.partition("/")[0], link_real_sample(sample))
    assert [len(part.utt2spk) for part in splits] == [2, 2, 2]
    _, track = next(splits[0].tracks())
    sensors = ("lower_lip", "tongue_tip", "tongue_mid", "tongue_back")
    steps = -np.diff([np.nanmean(track[f"{sensor}_x"]) for sensor in sensors])
    assert ((steps > 5) & (steps < 40)).all()


@pytest.mark.parametrize(("tail_seconds", "amplitude"), [(0.8, 0.1), (3.0, 1e-4)])
def test_mocha_audio_tail_is_trimmed(run_import, write_miniature, tail_seconds, amplitude):
    root = write_miniature("mocha")
    samples, rate = soundfile.read(path := root / "fsew0/fsew0_003.wav")
    tail = np.random.default_rng(0).normal(0, amplitude, round(tail_seconds * rate))
    soundfile.write(path, np.concatenate([samples, tail]), rate)
    path.with_suffix(".lab").write_text(f"0 1 a\n1 {len(samples) / rate + tail_seconds} sil\n")
    data = run_import("mocha", root)[0]
    duration = dict(data.waves())["fsew0-003"].duration
    assert duration == pytest.approx(len(samples) / rate, abs=0.005)
    assert data.phones["fsew0-003"][-1].end == pytest.approx(duration, abs=1e-3)


def test_mocha_reads_its_sentence_list_with_cmudict(write_miniature, run_tool, tmp_path):
    root = write_miniature("mocha")
    (root / "msak0/mocha-timit.txt").write_text(
        "001. This was easy for us.\n\n002. Is this seesaw safe?\n\n"
        "003. Those answers will be straightforward if you think them through\n003. first.\n\n"
        "004. Jane may earn zzzorp.\n\n005. She is thinner.\n\n006. Bright sunshine.\n"
    )
    result = run_tool("corpus-import", "--lexicon=cmudict", "mocha", root, tmp_path / "data")
    train = DataDir(tmp_path / "data/train")
    assert train.text["fsew0-003"].endswith("them through first.")
    assert "fsew0-004" in train.utt2spk and "fsew0-004" not in train.text
    assert "excluding fsew0-004, msak0-004 from phone training" in result.stderr
    assert "'zzzorp'" in result.stderr
    assert "\nseesaw S IY S AO\n" in (train.path / "lexicon.txt").read_text()


def test_transcripts_may_be_keyed_by_utterance_name(run_import, write_miniature, tmp_path):
    lines = [f"{number} one" for number in range(1, 7)]
    lines += ["fsew0_001 two", "MSAK0-001 three", "fsew0/fsew0_003.wav four"]
    (path := tmp_path / "transcripts.txt").write_text("\n".join(lines))
    text = run_import("mocha", transcripts=path)[0].text
    keys = ("fsew0-001", "msak0-001", "fsew0-003", "msak0-003")
    assert [text[key] for key in keys] == ["two", "three", "four", "one"]


def test_mocha_can_use_the_split_of_usc_timit(write_miniature, run_tool, tmp_path):
    root = write_miniature("mocha")
    for path in root.glob("*/*_005.*"):
        path.rename(path.with_name(path.name.replace("005", "030")))
    run_tool(
        "corpus-import", "--split=shared", "--speakers=fsew0", "mocha", root, tmp_path / "data"
    )
    held_out = [list(DataDir(tmp_path / "data" / split).utt2spk) for split in ("dev", "test")]
    assert held_out == [["fsew0-006"], ["fsew0-030"]]
    with pytest.raises(InputError, match="applies only to mocha and usc-timit"):
        import_corpus("xrmb", root, tmp_path / "data", split="shared")


def test_usc_timit_defects_are_excluded_by_name(run_import, write_miniature, caplog):
    root = write_miniature("usc-timit")
    (path,) = root.rglob("usctimit_ema_f1_011_015.mat")
    for stem in ("usctimit_ema_f5_061_065", "usctimit_ema_f5_066_070"):
        shutil.copy(path, path.with_stem(stem))
    elements = loadmat(path)[path.stem]
    for element in elements[0, 1:]:
        element["SRATE"][:] = 98.0
    savemat(path, {path.stem: elements})
    (transcript,) = root.rglob("*f1_001_005.trans")
    end = float(transcript.read_text().splitlines()[-1].split(",")[1])
    transcript.write_text(f"{transcript.read_text()}{end},{end + 0.03},ah,a,A LAWYER,6\n")
    keys = run_import("usc-timit", root)[0].utt2spk
    assert [key for key in keys if key.startswith(("F1-001", "F1-011", "F5"))] == [
        *("F1-001_005-001", "F1-001_005-002", "F5-066_070")
    ]
    assert "excluding usctimit_ema_f5_061_065.mat" in caplog.text
    assert "excluding usctimit_ema_f1_011_015.mat, since its rate of 98.0 Hz" in caplog.text


def test_xrmb_is_split_by_text(run_import, write_miniature, lexicon, get_truth):
    root = write_miniature("xrmb")
    repeated = get_truth(1).text.split()
    words = [(index / 10, (index + 1) / 10, word) for index, word in enumerate(repeated)]
    words += [(1.0, 1.1, "de4"), (1.1, 1.2, "ba1")]
    items = "".join(f'{start}\n{end}\n"{word}"\n' for start, end, word in words)
    header = '"ooTextFile"\n"TextGrid"\n0\n2\n<exists>\n1\n"IntervalTier"\n"word"\n0\n2\n8\n'
    (root / "labels/JW11/tp006.TextGrid").write_text(header + items)
    all_data, train, _, test = run_import("xrmb", root, lexicon=lexicon)
    assert train.text["JW11-tp006-1"] == train.text["JW11-tp001"]
    assert test.text["JW11-tp006-2"] == "de4 ba1"
    assert set(train.text.values()).isdisjoint(test.text.values())
    assert dict(all_data.waves())["JW11-tp006-1"].duration == pytest.approx(0.8, abs=1e-3)


def test_xrmb_without_text_warns_of_repetitions(run_import, write_miniature, caplog):
    root = write_miniature("xrmb")
    shutil.rmtree(root / "labels/JW12")
    run_import("xrmb", root)
    assert "split by task number" not in caplog.text
    shutil.rmtree(root / "labels")
    run_import("xrmb", root)
    assert "split by task number" in caplog.text


def test_hprc_sentence_with_two_numbers_is_reported(run_import, write_miniature, caplog):
    root = write_miniature("hprc")
    path = root / "F01/data/F01_B01_S01_R01_N.mat"
    shutil.copy(path, path.with_stem("F01_B01_S16_R01_N"))
    run_import("hprc", root)
    assert "F01-B01_S16_R01 (test) has the same text as a sentence of the train set" in caplog.text
