import dataclasses
import shutil

import numpy as np
import pytest

import pyaai
from pyaai.formats.track import Track
from pyaai.models.base import load_model
from pyaai.models.streaming import dataset as dataset_module
from pyaai.models.streaming.dataset import build_dataset, hold_out_speakers, split_targets
from pyaai.models.streaming.teacher import Teacher
from pyaai.tables.datadir import DataDir
from pyaai.training.utterances import EMA_HOP, TrainingUtterance

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated data")


def make_utterance(speaker, seconds=1, channel_count=2, seed=0):
    rng = np.random.default_rng(seed)
    samples = rng.standard_normal(seconds * 16000).astype(np.float32)
    ema = rng.normal(50, 4, (len(samples) // EMA_HOP + 2, channel_count)).astype(np.float32)
    return TrainingUtterance(speaker, samples, ema)


def compute_dev_errors(model, data):
    """Return the errors in mm and the predicted deviations, for each speaker's own output."""
    errors, deviations, measured = [], [], dict(data.tracks())
    for key, audio in data.waves():
        track = model.invert(audio.samples, audio.rate, speaker=data.utt2spk[key])
        ema = measured[key]
        expected = np.column_stack(
            [np.interp(track.times, ema.times, ema[c]) for c in ema.channels]
        )
        errors.append(track.values - expected)
        deviations.append(track.deviations)
    return np.concatenate(errors), np.concatenate(deviations)


def test_model_learns_and_its_deviations_are_calibrated(tiny_streaming_model, small_corpus):
    dev = DataDir(small_corpus / "dev")
    errors, deviations = compute_dev_errors(pyaai.load_model(tiny_streaming_model), dev)
    baseline = np.concatenate([track.values - track.values.mean(0) for _, track in dev.tracks()])
    assert errors.std(axis=0).mean() < 0.9 * baseline.std(axis=0).mean()
    assert 0.88 < (np.abs(errors) < 1.645 * deviations).mean() < 0.94


def test_student_imitates_its_teacher(run_tool, root, tiny_streaming_model, small_corpus, tmp_path):
    shutil.copytree(small_corpus / "test/wav", tmp_path / "speech")
    (config := tmp_path / "student.conf").write_text(
        "--width=32\n--hidden-units=48\n--dilations=1,2\n--bottleneck=16\n--dropout=0\n"
        "--epochs=2\n--epoch-steps=40\n--batch-size=4\n--batch-repeats=2\n--crop-seconds=1\n"
        "--warmup-steps=5\n--learning-rate=0.01\n--unlabeled-fraction=0.25\n--system=student\n"
    )
    options = ["--config", config, "--teacher", tiny_streaming_model]
    options += ["--unlabeled", tmp_path / "speech", "--noise", tmp_path / "speech"]
    data = [small_corpus / "train", small_corpus / "dev"]
    run_tool(root / "steps/train_streaming.sh", *options, *data, tmp_path, tmp_path / "a.aai")

    teacher, student = map(pyaai.load_model, [tiny_streaming_model, tmp_path / "a.aai"])
    assert student.model.system == "student"
    assert student.model.get_coordinate_frame().name == teacher.model.get_coordinate_frame().name
    _, audio = next(DataDir(small_corpus / "dev").waves())
    expected, actual = (model.invert(audio.samples, audio.rate) for model in (teacher, student))
    error = np.sqrt(((actual.values - expected.values) ** 2).mean())
    assert error < 0.8 * np.sqrt(expected.values.var(axis=0).mean())
    assert actual.deviations.mean() > 0.9 * expected.deviations.mean()
    utterance_count = sum(len(DataDir(small_corpus / s).utt2spk) for s in ("train", "dev", "test"))
    assert len(list((tmp_path / "teacher-cache").iterdir())) == utterance_count


def test_teacher_runs_once_and_its_targets_are_aligned(tiny_streaming_model, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset_module, "MAX_UTTERANCE_SECONDS", 2)
    sample_counts = []

    def invert_batch(batch):
        sample_counts.extend(map(len, batch))
        times = [np.arange(len(samples) // 160 + 1) / 100 for samples in batch]
        return [Track(t, np.outer(t, [1, 2]), ("a", "b"), np.ones((len(t), 2))) for t in times]

    teacher = Teacher(load_model(tiny_streaming_model), "digest", invert_batch, tmp_path)
    train, dev = [make_utterance("A", seconds=3)], [make_utterance("A", seed=1)]
    unlabeled = [make_utterance(name, 1, 0, seed) for seed, name in enumerate("BC", start=2)]
    for _ in range(2):
        dataset = build_dataset(train, dev, unlabeled, teacher, "")
        assert sample_counts == [16000] * 3 + [24000] * 2
    targets = split_targets(dataset.unlabeled[0].get_targets(100))
    assert np.isnan(targets.measured).all()
    positions = dataset.unnamed_normalizer.denormalize(targets.unnamed)
    np.testing.assert_allclose(positions[:, 0], np.arange(101) / 100, atol=1e-5)
    np.testing.assert_allclose(targets.unnamed_std * dataset.unnamed_normalizer.scale, 1, atol=1e-5)
    dataclasses.replace(teacher, digest="other").fill_cache(dev)
    assert len(sample_counts) == 6


def test_reference_speaker_takes_a_missing_channel_from_the_others():
    train = [make_utterance("A"), make_utterance("B", seed=1)]
    train[0].ema[:, 0] += 20
    train[0].ema[:, 1] = np.nan
    dataset = build_dataset(train, train, [], None, "A")
    np.testing.assert_allclose(dataset.unnamed_normalizer.offset, [70, 50], atol=1)
    assert np.isnan(split_targets(dataset.train[0].ema).measured[:, 1]).all()


def test_held_out_speakers_are_not_trained_on():
    utterances = [TrainingUtterance(f"s{index % 28}", None, None) for index in range(280)]
    training, held_out = hold_out_speakers(utterances)
    assert (len(training), len(held_out)) == (260, 20)
    assert not {item.speaker for item in training} & {item.speaker for item in held_out}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--unlabeled=.", "--unlabeled needs --teacher"),
        ("--reference-speaker=nobody", "is not a speaker of"),
        ("--dilations=0", "--dilations must be"),
    ],
)
def test_invalid_options_are_rejected(run_tool, small_corpus, tmp_path, option, message):
    data = [small_corpus / "train", small_corpus / "dev"]
    result = run_tool("streaming-train", option, *data, tmp_path / "a.aai", check=False)
    assert result.returncode == 1
    assert message in result.stderr
