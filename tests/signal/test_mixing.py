import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.signal.mixing import Condition, NoiseBank, create_keyed_rng, mix_at_snr, read_noises


def measure_snr(mixture):
    speech, noise = mixture.speech.astype(float), mixture.noisy - mixture.speech.astype(float)
    return 10 * np.log10(speech @ speech / (noise @ noise))


def make_white_noise(length, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, length).astype(np.float32)


@given(st.floats(-30, 40), st.floats(1e-3, 1), st.floats(1e-4, 1))
def test_the_snr_is_exact_and_nothing_clips(snr_db, speech_level, noise_level):
    mixture = mix_at_snr(
        speech_level * make_white_noise(500), noise_level * make_white_noise(500, 1), snr_db
    )
    assert measure_snr(mixture) == pytest.approx(snr_db, abs=0.01)
    assert np.abs(mixture.noisy).max() < 1
    assert mixture.noisy.dtype == np.float32


def test_silence_stays_silent():
    assert not mix_at_snr(np.zeros(100, np.float32), make_white_noise(100), 0).noisy.any()


@pytest.mark.parametrize("snr_db", [np.nan, np.inf, -1000])
def test_invalid_snrs_are_rejected(snr_db):
    with pytest.raises(InputError, match="SNR"):
        mix_at_snr(make_white_noise(10), make_white_noise(10), snr_db)


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44100, 2), (22050, 5)])
def test_training_and_test_share_no_noise_even_when_it_loops(tmp_path, rate, channels):
    times = np.arange(rate) / rate
    tones = 0.5 * np.sin(2 * np.pi * np.where(times < 0.7, 500, 2000) * times)
    soundfile.write(tmp_path / "tones.wav", np.tile(tones[:, None], channels), rate)
    for part, expected_hz in ("train", 500), ("test", 2000):
        segment = read_noises(tmp_path, 8000, part).draw_segment(
            "tones", 16000, np.random.default_rng(0)
        )
        power = np.abs(np.fft.rfft(segment)) ** 2
        assert power[2 * expected_hz - 100 : 2 * expected_hz + 100].sum() > 0.999 * power.sum()


def test_a_mixture_depends_on_its_key_and_seed_alone():
    noises, speech = (
        NoiseBank({"white": make_white_noise(9000)}, 8000),
        0.1 * make_white_noise(800, 1),
    )
    original, other_key, repeated, reseeded = (
        noises.add_noise(speech, Condition("white", 5), *keys).noisy
        for keys in (["a"], ["b"], ["a"], ["a", 1])
    )
    assert np.array_equal(original, repeated)
    assert not np.allclose(original, other_key)
    assert not np.allclose(original, reseeded)


def test_the_snr_is_exact_for_a_noise_with_silent_gaps():
    noises = NoiseBank({"burst": np.pad(make_white_noise(50), (0, 8000))}, 8000)
    for key in "abcde":
        mixture = noises.add_noise(0.1 * make_white_noise(200), Condition("burst", 10), key)
        assert measure_snr(mixture) == pytest.approx(10, abs=0.01)


def test_multi_condition_data_includes_clean_speech():
    noises, rng = NoiseBank({"white": make_white_noise(900)}, 8000), np.random.default_rng(0)
    mixtures = [
        noises.add_random_noise(0.1 * make_white_noise(99, 1), rng, (0, 10)) for _ in range(60)
    ]
    noisy = [mixture for mixture in mixtures if (mixture.noisy != mixture.speech).any()]
    assert 30 < len(noisy) < 50
    assert {round(measure_snr(mixture)) for mixture in noisy} == {0, 10}


def test_directories_are_searched_and_other_files_reported(tmp_path, caplog):
    (tmp_path / "street noise").mkdir()
    soundfile.write(tmp_path / "street noise/Wind.FLAC", make_white_noise(8000), 8000)
    (tmp_path / "._Wind.wav").write_text("resource fork")
    (tmp_path / "notes.txt").write_text("")
    assert list(read_noises(tmp_path, 8000, "all").recordings) == ["street-noise-Wind"]
    assert "notes.txt" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "contains no noise"),
        ({"a.wav": make_white_noise(100)}, "a.wav: a noise must last"),
        ({"a.wav": np.pad(make_white_noise(4000), (0, 4000))}, "a.wav: .* silent from 70% to 100%"),
        ({"a.wav": make_white_noise(8000), "a.flac": make_white_noise(8000)}, "rename one"),
    ],
)
def test_errors_name_the_unusable_noise_file(tmp_path, files, message):
    for name, samples in files.items():
        soundfile.write(tmp_path / name, samples, 8000)
    with pytest.raises(InputError, match=message):
        read_noises(tmp_path, 8000, "test")


@given(st.integers(2, 5000), st.floats(-20, 20))
def test_mixing_in_place_matches_the_explicit_formula(length, snr_db):
    noises, speech = NoiseBank({"white": make_white_noise(700)}, 8000), make_white_noise(length, 1)
    noise = noises.draw_segment("white", length, create_keyed_rng(0, "key", "white"))
    expected = speech + noise * np.linalg.norm(speech) / np.linalg.norm(noise) / 10 ** (snr_db / 20)
    expected *= min(1, 0.99 / np.abs(expected).max())
    noises.add_noise_in_place(speech, Condition("white", snr_db), "key")
    np.testing.assert_allclose(speech, expected, atol=1e-5)


def test_mixing_in_place_allocates_no_copy_of_the_speech():
    noises, speech = NoiseBank({"white": make_white_noise(700)}, 8000), make_white_noise(10**6, 1)
    tracemalloc.start()
    noises.add_noise_in_place(speech, Condition("white", 0), "key")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < speech.nbytes / 10
