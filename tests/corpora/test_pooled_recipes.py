"""egs/multi_corpus and egs/pretrained, on miniature corpora and a tiny encoder."""

import numpy as np
import pytest
import soundfile

from pyaai.evaluation.tsv import read_tsv
from pyaai.models.base import load_model

TWO_STEPS = "--epochs=1 --epoch-steps=2 --batch-size=2 --crop-seconds=1"


@pytest.fixture
def overrides(tmp_path):
    (tmp_path / "overrides").mkdir()
    return tmp_path / "overrides"


@pytest.fixture
def encoder_options(tiny_encoder):
    directory = tiny_encoder("wav2vec2-bert")
    return [f"--encoder={directory}", "--layers=1", "--lora-from=1", *TWO_STEPS.split()]


def read_test_rows(work):
    return [row for _, row in read_tsv(work / "results.tsv") if row["set"] == "test"]


def test_one_encoder_is_trained_on_corpora_with_different_sensors(
    run_tool, root, write_miniature, small_corpus, overrides, encoder_options, tmp_path
):
    (overrides / "encoder.conf").write_text("\n".join(encoder_options))
    corpora = ["--usc-timit", write_miniature("usc_timit"), "--data", small_corpus]
    options = ["--overrides", overrides, "--work", tmp_path / "work", "--nj", 1, "--device", "cpu"]
    run_tool(root / "egs/multi_corpus/run.sh", *corpora, *options, "--sync-model", "none")

    rows = read_test_rows(tmp_path / "work")
    assert len({row["corpus"] for row in rows}) == 2
    assert all(np.isfinite(float(row["pcc"])) for row in rows)
    metadata = load_model(tmp_path / "work/models/encoder/all.aai").training
    assert {"F1", "sim1"} <= set(metadata.speakers)
    assert {"jaw_z", "right_corner_y"} <= set(metadata.channels)


def test_both_bundled_models_are_built_in_the_average_frame(
    run_tool, root, write_miniature, small_corpus, overrides, encoder_options, tmp_path
):
    for name in ("large", "folds"):
        (overrides / f"{name}.conf").write_text("\n".join(encoder_options))
    (overrides / "small.conf").write_text("\n".join([*TWO_STEPS.split(), "--dilations=1"]))
    soundfile.write(tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 32000), 16000)
    sources = ["--usc-timit", write_miniature("usc_timit"), "--noise", tmp_path / "noise.wav"]
    options = ["--overrides", overrides, "--work", tmp_path / "work", "--nj", 1, "--device", "cpu"]
    run_tool(
        root / "egs/pretrained/run.sh", *sources, "--unlabeled", small_corpus / "dev", *options
    )

    assert {row["system"] for row in read_test_rows(tmp_path / "work")} == {"large", "small"}
    large, small = (load_model(tmp_path / f"work/models/{n}/all.aai") for n in ("large", "small"))
    assert small.is_causal
    assert small.training.channels == large.training.channels
    assert small.get_coordinate_frame().name == large.get_coordinate_frame().name == "average"
