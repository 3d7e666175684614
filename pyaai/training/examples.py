"""Training examples: the features and the targets of whole utterances."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pyaai.errors import InputError
from pyaai.training.normalization import ColumnStatistics
from pyaai.utils.arrays import Matrix


class Example(NamedTuple):
    """One utterance: (frames, features) inputs, and (frames, targets) outputs, NaN if missing."""

    features: Matrix
    targets: Matrix


ExampleSource: TypeAlias = Callable[[np.random.Generator], Iterable[Example]]
"""Returns the utterances of one epoch in a random order. It may augment them on every call."""


def make_shuffled_source(examples: Sequence[Example]) -> ExampleSource:
    """Return a source that yields `examples` in a new random order in every epoch."""
    return lambda rng: (examples[index] for index in rng.permutation(len(examples)))


def compute_statistics(examples: Iterable[Example]) -> tuple[ColumnStatistics, ColumnStatistics]:
    """Return the column statistics of the features, and those of the targets, of `examples`."""
    statistics: list[ColumnStatistics] = []
    for example in examples:
        statistics = statistics or [ColumnStatistics.zeros(matrix.shape[1]) for matrix in example]
        for accumulator, matrix in zip(statistics, example, strict=True):
            accumulator.add(matrix)
    if not statistics:
        raise InputError("the training set has no utterances")
    return statistics[0], statistics[1]
