import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.training.normalization import (
    ColumnStatistics,
    average_normalizers,
    fit_speaker_normalizers,
)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_statistics_of_blocks_equal_numpy_on_the_whole_matrix(seed, block_count):
    rng = np.random.default_rng(seed)
    values = rng.normal(50, 3, (40, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    statistics = ColumnStatistics.zeros(3)
    for block in np.array_split(values, block_count):
        statistics.add(block)

    normalizer = statistics.fit_standard_normalizer()
    expected = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    np.testing.assert_allclose(normalizer.normalize(values), expected, atol=1e-4)
    np.testing.assert_allclose(normalizer.denormalize(expected), values, atol=1e-4)
    on_tensors = normalizer.to_device(torch.device("cpu")).normalize(torch.from_numpy(values))
    np.testing.assert_allclose(on_tensors, expected, atol=1e-4)
    bounded = statistics.fit_sigmoid_normalizer().normalize(values)
    np.testing.assert_allclose(np.nanmin(bounded, axis=0), 0.1, atol=1e-5)
    np.testing.assert_allclose(np.nanmax(bounded, axis=0), 0.9, atol=1e-5)


UTTERANCES = [
    ("b", np.array([[0.0, np.nan, 5], [2, np.nan, 5]])),
    ("a", np.array([[10.0, 1, 0], [14, 3, 2]])),
    ("b", np.array([[4.0, np.nan, 5], [6, np.nan, 5]])),
]


def test_an_absent_channel_is_nan_or_an_error():
    normalizers = fit_speaker_normalizers(UTTERANCES, allow_missing=True)
    assert list(normalizers) == ["a", "b"]
    np.testing.assert_allclose(normalizers["b"].offset, [3, np.nan, 5])
    np.testing.assert_allclose(normalizers["b"].scale, [5**0.5, np.nan, 1])
    np.testing.assert_allclose(average_normalizers(normalizers.values()).offset, [7.5, 2, 3])
    with pytest.raises(InputError, match="speaker b: column 2"):
        fit_speaker_normalizers(UTTERANCES)


def test_the_within_utterance_scale_ignores_offsets_between_utterances():
    normalizers = fit_speaker_normalizers(UTTERANCES, allow_missing=True, within_utterance=True)
    np.testing.assert_allclose(normalizers["b"].offset, [3, np.nan, 5])
    np.testing.assert_allclose(normalizers["b"].scale, [1, np.nan, 0])
