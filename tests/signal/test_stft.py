import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyaai.signal.stft import Stft, compute_power


@given(st.integers(1, 700), st.integers(1, 40), st.integers(0, 100), st.integers(0, 90))
def test_synthesis_inverts_analysis(sample_count, shift, extra_length, centre):
    stft = Stft(2 * shift + extra_length, shift, centre)
    signal = np.random.default_rng(0).normal(size=sample_count).astype(np.float32)
    np.testing.assert_allclose(stft.filter(signal, lambda *_: 0.5), signal / 2, atol=1e-4)


def test_gains_apply_to_the_frames_with_their_indices():
    stft, ones = Stft(32, 8), np.ones(4000, np.float32)
    filtered = stft.filter(ones, lambda frames, _: (frames - stft.lead < 300)[:, None])
    np.testing.assert_allclose(filtered[: 300 * 8 - 16], 1, atol=1e-5)
    assert not filtered[300 * 8 + 16 :].any()


def test_one_frame_is_centered_on_the_given_sample():
    stft, impulse = Stft(256, 80, centre=100), np.zeros(2000, np.float32)
    impulse[100 + 7 * 80] = 1
    energies = compute_power(stft.analyse(impulse)).sum(axis=1)[stft.lead :]
    assert energies.argmax() == 7
    np.testing.assert_allclose(energies[6], energies[8], rtol=1e-4)


def test_white_noise_has_its_variance_in_every_bin():
    noise = np.random.default_rng(0).normal(0, 3, 100_000)
    np.testing.assert_allclose(compute_power(Stft(64, 16).analyse(noise)).mean(axis=0), 9, rtol=0.1)


@given(st.integers(1, 3000), st.integers(1, 9), st.integers(0, 300))
def test_filtering_in_place_equals_a_frame_by_frame_inverse(sample_count, shift, extra_length):
    stft, rng = Stft(2 * shift + extra_length, shift), np.random.default_rng(0)
    signal = rng.normal(size=sample_count).astype(np.float32)
    spectra = stft.analyse(signal)
    gains = rng.random(spectra.shape)
    window = np.hanning(stft.length + 1)[:-1]
    window /= np.sqrt(np.mean(window**2))
    total, weights = np.zeros((2, len(spectra) * shift + stft.length))
    for index, frame in enumerate(np.fft.irfft(spectra * gains, stft.length, norm="ortho")):
        total[index * shift :][: stft.length] += frame * window
        weights[index * shift :][: stft.length] += window**2
    span = slice(stft.length // 2 + shift, stft.length // 2 + shift + sample_count)

    stft.filter(signal, lambda indices, _: gains[indices], out=signal)
    np.testing.assert_allclose(signal, total[span] / weights[span], atol=1e-4)
