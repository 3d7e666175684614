import shutil

import numpy as np
import pytest

from pyaai.evaluation.score_files import read_scores
from pyaai.models.base import Model, TrainingMetadata, save_model
from pyaai.models.feedforward.network import Network
from pyaai.models.feedforward.options import Architecture
from pyaai.models.feedforward.system import NetworkSystem
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table
from pyaai.training.normalization import Normalizer

POSITIONS = {"sim1": 10, "sim2": 20, "someone": 60}


def save_constant_model(path, speakers):
    """Save a model that predicts a constant jaw position, which differs for each speaker."""
    inputs = Frontend().dimensions
    sizes = {"0.weight": (1, inputs), "0.bias": 1, "1.weight": (1, 1), "1.bias": 1}
    weights = {f"layers.{name}": np.zeros(size, np.float32) for name, size in sizes.items()}
    identities = [Normalizer(np.zeros(size), np.ones(size)) for size in (inputs, 1)]
    network = Network(Architecture(context=0, hidden=(1,)), *identities, weights)
    normalizers = {name: Normalizer(np.full(1, POSITIONS[name]), np.ones(1)) for name in speakers}
    system = NetworkSystem(Frontend(), network, speaker_normalizers=normalizers)
    save_model(path, Model("constant", TrainingMetadata(("jaw_z",), speakers, True), system))


@pytest.mark.parametrize(
    ("speakers", "options", "expected"),
    [
        (("sim1", "sim2"), ["--nj", 1], {"sim1": 10, "sim2": 20}),
        (("sim1", "someone"), ["--nj", 1], {"sim1": 10, "sim2": 35}),
        (("sim1", "sim2"), ["--speaker", "sim2", "--nj", 9], {"sim1": 20, "sim2": 20}),
    ],
)
def test_each_speaker_gets_the_right_output_and_is_scored(
    root, small_corpus, tmp_path, run_tool, speakers, options, expected
):
    work = tmp_path / "a $JOB"
    data = DataDir(shutil.copytree(small_corpus / "test", work / "test"))
    save_constant_model(work / "m.aai", speakers)
    arguments = ["--label", "pass=initial", work / "m.aai", data.path, work / "out"]
    run_tool(root / "steps/decode.sh", *options, *arguments)

    [score_set] = read_scores(work / "out/scores.tsv")
    assert score_set.labels == {
        "system": "constant",
        "set": "test",
        "pass": "initial",
        "data": "simulated",
    }
    tracks, measured = dict(read_table(f"scp:{work}/out/tracks.scp")), dict(data.tracks())
    assert [score.utterance for score in score_set.scores] == list(data.utt2spk)
    for score in score_set.scores:
        position = expected[score.speaker]
        assert tracks[score.utterance][:, 1] == pytest.approx(position)
        errors = measured[score.utterance]["jaw_z"] - position
        # The scorer removes the offset of tracks in another speaker's coordinate frame.
        if position != POSITIONS[score.speaker]:
            assert abs(score.offset_mm) > 5
            errors = errors + score.offset_mm
        assert score.rmse_mm == pytest.approx(np.sqrt(np.mean(errors**2)), abs=0.01)


def test_text_and_score_config_options(root, small_corpus, tmp_path, run_tool):
    save_constant_model(tmp_path / "m.aai", ("sim1",))
    first_line = (small_corpus / "test/text").read_text().splitlines()[0]
    (tmp_path / "text").write_text(first_line + "\n")
    (tmp_path / "score.conf").write_text("--label=mark=configured\n")
    options = ["--nj=1", "--text", tmp_path / "text", "--score-config", tmp_path / "score.conf"]
    arguments = tmp_path / "m.aai", small_corpus / "test", tmp_path / "out"
    assert "3 utterances" in run_tool(root / "steps/decode.sh", *options, *arguments).stderr
    [score_set] = read_scores(tmp_path / "out/scores.tsv")
    assert {"alignment": "forced", "mark": "configured"}.items() <= score_set.labels.items()


def test_a_failure_leaves_no_old_scores(root, small_corpus, tmp_path, run_tool):
    save_constant_model(tmp_path / "m.aai", ("sim1",))
    (tmp_path / "scores.tsv").write_text("from an earlier model")
    arguments = ["--nj=1", "--speaker=nobody", tmp_path / "m.aai", small_corpus / "test", tmp_path]
    result = run_tool(root / "steps/decode.sh", *arguments, check=False)
    assert result.returncode == 1 and "no speaker 'nobody'" in result.stderr
    assert not (tmp_path / "scores.tsv").exists()
