import numpy as np
import pytest
import scipy.signal
import torch

from pyaai.signal.bandwidth import is_narrow_band
from pyaai.signal.level import normalize_level
from pyaai.signal.mixing import NoiseBank
from pyaai.training.augmentation import Augmenter, add_reverberation, shift_formants
from pyaai.training.augmentation_options import AugmentationOptions, CropOptions
from pyaai.training.crops import CropSampler
from pyaai.training.utterances import EMA_HOP, TrainingUtterance, store_utterances

RATE = 16000


def make_sine(frequency, sample_indices):
    return np.sin(2 * np.pi * frequency * sample_indices / RATE).astype(np.float32)


def augment_samples(samples, noises=None, **options):
    torch.manual_seed(0)
    augmenter = Augmenter(AugmentationOptions(**{"hiss": 0, "telephone": 0, **options}), noises)
    return augmenter(torch.from_numpy(samples)).numpy()


@pytest.mark.parametrize("frame_rate", [50, 100])
@pytest.mark.parametrize("seconds", [0.4, 2.0, 9.0])
def test_ema_stays_aligned_through_speed_changes_splices_and_pauses(seconds, frame_rate):
    length, hop = round(seconds * RATE), RATE // frame_rate
    ema = make_sine(11, np.arange(length // EMA_HOP + 2) * EMA_HOP)[:, None]
    utterances = store_utterances([TrainingUtterance("a", make_sine(11, np.arange(length)), ema)])
    sampler = CropSampler(utterances, CropOptions(speed=0.3, splice=0.5, pause=0.5), frame_rate)
    batch = sampler.draw_batch(np.random.default_rng(0), 20)
    assert batch.samples.shape == (20, 2.56 * RATE)
    for samples, targets in zip(batch.samples, batch.targets[..., 0], strict=True):
        frames = np.flatnonzero(np.isfinite(targets))[1:]
        # An offset of 3 ms would lower this to 0.98.
        assert np.corrcoef(samples[::hop][frames], targets[frames])[0, 1] > 0.99


@pytest.mark.parametrize("fraction", [0, 1])
def test_telephone_examples_are_detected_as_telephone_band(fraction):
    noise = np.random.default_rng(0).standard_normal((1, 3 * RATE), np.float32)
    assert is_narrow_band(augment_samples(noise, telephone=fraction)[0], RATE) == bool(fraction)


def test_noise_is_added_to_the_given_fraction_at_the_given_snr():
    noises = NoiseBank({"hum": make_sine(1000, np.arange(RATE))}, RATE)
    speech = np.tile(make_sine(300, np.arange(RATE)), (60, 1))
    magnitudes = np.abs(
        np.fft.rfft(augment_samples(speech, noises, noise_fraction=0.5, min_snr=7, max_snr=7))
    )
    snrs = 20 * np.log10(magnitudes[:, 300] / magnitudes[:, 1000])
    assert 20 < (snrs < 40).sum() < 40
    np.testing.assert_allclose(snrs[snrs < 40], 7, atol=0.1)


def test_babble_is_made_of_the_other_examples():
    speech = np.stack([make_sine(200 * n, np.arange(RATE)) for n in range(1, 9)])
    power = np.abs(np.fft.rfft(augment_samples(speech, babble=1, min_snr=0, max_snr=0)[7])) ** 2
    assert power[400:1500].sum() == pytest.approx(power[1600], rel=0.02)


def test_the_level_is_within_3_db_of_the_level_at_inference():
    noise = np.random.default_rng(0).standard_normal((8, RATE), np.float32)
    for row in augment_samples(noise * np.hanning(RATE).astype("f"), equalizer=6):
        assert abs(20 * np.log10(row.std() / normalize_level(row, RATE).std())) < 3.2


@pytest.mark.parametrize("factor", [0.85, 1.2])
def test_a_formant_shift_moves_the_resonance_and_keeps_the_pitch(factor):
    pulses = (np.arange(RATE) % 160 == 0).astype(float)
    vowel = scipy.signal.lfilter(*scipy.signal.iirpeak(2000, 4, fs=RATE), pulses).astype("f")
    shifted = shift_formants(torch.from_numpy(vowel)[None], torch.tensor([[factor]]))[0].numpy()
    power = np.abs(np.fft.rfft(shifted)) ** 2
    assert power.argmax() == pytest.approx(2000 * factor, abs=110)
    assert power[::100].sum() > 0.98 * power.sum()


def test_reverberation_is_causal_and_decays():
    impulses = torch.zeros(16, 2 * RATE)
    impulses[:, 1000] = 1
    torch.manual_seed(0)
    energy = add_reverberation(impulses).square().numpy()
    np.testing.assert_allclose(energy.sum(axis=1), 1, rtol=1e-3)
    assert energy[:, :1000].sum() < 1e-9
    assert (energy.argmax(axis=1) == 1000).all()
    assert (energy[:, 1000 + RATE // 2 :].sum(axis=1) < 2e-3).all()


@pytest.mark.parametrize(("balance", "expected"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_speaker_balance_sets_how_often_a_speaker_is_drawn(balance, expected):
    samples, ema = np.zeros(RATE, np.float32), np.zeros((RATE // EMA_HOP + 2, 1), np.float32)
    utterances = [TrainingUtterance(speaker, samples, ema) for speaker in "abbbbbbbbb"]
    options = CropOptions(crop_seconds=0.5, speed=0, speaker_balance=balance)
    speakers = CropSampler(utterances, options, 50).draw_batch(np.random.default_rng(0), 600)[0]
    assert speakers.count("a") / 600 == pytest.approx(expected, abs=0.05)
