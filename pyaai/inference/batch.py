"""Inversion of the inputs of one run, such that a failed input does not stop the others."""

import functools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio, Recording, read_audio
from pyaai.formats.track import Track
from pyaai.inference.inputs import InputRecording
from pyaai.inference.pipeline import invert_batch, invert_samples
from pyaai.inference.recordings import open_resampled, resample_audio
from pyaai.models.base import BatchingInverter, InversionOptions, Model
from pyaai.signal.level import Samples
from pyaai.tables.kinds import RECORDING
from pyaai.tables.locations import Loader
from pyaai.utils.arrays import Vector

# Recordings up to the first length are batched, until they total the second or the count.
MAX_BATCHED_RECORDING_SECONDS = 30
MAX_BATCH_SECONDS = 240
MAX_BATCH_SIZE = 64


@dataclass(frozen=True)
class InversionJob:
    """An `input` and the `options` to invert it with."""

    input: InputRecording
    options: InversionOptions


JobOutcome = tuple[InversionJob, Track | InputError]


class BatchInverter(ExitStack):
    """Inverts inputs from files, archives and commands with `model`. Use it in a `with` block."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        # The output of a command is kept while consecutive segments refer to it.
        self._load = functools.lru_cache(maxsize=1)(self.enter_context(Loader(RECORDING)).load)
        # A pipe can be read only once, but pages and MVIEW files need its audio a second time.
        self._read_pipe = functools.cache(lambda path: Path(path).read_bytes())

    def get_recording(self, item: InputRecording) -> Recording:
        """Return the path or the content of the audio file of `item`."""
        recording = self._load(item.location) if item.is_from_script else item.location
        if not isinstance(recording, bytes) and _is_pipe(recording):
            return self._read_pipe(recording)
        return recording

    def load_audio(self, item: InputRecording) -> Audio:
        """Return the audio of `item` at its own sample rate."""
        return read_audio(self.get_recording(item), item.channel, item.span)

    def invert_all(self, jobs: Iterable[InversionJob]) -> Iterator[JobOutcome]:
        """Yield each of `jobs` in order, with its track or its error."""
        rate, batch = self._model.inverter.sample_rate, list[tuple[InversionJob, Vector]]()
        can_batch = isinstance(self._model.inverter, BatchingInverter)
        for job in jobs:
            outcome = None
            try:
                with self._open_samples(job.input) as samples:
                    if can_batch and len(samples) <= MAX_BATCHED_RECORDING_SECONDS * rate:
                        batch.append((job, samples[:]))
                    else:
                        outcome = self._invert_one(job, samples)
            except InputError as error:
                outcome = job, error
            is_full = sum(len(samples) for _, samples in batch) >= MAX_BATCH_SECONDS * rate
            if outcome or is_full or len(batch) == MAX_BATCH_SIZE:
                yield from self._invert_together(batch)
                batch = []
            if outcome:
                yield outcome
        yield from self._invert_together(batch)

    @contextmanager
    def _open_samples(self, item: InputRecording) -> Iterator[Samples]:
        with ExitStack() as stack:
            # The audio reader names a file itself.
            is_file = not (item.is_from_script or isinstance(self.get_recording(item), bytes))
            with nullcontext() if is_file else error_context(item.display_name):
                samples: Samples
                if item.span is None:
                    opened = open_resampled(self._model, self.get_recording(item), item.channel)
                    samples = stack.enter_context(opened)
                else:
                    samples = resample_audio(self._model, self.load_audio(item))
            yield samples

    def _invert_together(self, batch: list[tuple[InversionJob, Vector]]) -> Iterator[JobOutcome]:
        if not batch:
            return
        jobs, recordings = zip(*batch, strict=True)
        try:
            tracks = invert_batch(self._model, recordings, [job.options for job in jobs])
        except InputError:
            # The error does not say which input caused it, so each is inverted on its own.
            yield from (self._invert_one(job, samples) for job, samples in batch)
            return
        yield from zip(jobs, tracks, strict=True)

    def _invert_one(self, job: InversionJob, samples: Samples) -> JobOutcome:
        try:
            with error_context(job.input.display_name):
                return job, invert_samples(self._model, samples, job.options)
        except InputError as error:
            return job, error


def _is_pipe(path: str | Path) -> bool:
    return os.path.exists(path) and Path(path).is_fifo()
