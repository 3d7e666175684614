import numpy as np

from pyaai.models.encoder.parallel_speech import append_average_targets, find_warping_path
from pyaai.models.encoder.speakers import fit_normalizers
from pyaai.training.utterances import EMA_HOP, TrainingUtterance


def test_the_warping_path_follows_a_known_alignment():
    expected = np.array([0, 0, 0, 1, 2, 3, 3, 4])
    costs = np.abs(expected[:, None] - np.arange(5)).astype(float)
    np.testing.assert_array_equal(find_warping_path(costs, 0.15), expected)
    np.testing.assert_array_equal(find_warping_path(costs.T.copy(), 0.15), [1, 3, 4, 5.5, 7])


def test_the_average_cancels_opposite_habits_of_speakers_with_different_rates():
    def make_utterance(speaker, seconds, habit):
        phase = np.linspace(0, 2 * np.pi, seconds * 16000)
        samples = 0.05 * np.sin(np.cumsum(0.8 + 0.6 * np.sin(3 * phase)))
        phase = np.linspace(0, 2 * np.pi, len(samples) // EMA_HOP + 2)
        ema = np.column_stack([np.sin(3 * phase), np.cos(3 * phase) + habit * np.sin(phase)])
        return TrainingUtterance(speaker, samples.astype("f"), ema.astype("f"))

    utterances = [make_utterance("a", 3, 0.6), make_utterance("b", 4, -0.6)]
    for utterance in append_average_targets(utterances, ["g", "g"], fit_normalizers(utterances)):
        shared = np.cos(3 * np.linspace(0, 2 * np.pi, len(utterance.ema)))
        assert np.corrcoef(utterance.ema[:, 1], shared)[0, 1] < 0.9
        assert np.corrcoef(utterance.ema[:, 3], shared)[0, 1] > 0.98
