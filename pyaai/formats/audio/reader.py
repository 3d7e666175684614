"""Reading one channel of a recording: whole, as a segment, or as a stream of blocks."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats.audio.base import (
    Audio,
    Decoder,
    Recording,
    SeekableDecoder,
    check_finite,
    get_sample_range,
)
from pyaai.formats.audio.channels import ChannelSelector
from pyaai.formats.audio.sndfile import MemoryFile, SndfileDecoder, UnsupportedAudioError
from pyaai.formats.audio.wav import Pcm16Decoder, read_wav_layout, repair_wav_sizes
from pyaai.utils.arrays import Vector
from pyaai.utils.files import temporary_file_errors

MAX_SAMPLES = 2**29
# The segments of a conversation alternate between the two channels of one recording.
CACHED_CHANNEL_COUNT = 2

logger = logging.getLogger(__name__)
_channel_cache: dict[tuple[object, int], Vector] = {}


@dataclass(frozen=True)
class AudioStream:
    """One channel at `rate` Hz, as consecutive (samples,) float32 `blocks`.

    Truncation and an unused channel raise InputError only at the end, so read every block.
    """

    rate: int
    blocks: Iterator[Vector]


def read_audio(path: Recording, channel: int = 0, span: tuple[float, float] | None = None) -> Audio:
    """Read `channel`, counted from 0, of the audio file `path`, which may also be its content.

    `span` is the (start, end) of a segment in s; an end of -1 is the end of the recording.
    Raises InputError if the file is truncated, or if the channel is unused (see `select_channel`).
    """
    with _open_decoder(path) as decoder:
        if isinstance(decoder, SeekableDecoder):
            return Audio(_read_seekable(decoder, channel, span), decoder.rate)
        if not span:
            return Audio(_concatenate(_iter_channel(decoder, channel)), decoder.rate)
        # Seeking in compressed audio is inexact, so segments share one decoding of the recording.
        key = _get_identity(path), channel
        if (samples := _channel_cache.pop(key, None)) is None:
            samples = _spool(_iter_channel(decoder, channel))
        _channel_cache[key] = samples
        for old_key in list(_channel_cache)[:-CACHED_CHANNEL_COUNT]:
            _channel_cache.pop(old_key, None)
        start, stop = get_sample_range(span, len(samples), decoder.rate)
        _check_sample_count(stop - start)
        return Audio(np.array(samples[start:stop]), decoder.rate)


@contextmanager
def open_audio_stream(recording: Recording, channel: int = 0) -> Iterator[AudioStream]:
    """Open `channel` of `recording` for reading in blocks, in memory independent of its length.

    An InputError raised in the block is prefixed with the path of `recording`.
    """
    with _open_decoder(recording) as decoder:
        yield AudioStream(decoder.rate, _iter_channel(decoder, channel))


def measure_audio(recording: Recording) -> tuple[int, int]:
    """Return the sample count per channel and the rate in Hz of `recording`, if it is complete."""
    with _open_decoder(recording) as decoder:
        return decoder.count_samples(), decoder.rate


@contextmanager
def _open_decoder(recording: Recording) -> Iterator[Decoder]:
    """Open `recording`, and prefix any InputError in the block with its path."""
    with _name_errors(recording), _open_seekable(recording) as file:
        decoder = _create_decoder(file)
        try:
            if isinstance(decoder, SeekableDecoder) and not decoder.sample_count:
                raise InputError("the audio has no samples")
            yield decoder
        finally:
            decoder.close()


def _name_errors(recording: Recording) -> AbstractContextManager[None]:
    return nullcontext() if isinstance(recording, bytes) else error_context(recording)


def _open_seekable(recording: Recording) -> BinaryIO:
    if isinstance(recording, bytes):
        return MemoryFile(recording)
    try:
        file = open(recording, "rb", buffering=0)  # noqa: SIM115
    except OSError as error:
        raise InputError(error.strerror) from None
    if file.seekable():
        return file
    with file:
        return MemoryFile(file.read())


def _create_decoder(file: BinaryIO) -> Decoder:
    if layout := read_wav_layout(file):
        if layout.is_pcm16():
            return Pcm16Decoder(file, layout)
        if not layout.has_usable_sizes:
            file = MemoryFile(repair_wav_sizes(file, layout))
    try:
        return SndfileDecoder(file)
    except UnsupportedAudioError:
        from pyaai.formats.audio.compressed import CompressedDecoder
    return CompressedDecoder(file)


def _iter_channel(decoder: Decoder, channel: int) -> Iterator[Vector]:
    selector = ChannelSelector(channel, decoder.rate)
    for block in decoder.iter_blocks():
        samples = selector.extract(block)
        check_finite(samples)
        yield samples
    selector.check_used()


def _read_seekable(
    decoder: SeekableDecoder, channel: int, span: tuple[float, float] | None
) -> Vector:
    start, stop = get_sample_range(span or (0, -1), decoder.sample_count, decoder.rate)
    _check_sample_count((stop - start) * decoder.channel_count)
    selector = ChannelSelector(channel, decoder.rate)
    samples = selector.extract(decoder.read_block(start, stop))
    if decoder.is_floating_point:
        check_finite(samples)
    if not span:
        selector.check_used()
    elif diagnosis := selector.diagnose_unused():
        # The speaker may only be pausing, so the whole recording decides.
        for _ in _iter_channel(decoder, channel):
            pass
        logger.warning("in the segment from %g to %g s, %s", *span, diagnosis)
    return samples


def _concatenate(blocks: Iterator[Vector]) -> Vector:
    """Join `blocks` in a growing buffer, which needs half the memory of `np.concatenate`."""
    buffer = bytearray()
    for block in blocks:
        buffer += block.data
        _check_sample_count(len(buffer) // block.itemsize)
    return np.frombuffer(buffer, np.float32)


def _check_sample_count(sample_count: int) -> None:
    if sample_count > MAX_SAMPLES:
        raise InputError(
            f"the audio has over {MAX_SAMPLES} samples, the limit; read it in segments"
        )


def _get_identity(recording: Recording) -> object:
    """Return a cache key that changes with the content of `recording`."""
    if isinstance(recording, bytes):
        return recording
    if not os.path.isfile(recording):
        return object()
    status = os.stat(recording)
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns


def _spool(blocks: Iterator[Vector]) -> Vector:
    """Concatenate `blocks` in a memory-mapped temporary file."""
    import tempfile

    with temporary_file_errors(), tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.tobytes())
        file.flush()
        return np.memmap(file, np.float32, "r")
