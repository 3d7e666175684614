"""A pretrained encoder and its trained head, as a function from samples to features."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pyaai.models.encoder.options import SAMPLE_RATE, HeadConfig
from pyaai.models.encoder.pretrained import PretrainedModelSpec
from pyaai.models.encoder.windows import cross_fade, make_ramp, pad_to_frames, plan_windows
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.progress import show_progress

if TYPE_CHECKING:
    from pyaai.training.utterances import TrainingUtterance

BATCH_SECONDS = 120

Runner: TypeAlias = Callable[[list[Vector]], list[Matrix]]
"""Computes (frames, width) features for each (frames * HOP,) window."""


@dataclass(frozen=True)
class FeatureExtractor:
    """Without a `head_config`, the features are the encoder's `layers`, concatenated."""

    pretrained: PretrainedModelSpec
    layers: tuple[int, ...]
    head_config: HeadConfig | None = None
    weights: dict[str, Matrix] = field(default_factory=dict)

    def extract_features(self, samples: Vector, device: str = "cpu") -> Matrix:
        """Turn level-normalized `samples` into (frames, width), frame n at n / FRAME_RATE s."""
        return next(self.iter_features([samples], device))

    def iter_features(self, recordings: Iterable[Vector], device: str = "cpu") -> Iterator[Matrix]:
        """Yield `extract_features` of each of `recordings`, batching short ones together."""
        if device not in self._runners:
            # Describing a model file should not import onnxruntime or torch.
            from pyaai.models.encoder.runners import create_runner

            self._runners[device] = create_runner(self, device)
        return run_in_windows(self._runners[device], recordings)

    def iter_utterances(
        self, utterances: Sequence["TrainingUtterance"], device: str = "cpu"
    ) -> Iterator[tuple["TrainingUtterance", Matrix]]:
        """Yield each of `utterances` with its features, showing progress."""
        features = self.iter_features((utterance.samples for utterance in utterances), device)
        return zip(show_progress(utterances, desc="encoding"), features, strict=True)

    @cached_property
    def _runners(self) -> dict[str, Runner]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the loaded networks, which a worker process rebuilds at its first use."""
        return {item.name: getattr(self, item.name) for item in fields(self)}


def run_in_windows(runner: Runner, recordings: Iterable[Vector]) -> Iterator[Matrix]:
    """Split each of `recordings` into windows, run `runner` on them, and yield the joined rows."""
    for batch in _group_by_duration(map(pad_to_frames, recordings)):
        windows = [[samples[span] for span in plan_windows(samples)] for samples in batch]
        outputs = iter(runner(list(itertools.chain(*windows))))
        for recording_windows in windows:
            pieces = list(itertools.islice(outputs, len(recording_windows)))
            yield np.concatenate(cross_fade(pieces, make_ramp()))


def _group_by_duration(recordings: Iterable[Vector]) -> Iterator[Sequence[Vector]]:
    batch: list[Vector] = []
    for samples in recordings:
        batch.append(samples)
        if sum(map(len, batch)) >= BATCH_SECONDS * SAMPLE_RATE:
            yield batch
            batch = []
    if batch:
        yield batch
