"""Audio at a model's sample rate, spooled to a temporary file when it is too long for memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from pyaai.formats.audio import Audio, Recording, open_audio_stream
from pyaai.models.base import Model
from pyaai.signal.resample import resample_blocks
from pyaai.utils.arrays import Vector
from pyaai.utils.files import temporary_file_errors

MAX_BYTES_IN_MEMORY = 2**24
SAMPLE_BYTES = np.dtype(np.float32).itemsize


@dataclass(frozen=True)
class SampleFile:
    """`sample_count` float32 samples in `file`, which are read by slicing."""

    file: IO[bytes]
    sample_count: int

    def __len__(self) -> int:
        return self.sample_count

    def __getitem__(self, span: slice) -> Vector:
        start, stop, _ = span.indices(self.sample_count)
        self.file.seek(start * SAMPLE_BYTES)
        return np.frombuffer(self.file.read(max(stop - start, 0) * SAMPLE_BYTES), np.float32)


@contextmanager
def open_resampled(model: Model, recording: Recording, channel: int = 0) -> Iterator[SampleFile]:
    """Decode `channel` of `recording` and resample it for `model`, one block at a time."""
    with ExitStack() as stack:
        file = tempfile.SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        stack.callback(close_quietly, file)
        with open_audio_stream(recording, channel) as stream, temporary_file_errors():
            for block in _resample_blocks(model, stream.blocks, stream.rate):
                file.write(block.tobytes())
            file.flush()
        yield SampleFile(file, file.tell() // SAMPLE_BYTES)


def resample_audio(model: Model, audio: Audio) -> Vector:
    """Return the (samples,) `audio` at the sample rate of `model`."""
    if audio.rate == model.inverter.sample_rate:
        return audio.samples
    return np.concatenate(list(_resample_blocks(model, [audio.samples], audio.rate)))


def close_quietly(file: IO[bytes]) -> None:
    """Close the temporary `file`. After a failed write, that would raise the same error again."""
    with suppress(OSError):
        file.close()


def _resample_blocks(model: Model, blocks: Iterable[Vector], source_rate: int) -> Iterator[Vector]:
    if model.is_causal:
        # The resampler of live streams, so that files and streams give the same track.
        from pyaai.inference.stream_resampler import resample_blocks_causally

        return resample_blocks_causally(blocks, source_rate, model.inverter.sample_rate)
    return resample_blocks(blocks, source_rate, model.inverter.sample_rate)
