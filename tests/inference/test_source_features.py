import numpy as np
import pytest

from pyaai.formats.ema import read_track, write_track
from pyaai.formats.track import Track
from pyaai.inference import source_features
from pyaai.inference.source_features import append_source_features, compute_source_features


@pytest.mark.parametrize("rate", [8000, 16000])
def test_features_of_a_glide_between_silence_and_noise(rate, monkeypatch):
    monkeypatch.setattr(source_features, "CHUNK_FRAMES", 100)
    seconds = np.arange(rate) / rate
    phase = 2 * np.pi * (120 * seconds + 50 * seconds**2)  # F0 rises from 120 to 220 Hz.
    voiced = sum(np.sin(harmonic * phase) for harmonic in range(1, 5)) * 0.1 / np.sqrt(2)
    noise = np.random.default_rng(0).normal(0, 0.01, rate // 2)
    samples = np.concatenate([np.zeros(rate // 2), voiced, noise]).astype(np.float32)
    times = 0.0125 + np.arange(198) / 100
    track = compute_source_features(samples, rate, times)

    is_voiced, is_silent, is_noise = abs(times - 1) < 0.45, times < 0.45, abs(times - 1.75) < 0.2
    expected_f0 = 120 + 100 * (times[is_voiced] - 0.5)
    np.testing.assert_allclose(track["f0_hz"][is_voiced], expected_f0, rtol=0.015)
    assert np.isnan(track["f0_hz"][is_silent | is_noise]).all()
    assert track["periodicity"][is_voiced].min() > 0.8 > 0.1 > track["periodicity"][is_noise].max()
    assert track["loudness_db"][is_voiced].mean() == pytest.approx(-20, abs=0.2)
    assert track["loudness_db"][is_noise].mean() == pytest.approx(-40, abs=0.5)
    onset_time = times[np.argmax(track["loudness_db"] > -23)]
    assert onset_time == pytest.approx(0.5, abs=0.01)


def test_a_track_keeps_its_deviations_through_a_file(tmp_path):
    times, ones = np.arange(3) / 100, np.ones((3, 1))
    source = Track(times, 100 * ones, ("f0_hz",))
    write_track(
        tmp_path / "a.csv",
        append_source_features(Track(times, ones, ("jaw_z",), ones), source),
        "csv",
    )
    track = read_track(tmp_path / "a.csv")
    assert track.channels == ("jaw_z", "f0_hz")
    np.testing.assert_array_equal(track.deviations, [[1, np.nan]] * 3)
