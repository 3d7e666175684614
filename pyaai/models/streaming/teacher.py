"""The model that a streaming network is distilled from, with its tracks cached on disk."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.formats.dataclass_file import read_dataclass, write_dataclass
from pyaai.formats.track import Track
from pyaai.models.base import Model
from pyaai.signal.resample import resample
from pyaai.training.utterances import SAMPLE_RATE, TrainingUtterance
from pyaai.utils.arrays import Vector
from pyaai.utils.progress import show_progress

# The audio of one call of `Teacher.invert_batch`.
BATCH_SECONDS = 240


@dataclass(frozen=True)
class Teacher:
    """A model of any system, and where its tracks are cached.

    Attributes:
        model: The teacher. Its output for unnamed speakers is the student's target.
        digest: A hash of the model file, so that one directory can serve several teachers.
        invert_batch: Inverts recordings at the model's sample rate, for an unnamed speaker.
        cache_directory: Holds one file for each recording, named by a hash of its samples.
    """

    model: Model
    digest: str
    invert_batch: Callable[[Sequence[Vector]], list[Track]]
    cache_directory: Path

    def fill_cache(self, utterances: Sequence[TrainingUtterance]) -> None:
        """Invert those `utterances` that are not in the cache yet."""
        self.cache_directory.mkdir(parents=True, exist_ok=True)
        missing = [item for item in utterances if not self._get_cache_path(item).exists()]
        # Sorting minimizes the padding in each batch.
        missing.sort(key=lambda item: len(item.samples))
        ends = itertools.accumulate(len(item.samples) for item in missing)
        batches: dict[int, list[TrainingUtterance]] = {}
        for item, end in zip(missing, ends, strict=True):
            batches.setdefault(end // (BATCH_SECONDS * SAMPLE_RATE), []).append(item)
        rate = self.model.inverter.sample_rate
        for batch in show_progress(batches.values(), desc="running the teacher"):
            recordings = [resample(Audio(item.samples, SAMPLE_RATE), rate) for item in batch]
            tracks = self.invert_batch([audio.samples for audio in recordings])
            for item, track in zip(batch, tracks, strict=True):
                write_dataclass(self._get_cache_path(item), track)

    def read_track(self, utterance: TrainingUtterance) -> Track:
        """Return the teacher's track of `utterance`, which `fill_cache` has stored."""
        return read_dataclass(self._get_cache_path(utterance), Track)

    def _get_cache_path(self, utterance: TrainingUtterance) -> Path:
        digest = hashlib.sha256(self.digest.encode())
        digest.update(np.ascontiguousarray(utterance.samples).data)
        return self.cache_directory / f"{digest.hexdigest()[:32]}.track"
