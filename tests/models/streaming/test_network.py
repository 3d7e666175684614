"""The torch network, with random weights."""

import numpy as np
import pytest
import torch

from pyaai.models.streaming import timing
from pyaai.models.streaming.config import CausalNetworkConfig
from pyaai.models.streaming.network import (
    AVERAGE_STEPS,
    CausalNetwork,
    History,
    InversionModule,
    compute_moving_average,
)


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    return InversionModule(CausalNetwork(CausalNetworkConfig(), 2, 3), 1).eval()


def make_noise(seconds, seed=0):
    rng = np.random.default_rng(seed)
    count = round(seconds * timing.SAMPLE_RATE)
    envelope = 1.1 + np.sin(np.arange(count) / 700)
    return torch.tensor(0.05 * envelope * rng.standard_normal(count), dtype=torch.float32)


@torch.no_grad()
def invert(module, samples):
    return module(samples[None])[0][0].numpy()


def test_moving_average_matches_its_definition():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(300, 2)), rng.uniform(0.1, 1, (300, 1))
    actual = compute_moving_average(
        torch.tensor(values[None]), torch.tensor(weights[None]), History()
    )
    for step in (0, 5, 127, 128, 299):
        window = slice(max(step + 1 - AVERAGE_STEPS, 0), step + 1)
        expected = np.average(values[window], axis=0, weights=weights[window, 0])
        np.testing.assert_allclose(actual[0, step], expected)


def test_frame_depends_on_exactly_the_stated_lookahead(module):
    samples, frame = make_noise(1), 40
    end = frame * timing.HOP_SAMPLES + timing.LOOKAHEAD_SAMPLES
    expected = invert(module, samples)
    changed = torch.cat([samples[:end], make_noise(0.5, seed=1)])
    np.testing.assert_allclose(
        invert(module, changed)[: frame + 2], expected[: frame + 2], atol=1e-5
    )
    changed[end - 40 : end] = 1
    assert np.abs(invert(module, changed)[frame] - expected[frame]).max() > 1e-4
    assert timing.LOOKAHEAD_SAMPLES / timing.SAMPLE_RATE <= 0.06


@pytest.mark.parametrize("gain", [1e-3, 32768])
def test_output_is_independent_of_the_gain(module, gain):
    samples = make_noise(1)
    np.testing.assert_allclose(
        invert(module, gain * samples)[:-8], invert(module, samples)[:-8], atol=1e-3
    )


def test_audio_older_than_six_seconds_has_no_effect(module):
    recent = make_noise(6.5)
    tracks = [
        invert(module, torch.cat([past, recent]))[700:]
        for past in (torch.zeros(16000), 100 * make_noise(1, seed=1))
    ]
    np.testing.assert_allclose(*tracks, atol=1e-5)


def test_padded_batch_equals_single_recordings_and_is_differentiable(module):
    waveforms = torch.stack([make_noise(0.6), make_noise(0.6, seed=1)]).requires_grad_()
    lengths = torch.tensor([9600, 5001])
    positions, frame_counts = module(waveforms, lengths)
    assert frame_counts.tolist() == [61, 32]
    expected = invert(module, waveforms[1, :5001])
    np.testing.assert_allclose(positions[1, :32].detach(), expected, atol=1e-5)
    assert not positions[1, 32:].any()
    positions.square().sum().backward()
    assert waveforms.grad.isfinite().all()
    assert waveforms.grad[1, :5001].any()
    assert not waveforms.grad[1, 5001:].any()


def test_bfloat16_autocast_gives_nearly_the_same_output(module):
    samples = make_noise(0.3)
    with torch.autocast("cpu", torch.bfloat16):
        actual = invert(module, samples)
    np.testing.assert_allclose(actual, invert(module, samples), atol=0.02)
