"""Track generation: smoothness, delta weights, and prediction in blocks."""

import dataclasses

import numpy as np
import pytest
from scipy.signal import welch

from pyaai.models.hmm import system as system_module
from pyaai.models.hmm.gaussians import Gaussians
from pyaai.models.hmm.options import GenerationOptions
from pyaai.models.hmm.system import HmmSystem
from pyaai.models.hmm.topology import Topology
from pyaai.models.hmm.two_stream import Hmm
from pyaai.signal.frontend import Frontend
from pyaai.signal.mlpg import generate_track
from pyaai.tables.kinds import Posterior

STATE_COUNT, FRAME_COUNT = 20, 900
FEATURES = np.zeros((FRAME_COUNT, 1))


@pytest.fixture
def system():
    rng, scales = np.random.default_rng(0), np.array([2, 0.3, 0.1])
    means = rng.normal([50, 0, 0], scales, (STATE_COUNT, 3))
    gaussians = Gaussians(means, rng.uniform(0.1, 0.6, means.shape) * scales**2)
    return HmmSystem(Frontend(), Hmm(Topology.from_state_count(STATE_COUNT), gaussians, gaussians))


@pytest.fixture
def posterior():
    states = np.random.default_rng(1).integers(STATE_COUNT, size=FRAME_COUNT // 6)
    return Posterior.from_alignment(states.repeat(6))


def measure_velocity_power_above_15_hz(track):
    frequencies, power = welch(np.diff(track[:, 0]), 100)
    return power[frequencies > 15].sum() / power.sum()


def test_default_options_remove_the_noise_that_mlpg_passes(system, posterior):
    smoothed = dataclasses.replace(system, generation=GenerationOptions())
    plain_track, smooth_track = (
        s.generate(FEATURES, FEATURES, posterior) for s in (system, smoothed)
    )
    assert measure_velocity_power_above_15_hz(plain_track) > 0.3
    assert measure_velocity_power_above_15_hz(smooth_track) < 0.03
    assert smooth_track.mean() == pytest.approx(plain_track.mean(), abs=0.2)


@pytest.mark.parametrize(
    ("generation", "weight"), [(None, 1), (GenerationOptions(low_pass=0, delta_weight=0.25), 0.25)]
)
def test_unfiltered_track_is_mlpg_with_weighted_deltas(system, posterior, generation, weight):
    stream = system.hmm.articulatory
    variances = stream.variances[posterior.ids] / [1, weight, weight]
    expected = generate_track(stream.means[posterior.ids], variances)
    system = dataclasses.replace(system, generation=generation)
    np.testing.assert_allclose(system.generate(FEATURES, FEATURES, posterior), expected, atol=1e-4)


def test_block_size_does_not_affect_the_prediction(system, posterior, monkeypatch):
    system = dataclasses.replace(system, generation=GenerationOptions())
    expected = system.predict(FEATURES, posterior)
    monkeypatch.setattr(system_module, "FRAMES_PER_PREDICTION_BLOCK", 77)
    np.testing.assert_array_equal(system.predict(FEATURES, posterior), expected)


@pytest.mark.parametrize("frame_count", [1, 2, 5])
def test_smoothing_preserves_a_constant_of_any_length(frame_count):
    gaussians = Gaussians(np.array([[50.0, 0, 0]]), np.ones((1, 3)))
    hmm = Hmm(Topology.from_state_count(1), gaussians, gaussians)
    system = HmmSystem(Frontend(), hmm, generation=GenerationOptions())
    features, posterior = FEATURES[:frame_count], Posterior.from_alignment(np.zeros(frame_count))
    np.testing.assert_allclose(system.generate(features, features, posterior), 50, atol=1e-4)
