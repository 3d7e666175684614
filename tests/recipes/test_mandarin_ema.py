"""A small simulated run of the recipe, and what its models and tools can do."""

import csv
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from pyaai.formats.labels import read_labels
from pyaai.models.base import InversionOptions, load_model
from pyaai.models.hmm.segments import build_alignment_tiers
from pyaai.tables.datadir import DataDir
from pyaai.tables.kinds import ALIGNMENT
from pyaai.tables.reader import read_table

SYSTEMS = "hmm mr-hmm mr-hmm-block gvp-p1 gvp-p2-bic0.5 mdn-bn-gvp"


@pytest.fixture(scope="module")
def work(tmp_path_factory, root, run_tool):
    directory = tmp_path_factory.mktemp("mandarin $recipe")
    options = ["--work", "my work", "--sentences", 80, "--systems", SYSTEMS, "--nj", 1]
    assert (
        b"SIMULATED" in run_tool(root / "egs/mandarin_ema/run.sh", *options, cwd=directory).stdout
    )
    return directory / "my work"


@pytest.fixture(scope="module")
def results(work):
    with open(work / "results.tsv") as file:
        table = [row for row in csv.DictReader(file, delimiter="\t") if row["set"] == "test"]
    return {(row["system"], row["alignment"]): row for row in table}


def load_inverter(work, name):
    return load_model(work / "models" / name / "sim1.aai").inverter


def test_every_system_beats_the_mean_with_and_without_text(work, results):
    names = [*SYSTEMS.split(), "gvp-p2"]
    expected = {(name, mode) for name in names for mode in ("forced", "loop")} | {("mdn-bn", "")}
    assert results.keys() == expected
    targets = np.vstack([track.values for _, track in DataDir(work / "data/test").tracks()])
    for (_, alignment), row in results.items():
        assert row["data"] == "simulated"
        assert float(row["rmse_mm"]) < 0.85 * targets.std(axis=0).mean()
        assert bool(row["initial_rmse_mm"]) == bool(alignment)
    assert float(results["gvp-p2", "loop"]["rmse_mm"]) < float(results["hmm", "loop"]["rmse_mm"])


def test_coefficient_counts_are_the_papers(results):
    counts = {name: int(row["coefficients"]) for (name, mode), row in results.items() if mode}
    assert counts.pop("gvp-p2-bic0.5") < 3081 / 3
    paper = {"hmm": 39, "mr-hmm": 1560, "mr-hmm-block": 546, "gvp-p1": 1560, "gvp-p2": 3081}
    assert counts == paper | {"mdn-bn-gvp": 3081}


def test_textgrids_have_the_true_phone_boundaries(work, root, run_tool, tmp_path):
    # Seven sentences are too few to measure on, so the other held-out ones are aligned too.
    inputs = work / "exp/states/sim1/final.aai", work / "data/dev"
    run_tool(root / "steps/align.sh", "--nj=1", "--use-text", "--textgrids", *inputs, tmp_path)
    directories = tmp_path, work / "exp/alignments/sim1"
    textgrids = {
        path.stem: path for directory in directories for path in directory.glob("textgrids/*")
    }
    true_times = {}
    text = "".join((work / f"data/{name}/phones.ctm").read_text() for name in ("dev", "test"))
    for line in text.splitlines():
        key, _, start, duration, phone = line.split()
        if phone != "sil":
            true_times.setdefault(key, []).append([float(start), float(start) + float(duration)])
    errors = []
    for key, times in true_times.items():
        phones = read_labels(textgrids[key])[0]
        actual = [[phone.start, phone.end] for phone in phones.intervals if phone.label != "sil"]
        errors += list(np.abs(np.subtract(actual, times)).ravel())
    assert np.mean(np.less_equal(errors, 0.025)) >= 0.9


def test_the_phone_loops_beam_does_not_change_the_track(work):
    system = load_inverter(work, "gvp-p2")
    unpruned = replace(system, decoding=replace(system.decoding, loop_beam=500))
    for _, audio in DataDir(work / "data/dev").waves():
        samples = system.frontend.prepare_samples(audio)
        actual, expected = (
            inverter.invert(samples, InversionOptions()).values for inverter in (system, unpruned)
        )
        assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.05


