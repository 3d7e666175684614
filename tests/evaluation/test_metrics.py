from dataclasses import replace

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.evaluation.frame_selection import TimeRanges, detect_speech
from pyaai.evaluation.metrics import pair_tracks
from pyaai.formats.audio import Audio
from pyaai.formats.track import Track


def make_track(values, rate=100, deviations=None):
    values = np.asarray(values, float).reshape(len(values), -1)
    return Track(np.arange(len(values)) / rate, values, tuple("abc"[: values.shape[1]]), deviations)


def compute_metrics(measured, predicted, ranges=None):
    return pair_tracks(measured, predicted).compute_metrics(ranges)


def test_missing_frames_are_omitted_per_channel():
    measured, predicted = np.random.default_rng(0).normal(50, 3, (2, 40, 3))
    measured[5:15, 0] = measured[:, 2] = np.nan
    metrics = compute_metrics(make_track(measured), make_track(predicted))
    frame_counts, rmse, pcc, coverage = metrics[:4]
    assert frame_counts.tolist() == [30, 40, 0]
    for channel, rows in enumerate([np.r_[:5, 15:40], np.r_[:40]]):
        pair = measured[rows, channel], predicted[rows, channel]
        assert rmse[channel] == pytest.approx(np.sqrt(np.mean(np.subtract(*pair) ** 2)))
        assert pcc[channel] == pytest.approx(np.corrcoef(*pair)[0, 1])
    assert np.isnan([rmse[2], pcc[2], *coverage]).all()


def test_channels_match_by_name_and_frames_by_time():
    measured_times, predicted_times = np.arange(251) / 250, np.arange(101) / 100
    measured = make_track(np.c_[measured_times, -measured_times], 250)
    metrics = compute_metrics(
        measured, Track(predicted_times, 2 - predicted_times[:, None], ("b",))
    )
    assert [*metrics.rmse_mm, *metrics.pcc] == pytest.approx([2, 1])


def test_true_deviations_give_90_percent_coverage():
    measured = np.random.default_rng(0).normal(0, 2, (20000, 1))
    predicted = make_track(0 * measured, deviations=np.full_like(measured, 2))
    assert compute_metrics(make_track(measured), predicted).coverage == pytest.approx(0.9, abs=0.01)


def test_pcc_of_constant_tracks():
    moving, constant = make_track([1, 2, 4]), make_track([0.1] * 3)
    assert compute_metrics(moving, constant).pcc == 0
    assert np.isnan(compute_metrics(constant, moving).pcc)
    assert compute_metrics(make_track([1]), make_track([3])).rmse_mm == 2


@pytest.mark.parametrize("measured_rate", [100, 500])
def test_velocity_pcc_is_the_pcc_of_central_differences(measured_rate):
    def get_position(times):
        return 5 * np.sin(2 * np.pi * 3 * times)

    measured = make_track(get_position(np.arange(4 * measured_rate) / measured_rate), measured_rate)
    smooth = get_position(np.arange(399) / 100)
    noisy = smooth + np.random.default_rng(0).normal(0, 0.5, len(smooth))
    metrics = compute_metrics(measured, make_track(noisy))
    expected = np.corrcoef(np.gradient(smooth), np.gradient(noisy))[0, 1]
    assert metrics.velocity_pcc == pytest.approx(expected, abs=0.005)
    assert metrics.velocity_pcc < 0.9 and metrics.pcc > 0.98


def test_only_frames_within_the_ranges_are_compared():
    measured, predicted = np.random.default_rng(0).normal(size=(2, 100))
    ranges = TimeRanges(np.array([0.495, 0.095, 0.145]), np.array([0.595, 0.195, 0.295]))
    metrics = compute_metrics(make_track(measured), make_track(predicted), ranges)
    rows = np.r_[10:30, 50:60]
    assert metrics.frames == 30
    assert metrics.pcc == pytest.approx(np.corrcoef(measured[rows], predicted[rows])[0, 1])


@pytest.mark.parametrize("rate", [16000, 22050])
def test_speech_is_detected_by_energy_with_a_hangover(rate):
    samples = np.random.default_rng(0).normal(0.2, 1e-4, 3 * rate)
    samples[rate : 2 * rate] += 0.1 * np.sin(np.arange(rate))
    ranges = detect_speech(Audio(samples.astype(np.float32), rate))
    assert [*ranges.starts, *ranges.ends] == pytest.approx([0.94, 2.06])
    assert not len(detect_speech(Audio(np.zeros(50, np.float32), rate)).starts)


MEASURED = make_track(np.arange(200))
ROWS_AROUND_GAP = np.r_[:80, 86:200]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (make_track(np.arange(100)), "covers 0.00 to 0.99 s"),
        (make_track([np.nan, *range(199)]), "NaN"),
        (replace(MEASURED, times=MEASURED.times[::-1]), "does not increase"),
        (make_track(np.arange(200), rate=1), "not frame indices"),
        (make_track(np.arange(200), rate=0.1), "not frame indices or ms"),
        (
            Track(MEASURED.times[ROWS_AROUND_GAP], MEASURED.values[ROWS_AROUND_GAP], ("a",)),
            "no frames from 0.790 to 0.860 s",
        ),
        (replace(MEASURED, deviations=np.sin(MEASURED.values)), "not standard deviations"),
    ],
)
def test_malformed_predictions_are_rejected(predicted, message):
    with pytest.raises(InputError, match=message):
        pair_tracks(MEASURED, predicted)


def test_a_prediction_with_a_stretched_time_scale_is_rejected():
    times = np.arange(300) / 100
    values = np.sin(times)[:, None]
    with pytest.raises(InputError, match=r"covers 0\.00 to 5\.98 s"):
        pair_tracks(Track(times, values, ("a",)), Track(2 * times, values, ("a",)))
