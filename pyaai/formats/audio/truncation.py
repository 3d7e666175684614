"""Detecting truncated compressed audio, which FFmpeg decodes without an error.

Each function reads only the size fields of a container, from a seekable binary file.
"""

import re
import struct
from typing import BinaryIO

OGG_PAGE_HEADER_BYTES = 27
EBML_MAGIC = b"\x1a\x45\xdf\xa3"
# The IDs of Matroska's Segment and Cluster, which a browser writes with an unknown size.
EBML_STREAMED_IDS = (b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75")
MP4_BOX_TYPES = (b"ftyp", b"moov", b"moof", b"mdat", b"free", b"skip", b"wide", b"sidx", b"styp")

# The frame count in the Xing, Info or VBRI header that may precede the first MP3 frame.
MP3_FRAME_COUNT = re.compile(rb"(?s)(?:(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17]|VBRI.{10})(.{4})")
MAX_MP3_FRAME_BYTES = 1441
MPEG1_BIT_RATES = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_BIT_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
MPEG1_LAYER2_BIT_RATES = (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0)
# The bit rates in kbit/s and the samples per frame, by the version and layer bits of a header.
MPEG_LAYERS = {
    0b1010: (MPEG1_BIT_RATES, 1152),
    0b0010: (MPEG2_BIT_RATES, 576),
    0b1100: (MPEG1_LAYER2_BIT_RATES, 1152),
    0b0100: (MPEG2_BIT_RATES, 1152),
}


def is_container_truncated(file: BinaryIO, file_size: int) -> bool:
    """Return whether an Ogg, Matroska, MP4 or AVI `file` ends inside one of its elements."""
    header = _read_at(file, 0, 12)
    if header.startswith(b"OggS"):
        return _find_ogg_end(file, file_size) > file_size
    if header.startswith(EBML_MAGIC):
        return _find_matroska_end(file, file_size) > file_size
    if header[4:8] in MP4_BOX_TYPES:
        return _find_mp4_end(file, file_size) > file_size
    is_avi = header.startswith(b"RIFF") and header.endswith(b"AVI ")
    return is_avi and file_size < int.from_bytes(header[4:8], "little") < 2**32 - 1


def read_mp3_frame_count(file: BinaryIO, first_frame_offset: int) -> int:
    """Return the frame count declared before `first_frame_offset` in an MP3 `file`, or 0."""
    start = max(first_frame_offset - MAX_MP3_FRAME_BYTES, 0)
    match = MP3_FRAME_COUNT.search(_read_at(file, start, first_frame_offset - start))
    return int.from_bytes(match[1]) if match else 0


def is_mp3_frame_truncated(frame: bytes, rate: int) -> bool:
    """Return whether an MPEG audio `frame` at `rate` Hz is shorter than its header declares."""
    if len(frame) < 4:
        return True
    bit_rates, sample_count = MPEG_LAYERS.get(frame[1] & 0x0E, (MPEG1_BIT_RATES, 0))
    return len(frame) < sample_count * bit_rates[frame[2] >> 4] * 1000 // (8 * rate)


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _find_ogg_end(file: BinaryIO, file_size: int) -> int:
    """Return the offset at which the last Ogg page ends."""
    offset = 0
    while offset < file_size:
        header = _read_at(file, offset, OGG_PAGE_HEADER_BYTES)
        if not b"OggS".startswith(header[:4]):
            break
        segment_count = header[-1] if len(header) == OGG_PAGE_HEADER_BYTES else 0
        offset += OGG_PAGE_HEADER_BYTES + segment_count + sum(file.read(segment_count))
    return offset


def _find_mp4_end(file: BinaryIO, file_size: int) -> int:
    """Return the offset at which the last top-level box ends."""
    offset = 0
    while offset < file_size:
        size, box_type, long_size = struct.unpack(">I4sQ", _read_at(file, offset, 16).ljust(16))
        if box_type not in MP4_BOX_TYPES or not (size := long_size if size == 1 else size):
            break
        offset += size
    return offset


def _find_matroska_end(file: BinaryIO, file_size: int) -> int:
    """Return the offset at which the last element ends, entering elements of unknown size."""
    offset = 0
    while offset < file_size:
        # An ID and a size are variable-length integers: leading zero bits count the extra bytes.
        header = _read_at(file, offset, 12).ljust(12, b"\x80")
        if (id_length := 9 - header[0].bit_length()) > 4:
            break
        if (size_length := 9 - header[id_length].bit_length()) > 8:
            break
        unknown_size = 2 ** (7 * size_length) - 1
        size = int.from_bytes(header[id_length : id_length + size_length]) & unknown_size
        offset += id_length + size_length
        if size != unknown_size or header[:id_length] not in EBML_STREAMED_IDS:
            offset += size
            if header.startswith(EBML_STREAMED_IDS[0]):
                break
    return offset
