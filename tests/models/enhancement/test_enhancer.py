from dataclasses import replace

import numpy as np
import pytest
import torch

from pyaai.formats.audio import Audio
from pyaai.models.enhancement.frontend import EnhancerFrontend, NoisyFeatures
from pyaai.models.enhancement.options import (
    EnhancerConfig,
    EnhancerOptions,
    EnhancerTrainingOptions,
    LossOptions,
)
from pyaai.models.enhancement.system import load_enhancer
from pyaai.models.enhancement.training import EnhancerModule, train_enhancer
from pyaai.models.feedforward.multi_condition import read_speech
from pyaai.models.serialization import save_dataclass
from pyaai.signal.frontend import Frontend
from pyaai.signal.mixing import Condition, NoiseBank
from pyaai.signal.resample import resample
from pyaai.simulator.noises import generate_noises

FRONTEND = Frontend(sample_rate=8000, frame_length=20, num_mel_bins=23, cmvn=True, delta_order=0)
SMALL_CONFIG = EnhancerConfig(hidden=(48, 48, 48))
PAPER_CONFIG = replace(
    SMALL_CONFIG, output="direct", noise_aware=False, context=1, window=20, multi_task=False
)


@pytest.fixture(scope="module")
def speech(small_corpus):
    return list(read_speech(small_corpus / "train", FRONTEND).values())


@pytest.fixture(scope="module")
def noises():
    return NoiseBank({"pink": resample(generate_noises()["pink"], 8000).samples}, 8000)


@pytest.fixture(
    scope="module", params=[(SMALL_CONFIG, 0.35), (PAPER_CONFIG, 0)], ids=["mask", "direct"]
)
def enhancer(request, speech, noises):
    config, compression = request.param
    training = EnhancerTrainingOptions(epochs=5, batch_size=128, warmup_steps=10)
    options = EnhancerOptions(config, loss=LossOptions(compression), training=training)
    return train_enhancer(speech[2:], speech[1:2], noises, FRONTEND, options)


@pytest.fixture(scope="module")
def mixture(speech, noises):
    return noises.add_noise(speech[0], Condition("pink", 0), "unseen")


def prepare_samples(samples):
    return FRONTEND.prepare_samples(Audio(samples, 8000))


def test_enhancement_reduces_the_mfcc_and_waveform_errors(enhancer, mixture):
    clean, noisy = (
        FRONTEND.compute_cepstra(prepare_samples(part)) for part in (mixture.speech, mixture.noisy)
    )
    enhanced = enhancer.compute_cepstra(prepare_samples(mixture.noisy))
    assert np.mean((enhanced - clean) ** 2) < 0.85 * np.mean((noisy - clean) ** 2)
    audio = enhancer.enhance(Audio(mixture.noisy, 8000)).samples
    assert np.var(audio - mixture.speech) < 0.8 * np.var(mixture.noisy - mixture.speech)


@pytest.mark.parametrize(("length", "rate"), [(1, 8000), (777, 8000), (9999, 44100), (70001, 8000)])
def test_audio_keeps_its_length_rate_and_level(enhancer, mixture, length, rate):
    samples = np.resize(mixture.noisy, length)
    loud, quiet = (enhancer.enhance(Audio(gain * samples, rate)) for gain in (1, 0.25))
    assert (len(loud.samples), loud.rate) == (length, rate)
    np.testing.assert_allclose(0.25 * loud.samples, quiet.samples, atol=1e-4)


def test_silence_stays_silent(enhancer):
    silence = np.zeros(4000, np.float32)
    assert not enhancer.enhance(Audio(silence, 8000)).samples.any()
    assert np.isfinite(enhancer.compute_log_spectra(silence)).all()


def test_a_mask_floor_of_one_is_the_identity(enhancer, mixture):
    passthrough = replace(enhancer, config=replace(enhancer.config, least_gain=1))
    enhanced = passthrough.enhance(Audio(mixture.noisy, 8000)).samples
    assert np.allclose(enhanced, mixture.noisy, atol=1e-5) == (enhancer.config.output == "mask")


def test_torch_numpy_and_the_file_agree(enhancer, mixture, tmp_path):
    samples = prepare_samples(mixture.noisy)
    save_dataclass(tmp_path / "copy.se", enhancer)
    copy = load_enhancer(tmp_path / "copy.se")
    noisy = NoisyFeatures(*map(torch.tensor, enhancer.enhancer_frontend.extract_features(samples)))
    torch_cepstra = EnhancerModule(enhancer, torch.device("cpu"))(noisy).cepstra.detach()
    np.testing.assert_allclose(torch_cepstra, copy.compute_cepstra(samples), atol=0.01)
    assert copy.fingerprint == enhancer.fingerprint


def test_an_all_ones_mask_gives_the_mfccs_of_the_front_end(speech):
    enhancer_frontend, samples = (
        EnhancerFrontend(FRONTEND, replace(SMALL_CONFIG, multi_task=False)),
        prepare_samples(speech[0]),
    )
    noisy = enhancer_frontend.extract_features(samples)
    outputs = np.hstack([np.full_like(noisy.power, 30), np.zeros_like(noisy.power)])
    cepstra = enhancer_frontend.decoder.decode(outputs, noisy).cepstra
    np.testing.assert_allclose(cepstra, FRONTEND.compute_cepstra(samples), atol=0.05)
