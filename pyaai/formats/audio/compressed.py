"""Decoding compressed and container formats with PyAV, to the end of the stream."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import av

from pyaai.errors import InputError
from pyaai.formats.audio import truncation
from pyaai.formats.audio.base import BLOCK_SAMPLES
from pyaai.utils.arrays import Matrix

# Playlist formats, which make FFmpeg open other files and URLs, are deliberately absent.
DEMUXER_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,ircam,matroska,mov,mp3,ogg,voc,"
    "w64,wav,wv",
    "protocol_whitelist": "none",
}
# In these formats a stream's duration is stored; in others FFmpeg may estimate it.
EXACT_DURATION_FORMATS = ("ogg", "flac", "wv", "ape", "caf")
# FFmpeg reads these in fixed-size packets, and flags the shorter last one if the length is unknown.
UNPACKETIZED_FORMATS = ("wav", "w64", "caf", "aiff", "au")
MAX_SHORTFALL_S = 0.1
MP3_TAGS = (b"ID3", b"TAG", b"LYRICSBEGIN", b"\0")
APE_TAG, APE_HEADER_BYTES = b"APETAGEX", 32
MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")


class CompressedDecoder:
    """Decodes the first audio stream of the seekable `file`, in a single pass."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._file_size = file.seek(0, io.SEEK_END)
        if truncation.is_container_truncated(file, self._file_size):
            raise InputError(f"the audio is truncated after {self._file_size} bytes")
        self._container: Any = _open_container(file)
        if not self._container.streams.audio or not self._container.streams.audio[0].codec_context:
            raise InputError("the file has no audio stream in a supported codec")
        self._stream = self._container.streams.audio[0]
        self._decoded_seconds = 0.0
        # The rate in a header can differ from the decoder's, as in HE-AAC.
        frames = self._iter_frames()
        if (first_frame := next(frames, None)) is None:
            raise InputError("the audio has no samples")
        self._frames = itertools.chain([first_frame], frames)
        self.rate: int = first_frame.sample_rate
        self._layout = first_frame.layout

    def close(self) -> None:
        """Release FFmpeg's handle."""
        self._container.close()

    def iter_blocks(self) -> Iterator[Matrix]:
        """Yield the whole stream as (samples, channels) float32 blocks."""
        # Concatenated files can change their rate or layout, and a resampler accepts only one.
        for _, frames in itertools.groupby(self._frames, _get_frame_format):
            resampler = av.AudioResampler("flt", self._layout, self.rate, BLOCK_SAMPLES)
            for frame in itertools.chain(frames, [None]):
                try:
                    blocks: list[Any] = resampler.resample(frame)
                except av.FFmpegError as error:
                    raise InputError(f"the audio cannot be converted ({error.strerror})") from None
                yield from (block.to_ndarray().reshape(block.samples, -1) for block in blocks)

    def count_samples(self) -> int:
        """Return the number of samples per channel, by decoding the stream."""
        return sum(map(len, self.iter_blocks()))

    def _iter_frames(self) -> Iterator[Any]:
        packets = self._container.demux(self._stream)
        if self._container.format.name == "mp3":
            packets = self._iter_mp3_packets(packets)
        try:
            for packet in packets:
                if packet.is_corrupt and self._container.format.name not in UNPACKETIZED_FORMATS:
                    raise self._build_damage_error("a packet is incomplete")
                for frame in self._stream.decode(packet):
                    self._decoded_seconds += frame.samples / frame.sample_rate
                    frame.pts = None
                    yield frame
        except av.FFmpegError as error:
            raise self._build_damage_error(error.strerror) from None
        if self._container.format.name in EXACT_DURATION_FORMATS and self._stream.duration:
            duration = float(self._stream.duration * self._stream.time_base)
            if self._decoded_seconds < duration - MAX_SHORTFALL_S:
                raise self._build_damage_error(f"the file declares {duration:.2f} s")

    def _iter_mp3_packets(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Remove tags between and after the frames, and verify that the last frame is present."""
        frame_count, first_offset, last_frame, tag_end = 0, 0, b"", 0
        for packet in packets:
            content, offset = bytes(packet), packet.pos or 0
            if content.startswith(APE_TAG):
                # An APE tag can contain an image, in which FFmpeg finds false frames.
                tag_end = offset + APE_HEADER_BYTES + int.from_bytes(content[12:16], "little")
            is_last = offset + len(content) == self._file_size
            if content and (
                offset < tag_end or content.startswith(MP3_TAGS) or (is_last and content[0] != 0xFF)
            ):
                if not (sync := MP3_SYNC.search(content, max(tag_end - offset, 0))):
                    continue
                packet = av.Packet(content := content[sync.start() :])
            if content:
                first_offset = first_offset if frame_count else offset
                frame_count, last_frame = frame_count + 1, content
            yield packet
        if truncation.is_mp3_frame_truncated(last_frame, self._stream.codec_context.sample_rate):
            raise self._build_damage_error("the last MP3 frame is incomplete")
        # Encoders disagree on whether the count includes the header's own frame.
        if (
            declared := truncation.read_mp3_frame_count(self._file, first_offset)
        ) > frame_count + 1:
            raise self._build_damage_error(f"{frame_count} of {declared} MP3 frames are present")

    def _build_damage_error(self, cause: str | None) -> InputError:
        return InputError(
            f"the audio is damaged or truncated after {self._decoded_seconds:.2f} s ({cause})"
        )


class _AnonymousFile(io.RawIOBase):
    """Hides the name of `file` from FFmpeg's format detection, and reports failed seeks as -1."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int = -1, /) -> bytes:
        return self._file.read(size)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError:
            return -1


def _open_container(file: BinaryIO) -> Any:
    file.seek(0)
    try:
        return av.open(_AnonymousFile(file), "r", container_options=DEMUXER_OPTIONS)
    except av.FFmpegError as error:
        raise InputError(
            f"the file is damaged, truncated or not audio ({error.strerror})"
        ) from None


def _get_frame_format(frame: Any) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name
