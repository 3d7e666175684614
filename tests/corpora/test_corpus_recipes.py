"""Each corpus's recipe, run with its fastest system."""

import numpy as np
import pytest
import soundfile

from pyaai.evaluation.tsv import read_tsv
from pyaai.models.base import load_model
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table

HPRC_OPTIONS = ("--systems", "aai-c", "--epochs", 2)


@pytest.fixture
def run_recipe(root, run_tool, tmp_path):
    def run(name, corpus, *options):
        work = tmp_path / "the work"
        run_tool(
            root / f"egs/{name}/run.sh", "--corpus", corpus, "--work", work, "--nj", 1, *options
        )
        return work

    return run


def check_results(work, system):
    rows = [row for _, row in read_tsv(work / "results.tsv")]
    assert {row["system"] for row in rows} == {system} and "test" in {row["set"] for row in rows}
    assert all(np.isfinite(float(row["pcc"])) for row in rows)
    return rows


def test_usc_timit_recipe_trains_a_model(run_recipe, write_miniature):
    options = ["--systems", "hmm", "--speakers", "F1"]
    work = run_recipe("usc_timit", write_miniature("usc_timit"), *options)
    check_results(work, "hmm")
    assert [path.stem for path in (work / "models/hmm").iterdir()] == ["F1"]


def test_mngu0_with_a_lexicon_trains_phone_models(run_recipe, write_miniature, lexicon):
    work = run_recipe("mngu0", write_miniature("mngu0"), "--systems", "hmm", "--lexicon", lexicon)
    assert {row["alignment"] for row in check_results(work, "hmm")} == {"forced", "loop"}
    assert list(DataDir(work / "data/test").utt2spk) == ["s1-0001"]


def test_xrmb_trains_and_scores_around_long_gaps(run_recipe, write_miniature):
    work = run_recipe("xrmb", write_miniature("xrmb"), "--systems", "hmm", "--speakers", "JW12")
    check_results(work, "hmm")
    for part, key in (("train", "JW12-tp004"), ("test", "JW12-tp006")):
        data = DataDir(work / "data" / part)
        targets = dict(read_table(data.table("targets")))[key]
        missing = np.isnan(targets[10:-10, : len(data.channels)]).sum(axis=0)
        gaps = {name: count for name, count in zip(data.channels, missing, strict=True) if count}
        assert gaps == pytest.approx({"tongue_mid_x": 28, "tongue_mid_z": 28}, abs=1)


def test_hprc_follows_the_noise_papers_protocol(run_recipe, write_miniature, tmp_path):
    (tmp_path / "aurora").mkdir()
    noise = np.random.default_rng(0).normal(0, 0.1, 160000)
    soundfile.write(tmp_path / "aurora/car.wav", noise, 8000)
    work = run_recipe(
        "hprc", write_miniature("hprc"), "--noise", tmp_path / "aurora", *HPRC_OPTIONS
    )
    assert {row["protocol"] for row in check_results(work, "aai-c")} == {"loso"}
    model = load_model(work / "models/aai-c/loso/F01.aai")
    assert model.training.speakers == ("M01",)
    assert " ".join(model.training.channels) == "LA LP JA TTCL TTCD TMCL TMCD TBCL TBCD"


@pytest.mark.parametrize(("name", "channels"), [("mocha", 12), ("xrmb", 14), ("hprc", 9)])
def test_real_recording_gives_finite_targets(run_recipe, link_real_sample, name, channels):
    options = HPRC_OPTIONS if name == "hprc" else ("--systems", "hmm")
    work = run_recipe(name, link_real_sample(name), "--stop-stage", 2, *options)
    _, targets = next(read_table(DataDir(work / "data/train").table("targets")))
    assert targets.shape[1] == 3 * channels and np.isfinite(targets).mean() > 0.8


@pytest.mark.parametrize("name", ["hprc", "template"])
def test_recipe_requires_a_corpus(root, run_tool, name):
    assert "with --corpus" in run_tool(root / f"egs/{name}/run.sh", check=False).stderr


def test_recipe_accepts_prepared_data_with_different_sensors_and_rates(
    root, run_tool, write_miniature, tmp_path
):
    mocha, usc, work = tmp_path / "mocha", tmp_path / "usc", tmp_path / "work"
    run_tool("corpus-import", "--speakers=msak0", "mocha", write_miniature("mocha", "a"), mocha)
    options = ["--speakers=F1", "--channels=upper_lip,tongue_tip"]
    run_tool("corpus-import", *options, "usc-timit", write_miniature("usc-timit", "b"), usc)
    options = ["--data", mocha, "--data", usc / "all", "--work", work, "--nj", 1]
    run_tool(root / "egs/template/run.sh", *options, "--systems", "hmm")
    check_results(work, "hmm")
    assert list(DataDir(work / "data/msak0/test").utt2spk) == ["msak0-006"]
    models = [load_model(work / f"models/hmm/{speaker}.aai") for speaker in ("F1", "msak0")]
    assert [len(model.training.channels) for model in models] == [4, 14]


def test_mocha_trains_around_its_documented_corrupt_files(run_recipe, write_miniature):
    root = write_miniature("mocha")
    for old, new in (("004", "118"), ("005", "268")):
        for path in root.glob(f"msak0/*_{old}.*"):
            path.rename(path.with_name(path.name.replace(old, new)))
    work = run_recipe("mocha", root, "--systems", "hmm", "--speakers", "msak0")
    check_results(work, "hmm")
    assert [path.stem for path in (work / "models/hmm").iterdir()] == ["msak0"]
    tracks = dict(DataDir(work / "data/train").tracks())
    assert list(tracks) == ["msak0-001", "msak0-003", "msak0-118"]
    assert np.isnan(tracks["msak0-118"]["tongue_tip_z"]).all()
    assert np.isfinite(tracks["msak0-118"]["tongue_mid_z"]).all()
