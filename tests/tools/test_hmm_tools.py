"""The HMM tools and steps, on simulated data."""

import runpy
import shutil
import sys
from unittest import mock

import numpy as np
import pytest

from pyaai.cli.hmm import HmmFile
from pyaai.errors import InputError
from pyaai.models.hmm.options import DecodingOptions, GenerationOptions
from pyaai.models.hmm.posteriors import get_most_likely_states
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.tables.kinds import ALIGNMENT, POSTERIOR
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter


@pytest.fixture(scope="module")
def call_tool(root):
    """Run a tool's `main` in this process, which saves loading numba for each call."""

    def call(name, *arguments):
        with mock.patch.object(sys, "argv", [name, *map(str, arguments)]):
            runpy.run_path(str(root / "bin" / name))["main"]()

    return call


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory, small_corpus, call_tool):
    """One speaker's data, an HMM, and three networks with their bottleneck features."""
    directory = tmp_path_factory.mktemp("hmm")
    speaker = min(read_keyed(small_corpus / "train/spk2utt"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        call_tool("data-subset", "--speaker", speaker, small_corpus / "train", "data")
        call_tool("hmm-init", "--states=8", "data", "hmm.aai")
        call_tool("hmm-align", "hmm.aai", "scp:data/feats.scp", "ark:ali")
        for name, width, seed in ("bn", 39, 0), ("other", 39, 1), ("narrow", 5, 0), ("plain", 0, 0):
            options = "--hidden=32", "--context=1", "--epochs=1", f"--seed={seed}"
            call_tool(
                "nnet-train", *options, f"--bottleneck={width}", "data", "data", f"{name}.aai"
            )
            if width:
                tables = "scp:data/feats.scp", f"ark:{name}"
                call_tool("nnet-predict", "--write=bottleneck", f"{name}.aai", *tables)
    return directory


@pytest.fixture(autouse=True)
def working_directory(model_directory, tmp_path, monkeypatch):
    shutil.copytree(model_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


FEATURES, TARGETS = "scp:data/feats.scp", "scp:data/targets.scp"


def load_system(path):
    return HmmFile.load(str(path)).system


def test_init_from_alignments_estimates_each_states_moments(call_tool):
    features = dict(read_table(FEATURES))
    alignments = {key: np.arange(len(value)) * 3 // len(value) for key, value in features.items()}
    with TableWriter("ark:thirds", ALIGNMENT) as writer:
        for entry in alignments.items():
            writer.write(*entry)
    call_tool("hmm-init", "--alignments=ark:thirds", "--states=3", "data", "out")
    hmm, states = load_system("out").hmm, np.concatenate(list(alignments.values()))
    for gaussians, table in (hmm.acoustic, FEATURES), (hmm.articulatory, TARGETS):
        frames = np.vstack([value for _, value in read_table(table)])
        expected = [frames[states == state].mean(axis=0) for state in range(3)]
        assert (np.abs(gaussians.means - expected) < 0.01 * frames.std(axis=0)).all()
    with pytest.raises(InputError, match="has the state 2, but --states=2"):
        call_tool("hmm-init", "--alignments=ark:thirds", "--states=2", "data", "out")
    with pytest.raises(InputError, match="mutually exclusive"):
        call_tool("hmm-init", "--alignments=ark:thirds", "--use-text", "data", "out")


def test_init_seed_selects_the_clustering(call_tool):
    for seed in (0, 1):
        call_tool("hmm-init", "--states=8", f"--seed={seed}", "data", seed)
    default, same, different = (load_system(path).hmm.acoustic.means for path in ("hmm.aai", 0, 1))
    assert np.array_equal(default, same) and not np.array_equal(default, different)


def test_align_with_stats_equals_separate_accumulation(call_tool, tmp_path):
    options = "--posteriors", "--targets", TARGETS, "--stats=fused"
    call_tool("hmm-align", *options, "hmm.aai", FEATURES, "ark:post")
    call_tool("hmm-acc-stats", "--posteriors", "hmm.aai", FEATURES, TARGETS, "ark:post", "separate")
    assert (tmp_path / "fused").read_bytes() == (tmp_path / "separate").read_bytes()
    call_tool("hmm-est", "--prior-frames=1e9", "hmm.aai", "fused", "out")
    assert np.ptp(load_system("out").hmm.acoustic.means, axis=0).max() < 1e-3


def test_configure_changes_only_the_given_options(call_tool):
    call_tool("hmm-configure", "--loop-beam=7", "--low-pass=9", "hmm.aai", "first")
    call_tool("hmm-configure", "--beam=3", "--delta-weight=2", "first", "second")
    assert load_system("second").decoding == DecodingOptions(beam=3, loop_beam=7)
    assert load_system("second").generation == GenerationOptions(low_pass=9, delta_weight=2)


def test_stored_model_stays_unfiltered_until_it_is_retrained(call_tool, root):
    call_tool(
        "hmm-configure", "--beam=3", root / "tests/reliability/stored/format-1/hmm.aai", "old"
    )
    assert load_system("old").generation is None
    with TableWriter("ark:factors") as writer:
        writer.write("key", np.random.default_rng(0).normal(size=(20, 2)))
    call_tool("gvp-hmm-init", "--auxiliary", "old", "ark:factors", "new")
    assert load_system("new").generation == GenerationOptions()


@pytest.mark.parametrize("data_option", [(), ("--data=data",)])
@pytest.mark.parametrize(
    ("network", "factors", "cause"),
    [
        ("bn", "ark:bn", None),
        ("narrow", "ark:narrow", None),
        ("bn", FEATURES, "network's bottleneck features"),
        ("bn", "ark:other", "network's bottleneck features"),
        ("narrow", "ark:bn", "39 columns, but the network's bottleneck has 5"),
        ("plain", "ark:bn", "no bottleneck"),
        ("hmm", "ark:bn", "no bottleneck"),
    ],
)
def test_factor_model_accepts_only_its_own_bottleneck(
    call_tool, tmp_path, data_option, network, factors, cause
):
    arguments = *data_option, f"--factor-model={network}.aai", "hmm.aai", factors, "out"
    if cause is None:
        call_tool("gvp-hmm-init", *arguments)
        assert load_system("out").factor_source is not None
    else:
        with pytest.raises(InputError, match=cause):
            call_tool("gvp-hmm-init", *arguments)
        assert not (tmp_path / "out").exists()


def test_features_and_bottleneck_of_equal_width_cannot_be_exchanged(call_tool):
    with pytest.raises(InputError, match="--auxiliary"):
        call_tool("gvp-hmm-init", "hmm.aai", "ark:bn", "out")
    call_tool("gvp-hmm-init", "--factor-model=bn.aai", "hmm.aai", "ark:bn", "tandem")
    call_tool("gvp-hmm-init", "hmm.aai", FEATURES, "gvp")
    for command in [
        ("gvp-hmm-acc-stats", "tandem", FEATURES, TARGETS, "ark:ali", "out"),
        ("gvp-hmm-acc-stats", "gvp", "ark:bn", TARGETS, "ark:ali", "out"),
        ("hmm-generate", "--factors", FEATURES, "tandem", FEATURES, "ark:ali", "ark:out"),
    ]:
        with pytest.raises(InputError, match="factors that the model was initialized with"):
            call_tool(*command)
    call_tool("hmm-generate", "--factors=ark:bn", "tandem", FEATURES, "ark:ali", "ark:tandem.ark")
    call_tool("hmm-generate", "hmm.aai", FEATURES, "ark:ali", "ark:hmm.ark")
    # An untrained GVP-HMM has the HMM's Gaussians.
    for (_, actual), (_, expected) in zip(
        *map(read_table, ("ark:tandem.ark", "ark:hmm.ark")), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_unknown_word_excludes_only_its_utterance(call_tool, tmp_path, caplog):
    texts = read_keyed("data/text")
    key = min(texts)
    lines = [f"{name} {'qqq' if name == key else text}\n" for name, text in texts.items()]
    (tmp_path / "data/text").write_text("".join(lines))
    call_tool("hmm-init", "--use-text", "--states-per-phone=2", "data", "mono")
    assert load_system("mono").hmm.topology.states_per_unit == 2
    assert key in caplog.text and "qqq" in caplog.text
    call_tool("hmm-make-text", "mono", "data", "usable")
    assert read_keyed("usable").keys() == texts.keys() - {key}
    with pytest.raises(InputError, match=f"{key}: the utterance has no transcript"):
        call_tool("hmm-align", "--text=usable", "mono", FEATURES, "ark:out")

    (tmp_path / "data/text").write_text("".join(f"{name} qqq\n" for name in texts))
    with pytest.raises(InputError, match="only 0 of"):
        call_tool("hmm-init", "--use-text", "data", "mono")


def test_min_frames_limits_the_trees_splits(call_tool):
    call_tool("hmm-init", "--use-labels", "data", "mono")
    call_tool("hmm-align", "mono", FEATURES, "ark:ali")
    call_tool("hmm-acc-tree-stats", "mono", FEATURES, TARGETS, "ark:ali", "acc")
    for min_frames in (3, 10**6):
        call_tool("hmm-build-tree", f"--min-frames={min_frames}", "mono", "acc", min_frames)
    mono, split, unsplit = (
        load_system(path).hmm.topology.state_count for path in ("mono", 3, 10**6)
    )
    assert split > mono == unsplit


def test_triphones_train_from_labels_without_text(run_tool, root, tmp_path):
    labels = DataDir("data").phones
    unlabeled_key = min(labels)
    ctm = tmp_path / "data/phones.ctm"
    lines = ctm.read_text().splitlines(keepends=True)
    ctm.write_text("".join(line for line in lines if line.split()[0] != unlabeled_key))
    (tmp_path / "data/text").unlink()
    options = "--nj=1", "--use-labels", "--passes=1", "--mono-passes=0", "--frames-per-state=5"
    generation = "--low-pass=8", "--delta-weight=0.7"
    result = run_tool(root / "steps/train_hmm.sh", *options, *generation, "data", "exp")
    assert unlabeled_key in result.stderr

    system = load_system("exp/final.aai")
    topology, matches = system.hmm.topology, []
    assert topology.state_count > 3 * len(topology.units)
    assert system.generation == GenerationOptions(low_pass=8, delta_weight=0.7)
    posteriors = dict(read_table("scp:exp/post.scp", POSTERIOR))
    assert posteriors.keys() == labels.keys()
    for key in labels.keys() - {unlabeled_key}:
        units = topology.unit[get_most_likely_states(posteriors[key])]
        starts = [phone.start for phone in labels[key]]
        indices = np.searchsorted(starts, system.frontend.get_frame_times(len(units))) - 1
        matches += [
            topology.units[u] == labels[key][i].label for u, i in zip(units, indices, strict=True)
        ]
    assert np.mean(matches) > 0.9


def test_gvp_step_requires_complete_factors_and_stores_its_options(run_tool, root, tmp_path):
    run_tool(root / "steps/train_hmm.sh", "--nj=1", "--states=4", "--passes=0", "data", "hmm")
    step, directories = root / "steps/train_gvp.sh", ("data", "hmm", "gvp")
    result = run_tool(step, "--factor-model=bn.aai", *directories, check=False)
    assert result.returncode and "requires --factors" in result.stderr

    first_line, *other_lines = (tmp_path / "data/feats.scp").read_text().splitlines(keepends=True)
    (tmp_path / "partial.scp").write_text("".join(other_lines))
    result = run_tool(step, "--nj=1", "--factors=partial.scp", *directories, check=False)
    assert result.returncode and f"no entry for {first_line.split()[0]}" in result.stderr

    options = "--order=1", "--track-weight=0.5", "--delta-weight=2", "--low-pass=0"
    run_tool(step, "--nj=1", *options, *directories)
    system = load_system("gvp/final.aai")
    assert system.decoding.track_weight == 0.5
    assert system.generation == GenerationOptions(low_pass=0, delta_weight=2)
