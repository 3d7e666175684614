import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.models.encoder.adaptation import adapt_head
from pyaai.models.encoder.affine import Affine
from pyaai.models.encoder.speakers import build_reference_normalizer
from pyaai.models.encoder.system import SpeakerHead
from pyaai.training.examples import Example
from pyaai.training.normalization import Normalizer

WEIGHTS = np.random.default_rng(0).standard_normal((20, 2))
NORMALIZER = Normalizer(np.array([30.0, -5.0]), np.array([1.0, 4.0]))
PRIOR = SpeakerHead(NORMALIZER, Affine(WEIGHTS, np.zeros(2)), Affine(0 * WEIGHTS, np.zeros(2)))


def make_examples(count, frame_count, weights, seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((count, frame_count, 20))
    noise = 0.5 * rng.standard_normal((count, frame_count, 2))
    return list(map(Example, features, NORMALIZER.denormalize(features @ weights + noise)))


def test_adaptation_learns_a_new_speaker_with_calibrated_deviations():
    examples = make_examples(12, 100, -WEIGHTS, seed=1)
    examples[0].targets[:30] = np.nan
    head = adapt_head(PRIOR, examples, 0)
    [(features, targets)] = make_examples(1, 5000, -WEIGHTS, seed=2)
    errors = head.predict_positions(features, 0) - targets
    np.testing.assert_allclose(errors.std(axis=0), [0.5, 2], rtol=0.07)
    assert 0.89 < np.mean(np.abs(errors) < 1.645 * head.predict_deviations(features)) < 0.94


def test_too_little_data_leaves_a_good_prior_unchanged():
    head = adapt_head(PRIOR, make_examples(4, 5, WEIGHTS, seed=1), 0)
    assert np.abs(head.mean.weights - WEIGHTS).max() < 0.15


def test_one_utterance_is_refused():
    with pytest.raises(InputError, match="at least two"):
        adapt_head(PRIOR, make_examples(1, 100, WEIGHTS, seed=1), 0)


def test_registration_removes_each_speakers_origin_and_fills_missing_sensors():
    channels = ("upper_lip_x", "upper_lip_z", "jaw_x", "jaw_z", "tongue_tip_x", "tongue_tip_z")
    anatomy = np.array([0, 0, -10, -20, -30, -2.0])
    first, second = anatomy + np.tile([50, 7], 3), anatomy + np.tile([-4, 90], 3)
    is_absent = np.array([0, 0, 1, 1, 0, 0], bool)
    normalizers = {
        "a": Normalizer(first, np.ones(6)),
        "b": Normalizer(np.where(is_absent, np.nan, second), np.where(is_absent, np.nan, 3)),
    }
    average = build_reference_normalizer(normalizers, channels, "average")
    np.testing.assert_allclose(average.offset, anatomy, atol=1e-5)
    np.testing.assert_allclose(average.scale, [2, 2, 1, 1, 2, 2])
    completed = build_reference_normalizer(normalizers, channels, "b")
    np.testing.assert_allclose(completed.offset, second, atol=1e-5)
    np.testing.assert_allclose(completed.scale, [3, 3, 1, 1, 3, 3])
