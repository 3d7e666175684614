"""RIFF WAV: writing, validating the chunk sizes, and decoding 16-bit PCM."""

import io
import logging
import re
import struct
import wave
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaai.errors import InputError, error_context
from pyaai.formats.audio.base import (
    BLOCK_SAMPLES,
    INT16_SCALE,
    Audio,
    SeekableDecoder,
    check_finite,
)
from pyaai.utils.files import atomic_output

RIFF_HEADER_BYTES = 12
CHUNK_HEADER = struct.Struct("<4sI")
# The format tag, channel count, sample rate, bytes per second, bytes per frame and bits per sample.
FORMAT_FIELDS = struct.Struct("<HHIIHH")
PCM_TAG = 1
CHUNK_ID = re.compile(rb"[A-Za-z_][\w ]{3}")
MAX_CHUNK_SIZE = 2**32 - 1
# Programs that write to a pipe cannot update the header, so they store a size near one of these:
# SoX (AIFF), GStreamer, SoX (WAV), arecord and FFmpeg. Some round it to whole samples, and the
# RIFF size adds the length of the header.
PLACEHOLDER_SIZES = (0x7F000000, 0x7FFF0000, 0x7FFFF000, 0x80000000, MAX_CHUNK_SIZE)
PLACEHOLDER_TOLERANCE = 1024

logger = logging.getLogger(__name__)


def write_audio(path: str | Path, audio: Audio) -> None:
    """Write `audio` to `path` as a 16-bit WAV file."""
    with error_context(path), atomic_output(path) as file:
        file.write(encode_wav(audio))


def encode_wav(audio: Audio) -> bytes:
    """Encode `audio` as 16-bit WAV, which Kaldi requires. Audio that would clip is attenuated."""
    extremes = np.array([audio.samples.min(initial=-1), audio.samples.max(initial=1)])
    check_finite(extremes)
    if (peak := float(np.abs(extremes).max())) > 1:
        logger.warning("audio with a peak of %.3g was attenuated to avoid clipping", peak)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, audio.rate, len(audio.samples), "NONE", ""))
        for start in range(0, len(audio.samples), BLOCK_SAMPLES):
            scaled = np.rint(audio.samples[start : start + BLOCK_SAMPLES] * (INT16_SCALE / peak))
            writer.writeframesraw(scaled.clip(max=INT16_SCALE - 1).astype(np.int16).tobytes())
    return file.getvalue()


def is_placeholder_size(size: int) -> bool:
    """Return whether the header field `size`, in bytes, stands for an unknown length."""
    return not size or any(
        abs(size - other) <= PLACEHOLDER_TOLERANCE for other in PLACEHOLDER_SIZES
    )


class WavLayout(NamedTuple):
    """A WAV file's `fmt` chunk, and the offset and true size of its samples in bytes."""

    format_chunk: bytes
    start: int
    size: int
    has_usable_sizes: bool

    def is_pcm16(self) -> bool:
        """Return whether the samples are plain 16-bit PCM."""
        tag, channel_count, rate, _, frame_bytes, bits = FORMAT_FIELDS.unpack(self.format_chunk)
        return (tag, bits, frame_bytes) == (
            PCM_TAG,
            16,
            2 * channel_count,
        ) and rate * frame_bytes > 0


class Pcm16Decoder(SeekableDecoder):
    """Reads the 16-bit PCM of `file` directly. Opening libsndfile costs more than an utterance."""

    def __init__(self, file: BinaryIO, layout: WavLayout) -> None:
        self._file, self._start = file, layout.start
        _, self.channel_count, self.rate, _, self._frame_bytes, _ = FORMAT_FIELDS.unpack(
            layout.format_chunk
        )
        self.sample_count = layout.size // self._frame_bytes

    def close(self) -> None:
        """Do nothing, since the caller owns the file."""

    def _decode(self, start: int, stop: int) -> NDArray[np.int16]:
        self._file.seek(self._start + start * self._frame_bytes)
        data = self._file.read((stop - start) * self._frame_bytes)
        value_count = len(data) // self._frame_bytes * self.channel_count
        return np.frombuffer(data, "<i2", value_count).reshape(-1, self.channel_count)


def read_wav_layout(file: BinaryIO) -> WavLayout | None:
    """Locate the samples of the seekable `file`, or return None if it is not a RIFF WAV file.

    Raises InputError if the chunk sizes show that the file is truncated.
    """
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if not (header := file.read(RIFF_HEADER_BYTES)).startswith(b"RIFF") or header[8:] != b"WAVE":
        return None
    riff_size, format_chunk = int.from_bytes(header[4:8], "little"), b""
    start = RIFF_HEADER_BYTES
    while len(chunk := file.read(CHUNK_HEADER.size + FORMAT_FIELDS.size)) >= CHUNK_HEADER.size:
        chunk_id, declared_size = CHUNK_HEADER.unpack_from(chunk)
        start += CHUNK_HEADER.size
        if chunk_id == b"data":
            size = _find_data_size(file, start, declared_size, riff_size, file_size)
            # libsndfile itself limits an excessive size to the end of the file.
            is_usable = size == min(declared_size, file_size - start) and riff_size > 0
            return WavLayout(format_chunk.ljust(FORMAT_FIELDS.size, b"\0"), start, size, is_usable)
        if chunk_id == b"fmt ":
            format_chunk = chunk[CHUNK_HEADER.size :]
        start = file.seek(start + declared_size + declared_size % 2)
    return None


def repair_wav_sizes(file: BinaryIO, layout: WavLayout) -> bytes:
    """Return the content of `file` with the chunk sizes of `layout` in its header."""
    file.seek(0)
    content = bytearray(file.read())
    struct.pack_into("<I", content, 4, min(len(content) - CHUNK_HEADER.size, MAX_CHUNK_SIZE))
    struct.pack_into("<I", content, layout.start - 4, min(layout.size, MAX_CHUNK_SIZE))
    return bytes(content)


def _find_data_size(
    file: BinaryIO, start: int, declared_size: int, riff_size: int, file_size: int
) -> int:
    """Return the true size in bytes of the data chunk whose samples begin at offset `start`."""
    available = file_size - start
    # Some writers store the length of the file as the RIFF size, or as the data size.
    whole_file_sizes = (file_size - CHUNK_HEADER.size, file_size)
    is_complete = riff_size in whole_file_sizes or declared_size in whole_file_sizes
    if is_complete:
        for size in (declared_size, declared_size - start):
            if 0 <= size <= available and _is_chunk_boundary(file, start + size, file_size):
                return size
        return available
    if is_placeholder_size(declared_size) or is_placeholder_size(riff_size):
        return available
    if declared_size > available:
        raise InputError(
            f"the audio is truncated: {available} of {declared_size} bytes of samples are present"
        )
    return declared_size


def _is_chunk_boundary(file: BinaryIO, offset: int, file_size: int) -> bool:
    """Return whether a chunk or the end of the file follows `offset`, after any padding byte."""
    if offset == file_size:
        return True
    for position in {offset, offset + offset % 2}:
        file.seek(position)
        if len(header := file.read(CHUNK_HEADER.size)) < CHUNK_HEADER.size:
            return True
        chunk_id, size = CHUNK_HEADER.unpack(header)
        if CHUNK_ID.fullmatch(chunk_id) and position + size <= file_size:
            return True
    return False
