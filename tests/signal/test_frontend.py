import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.signal.cmvn import normalize_features
from pyaai.signal.deltas import add_deltas
from pyaai.signal.frontend import Frontend
from pyaai.signal.mel import FbankOptions, MfccOptions, compute_fbank, compute_mfcc
from pyaai.signal.resample import count_resampled, resample, resample_blocks
from pyaai.signal.splice import splice_frames

NOISE = np.random.default_rng(0).normal(0, 0.05, 80000).astype(np.float32)


def test_mfcc_equals_a_frame_by_frame_computation():
    mels = np.log1p(np.arange(257) * 16000 / 512 / 700)
    edges = np.linspace(np.log1p(20 / 700), np.log1p(8000 / 700), 25)
    filters = np.array([np.interp(mels, edges[n : n + 3], [0, 1, 0]) for n in range(23)])
    features = compute_mfcc(Audio(NOISE + 0.2, 16000), MfccOptions())
    for index in (0, 255, 256, 497):
        frame = NOISE[160 * index :][:400].astype(float) * 32768
        frame -= frame.mean()
        shaped = (frame - 0.97 * np.r_[frame[0], frame[:-1]]) * np.hanning(400) ** 0.85
        energies = filters @ np.abs(np.fft.rfft(shaped, 512)) ** 2
        cepstra = scipy.fft.dct(np.log(energies), norm="ortho")[:13]
        cepstra *= 1 + 11 * np.sin(np.pi * np.arange(13) / 22)
        cepstra[0] = np.log(frame @ frame)
        np.testing.assert_allclose(features[index], cepstra, atol=1e-3)


def test_floor_is_the_mean_energy_of_white_noise():
    measured = np.exp(compute_fbank(Audio(NOISE, 16000), FbankOptions())).mean(axis=0)
    floor = compute_fbank(Audio(0 * NOISE, 16000), FbankOptions(noise_floor=0.05 * 32768))[0]
    np.testing.assert_allclose(np.exp(floor), measured, rtol=0.15)


@pytest.mark.parametrize("frontend", [Frontend(), Frontend(8000, 20, cmvn=True, delta_order=0)])
def test_frontend_steps_compose_to_its_features(frontend):
    features = frontend.compute_features(NOISE)
    steps = frontend.postprocess_cepstra(
        frontend.convert_power_to_cepstra(frontend.compute_power_spectra(NOISE))
    )
    np.testing.assert_allclose(steps, features, atol=1e-3)
    assert features.shape[1] == frontend.dimensions and features.dtype == np.float32


def test_click_is_loudest_in_the_frame_centred_on_it():
    frontend, samples = Frontend(sample_rate=22050), np.zeros(66150, np.float32)
    times = frontend.get_frame_times(300)
    samples[round(times[250] * 22050)] = 1
    assert frontend.compute_features(samples)[:, 0].argmax() == 250


@pytest.mark.parametrize(
    "setting",
    [
        {"sample_rate": 16},
        {"frame_shift": 0.01},
        {"num_ceps": 41},
        {"num_mel_bins": 200},
        {"high_freq": 9000},
        {"delta_order": -1},
        {"noise_floor": np.nan},
    ],
)
def test_invalid_settings_are_rejected(setting):
    with pytest.raises(InputError):
        Frontend(**setting)


def test_resampling_in_blocks_equals_resampling_at_once():
    blocks = resample_blocks(np.array_split(NOISE, 7), 44100, 16000)
    expected = resample(Audio(NOISE, 44100), 16000).samples
    np.testing.assert_allclose(np.concatenate(list(blocks)), expected, atol=1e-6)


@given(st.integers(1, 2000), st.sampled_from([8000, 11025, 32000, 44100, 48000]))
def test_resampled_length_is_predicted(sample_count, rate):
    audio = Audio(NOISE[:sample_count], rate)
    assert count_resampled(audio, 16000) == len(resample(audio, 16000).samples)


def test_constant_offset_gives_the_features_of_silence():
    silence = compute_mfcc(Audio(0 * NOISE[:999], 16000), MfccOptions())
    constant = compute_fbank(Audio(0 * NOISE[:999] + 0.3, 16000), FbankOptions())
    np.testing.assert_allclose(constant, silence[0, 0], atol=1e-5)


def test_deltas_of_a_parabola_and_around_a_gap():
    time = np.arange(30.0)
    track = np.where(time == 20, np.nan, time**2)
    features = add_deltas(track[:, None])
    np.testing.assert_allclose(features[4:16], np.c_[time**2, 2 * time, 2 + 0 * time][4:16])
    assert np.isnan(features).sum(axis=0).tolist() == [1, 5, 9]


def test_splice_strides_and_repeats_the_ends():
    spliced = splice_frames(np.arange(4.0)[:, None], context=1, stride=2)
    assert spliced.tolist() == [[0, 0, 2], [0, 1, 3], [0, 2, 3], [1, 3, 3]]


@given(st.integers(8, 40), st.integers(6, 50))
def test_sliding_normalisation_equals_brute_force(frames, window):
    values = np.random.default_rng(frames).normal(50, 3, (frames, 2))
    values[::5, 0] = np.nan
    result = normalize_features(values, norm_vars=True, window=window)
    for t in range(frames):
        near = values[max(min(t - window // 2, frames - window), 0) :][:window]
        expected = (values[t] - np.nanmean(near, axis=0)) / np.nanstd(near, axis=0)
        np.testing.assert_allclose(result[t], expected, atol=1e-7)