@pytest.mark.parametrize("noise_level", [0, 1e-3])
def test_minutes_of_silence_are_aligned_to_silence(work, noise_level):
    system, data = load_inverter(work, "hmm"), DataDir(work / "data/test")
    key, audio = next(iter(data.waves()))
    speech = system.frontend.prepare_samples(audio)
    samples = np.pad(speech, 120 * system.sample_rate)
    samples += noise_level * np.random.default_rng(0).standard_normal(len(samples), np.float32)
    features = system.frontend.compute_features(samples)
    states = system.align(features, data.text[key])
    path = states.ids[states.offsets[:-1]]
    times = system.frontend.get_frame_times(len(path))
    phones = build_alignment_tiers(system.hmm.topology, path, times)[0].intervals
    spoken = [phone for phone in phones if phone.label != "sil"]
    assert 119.7 < spoken[0].start < spoken[-1].end < 120.3 + len(speech) / system.sample_rate


@pytest.mark.parametrize("name", ["hmm", "mr-hmm", "gvp-p2", "mdn-bn-gvp"])
@pytest.mark.parametrize(("samples", "frames"), [(400, 1), (560, 2)])
def test_the_shortest_utterances_give_tracks(work, name, samples, frames):
    noise = np.random.default_rng(0).normal(0, 0.05, samples).astype(np.float32)
    track = load_inverter(work, name).invert(noise, InversionOptions()).values
    assert track.shape == (frames, 13) and np.isfinite(track).all()


def test_a_pipe_of_tools_gives_what_aai_invert_gives(work, tmp_path):
    script = """
        hmm-align --posteriors "$1" "$2" ark:- |
          hmm-predict --posteriors "$1" "$2" ark:- ark:m ark:v
        mlpg-gen ark:m ark:v ark:- | feat-add-deltas ark:- ark:- |
          hmm-align --posteriors --targets ark:- "$1" "$2" ark:- |
          hmm-generate --posteriors "$1" "$2" ark:- ark:tracks
    """
    inputs = work / "models/gvp-p2/sim1.aai", f"scp:{work}/data/test/feats.scp"
    subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script, "-", *inputs], cwd=tmp_path, check=True
    )
    inverted = dict(read_table(f"scp:{work}/exp/gvp-p2/sim1/test/tracks.scp"))
    piped = dict(read_table(f"ark:{tmp_path}/tracks"))
    assert piped.keys() == inverted.keys()
    for key, track in piped.items():
        np.testing.assert_allclose(track, inverted[key][:, 1:], atol=0.01)


def test_a_tandem_inverts_without_torch(work):
    program = (
        "import sys, numpy, pyaai; noise = numpy.random.default_rng(0).normal(0, 0.1, 16000); "
        "pyaai.load_model(sys.argv[1]).invert(noise, 16000); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, work / "models/mdn-bn-gvp/sim1.aai"], check=True)


def test_kaldis_alignments_and_posteriors_train_the_same_model(work, kaldi, run_tool, tmp_path):
    data, model = work / "data/test", work / "exp/gvp-p2/sim1/before.aai"
    streams = f"scp:{data}/feats.scp", f"scp:{data}/targets.scp"
    alignments = f"scp:{work}/exp/alignments/sim1/ali.scp"
    assert dict(read_table(alignments, ALIGNMENT))
    tables = {
        "pyaai": [alignments],
        "alignments": [f"ark:{kaldi}/copy-int-vector '{alignments}' ark:- |"],
        "posteriors": [f"ark:{kaldi}/ali-to-post '{alignments}' ark:- |", "--posteriors"],
    }
    for name, table in tables.items():
        run_tool("gvp-hmm-acc-stats", model, *streams, table[0], tmp_path / name, *table[1:])
    assert len({(tmp_path / name).read_bytes() for name in tables}) == 1


def test_a_changed_configuration_file_rebuilds_only_its_system(work, root, run_tool, tmp_path):
    """This changes the fixture's work directory, so it comes last."""
    (tmp_path / "gvp-p1.conf").write_text("--shrinkage=5\n")
    before = {path: path.stat().st_mtime_ns for path in work.glob("models/*/*.aai")}
    options = ["--sentences", 80, "--systems", SYSTEMS, "--nj", 1, "--overrides", tmp_path]
    run_tool(root / "egs/mandarin_ema/run.sh", "--work", work, *options)
    rebuilt = [path.parent.name for path in before if path.stat().st_mtime_ns != before[path]]
    assert rebuilt == os.listdir(work / "previous.1/models") == ["gvp-p1"]
