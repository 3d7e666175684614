from dataclasses import replace

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.evaluation.phone_breakdown import score_by_phone
from pyaai.evaluation.pooling import summarise
from pyaai.evaluation.scores import Scorer, ScoringOptions
from pyaai.formats.audio import Audio
from pyaai.formats.track import Track
from pyaai.tables.datadir import Utterance, write_data_dir

KEYS = ("a-1", "a-2", "b-1")
CHANNELS = ("jaw_x", "jaw_z")
TIMES = (np.arange(200) + 0.5) / 100
# The audio is loud from 0.5 to 1.5 s, and these labels give speech from 0.6 to 1.4 s.
LABELS = ((0, 0.4, "sil"), (0.4, 0.2, "BREATH"), (0.6, 0.3, "p"), (0.9, 0.3, "aa"), (1.2, 0.2, "t"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng, directory = np.random.default_rng(0), tmp_path_factory.mktemp("data")
    samples = np.zeros(32000, np.float32)
    samples[8000:24000] = rng.normal(0, 0.1, 16000)
    tracks = [Track(TIMES, rng.normal(30 + 2 * i, 3, (200, 2)), CHANNELS) for i in range(3)]
    pairs = zip(KEYS, tracks, strict=True)
    data = write_data_dir(
        directory, [Utterance(k, k[0], Audio(samples, 16000), t) for k, t in pairs]
    )
    lines = [
        f"{key} 1 {start} {size} {label}\n" for key in KEYS[:2] for start, size, label in LABELS
    ]
    (directory / "phones.ctm").write_text("".join(lines))
    return data


@pytest.fixture(scope="module")
def predicted(data):
    rng = np.random.default_rng(1)
    return {
        key: Track(
            t.times, t.values / 2 + rng.normal(15, 1, (200, 2)), CHANNELS, np.full((200, 2), 2)
        )
        for key, t in data.tracks()
    }


def score_tracks(data, tracks, coordinate_frames=None, **options):
    return Scorer(data, ScoringOptions(**options)).score_all(tracks.items(), {}, coordinate_frames)


def compute_figures(score_set):
    return {name: estimate.value for name, estimate in summarise(score_set.scores).figures.items()}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("all", 200)] * 3),
        ({"frames": "energy"}, [("energy", 112)] * 3),
        ({"frames": "speech"}, [("labels", 80), ("labels", 80), ("energy", 112)]),
        (
            {"frames": "speech", "silence_labels": ("SIL",)},
            [("labels", 100)] * 2 + [("energy", 112)],
        ),
    ],
)
def test_frame_selection(data, predicted, options, expected):
    scores = score_tracks(data, predicted, **options).scores
    assert [(score.selection, score.frames) for score in scores[::2]] == expected


def test_selection_by_labels_needs_labels_for_every_utterance(data):
    with pytest.raises(InputError, match="no labels for b-1"):
        Scorer(data, ScoringOptions(frames="labels"))


def test_pooled_metrics_equal_those_of_the_concatenated_frames(data, predicted):
    measured, expected = dict(data.tracks()), []
    for keys in KEYS[:2], KEYS[2:]:
        for channel in CHANNELS:
            x, y = (
                np.concatenate([t[key][channel] for key in keys]) for t in (measured, predicted)
            )
            z_scores = [(values - values.mean()) / values.std() for values in (x, y)]
            nrmse = np.sqrt(np.mean(np.subtract(*z_scores) ** 2))
            expected.append([np.corrcoef(x, y)[0, 1], nrmse, y.std() / x.std()])
    figures = compute_figures(score_tracks(data, predicted))
    actual = [figures[name] for name in ("pooled_pcc", "nrmse", "amplitude_ratio")]
    assert actual == pytest.approx(np.mean(expected, axis=0), abs=1e-5)


def test_a_constant_prediction_has_a_normalized_rmse_of_one(data):
    tracks = dict.fromkeys(KEYS, Track(TIMES, np.full((200, 2), 30.1), CHANNELS))
    figures = compute_figures(score_tracks(data, tracks))
    assert (figures["nrmse"], figures["pooled_pcc"], figures["amplitude_ratio"]) == (1, 0, 0)


def test_the_origin_of_another_coordinate_frame_does_not_count(data, predicted, caplog):
    shifted = {
        key: replace(t, values=t.values + np.array([25, -9])) for key, t in predicted.items()
    }
    expected = compute_figures(score_tracks(data, predicted, offset="remove"))
    assert expected["rmse_mm"] < 2 and expected["coverage"] > 0.9
    other_frame = dict.fromkeys(KEYS, "average")
    assert compute_figures(score_tracks(data, shifted, other_frame)) == pytest.approx(expected)
    assert compute_figures(score_tracks(data, shifted, other_frame, offset="keep"))["rmse_mm"] > 15
    assert not caplog.text

    scores = score_tracks(data, shifted, dict.fromkeys(KEYS, "a")).scores
    assert [score.rmse_mm > 5 for score in scores[::2]] == [True, True, False]
    assert compute_figures(score_tracks(data, shifted))["nrmse"] == pytest.approx(expected["nrmse"])
    assert "--offset=remove" in caplog.text


def test_shared_or_selected_channels_are_scored(data, predicted):
    renamed = {key: replace(t, channels=("velum_z", "jaw_z")) for key, t in predicted.items()}
    expected = score_tracks(data, predicted, select_channels=("jaw_z",))
    assert {score.channel for score in expected.scores} == {"jaw_z"}
    assert compute_figures(score_tracks(data, renamed)) == compute_figures(expected)
    for channel, message in ("jaw_x", "a-1: .*jaw_x"), ("velum_z", "data has no channel velum_z"):
        with pytest.raises(InputError, match=message):
            score_tracks(data, renamed, select_channels=(channel,))
    with pytest.raises(InputError, match="none of the data's"):
        score_tracks(data, {key: replace(t, channels=("LA", "LP")) for key, t in predicted.items()})


@pytest.mark.parametrize(
    ("frames", "breakdown", "expected"),
    [
        ("speech", "phone", {"aa": 30, "p": 30, "t": 20}),
        ("all", "phone_class", {"silence": 60, "stop": 50, "vowel": 30}),
    ],
)
def test_phone_breakdowns(data, predicted, caplog, frames, breakdown, expected):
    scorer = Scorer(data, ScoringOptions(frames))
    overall = scorer.score_all(predicted.items(), {"system": "x"})
    score_sets = score_by_phone(scorer, predicted.items(), overall, breakdown)
    by_name = {score_set.labels[breakdown]: score_set.scores[0] for score_set in score_sets}
    assert {name: score.frames for name, score in by_name.items()} == expected
    errors = (predicted["a-1"].values - scorer.measured["a-1"].values)[90:120, 0]
    vowel = by_name.get("aa") or by_name["vowel"]
    assert vowel.rmse_mm == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "unlabelled b-1" in caplog.text


def test_the_measured_ema_can_be_low_pass_filtered(data):
    # The EMA is white noise, so a filter at a fifth of the Nyquist frequency keeps a fifth of it.
    figures = compute_figures(score_tracks(data, dict(data.tracks()), low_pass=10))
    assert figures["rmse_mm"] == pytest.approx(3 * np.sqrt(0.8), rel=0.1)
