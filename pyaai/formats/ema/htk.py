"""HTK parameter files, which store neither channel names nor a start time."""

import struct
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.ema.base import EmaFile, EmaFormat, EmaReadOptions, fill_dropped_frames
from pyaai.formats.sensors import build_unnamed_track

HEADER_LAYOUT = "iihH"
HEADER_BYTES = 12
TICKS_PER_SECOND = 10_000_000
USER_KIND, MAX_KIND, KIND_MASK = 9, 11, 63
INT16_KINDS = (0, 5, 10)
COMPRESSED_FLAG, CHECKSUM_FLAG = 0x400, 0x1000
# The scales and offsets of a compressed file occupy four frames, which the header counts.
SCALE_FRAMES = 4


def detect_byte_order(data: bytes) -> str | None:
    """Return the byte order in which the header of `data` matches its size, or None."""
    for order in "><" if len(data) > HEADER_BYTES else "":
        frame_count, period, frame_bytes, kind = struct.unpack_from(order + HEADER_LAYOUT, data)
        expected = HEADER_BYTES + frame_count * frame_bytes + (2 if kind & CHECKSUM_FLAG else 0)
        if (
            min(frame_count, period, frame_bytes) > 0
            and kind & KIND_MASK <= MAX_KIND
            and expected == len(data)
        ):
            return order
    return None


def parse_htk(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse `data`, naming the channels `col0`, `col1`, ..., with the first frame at time 0."""
    if not (order := detect_byte_order(data)):
        raise InputError("the file has no HTK header that matches its size in either byte order")
    frame_count, period, frame_bytes, kind = struct.unpack_from(order + HEADER_LAYOUT, data)
    dtype = np.dtype(
        order + ("i2" if kind & COMPRESSED_FLAG or kind & KIND_MASK in INT16_KINDS else "f4")
    )
    column_count, remainder = divmod(frame_bytes, dtype.itemsize)
    if remainder or (kind & COMPRESSED_FLAG and frame_count <= SCALE_FRAMES):
        raise InputError(
            f"{frame_count} frames of {frame_bytes} bytes are invalid for the HTK kind {kind}"
        )
    values = np.frombuffer(data, dtype, frame_count * column_count, HEADER_BYTES).reshape(
        frame_count, column_count
    )
    if kind & COMPRESSED_FLAG:
        scale, offset = np.frombuffer(data, order + "f4", 2 * column_count, HEADER_BYTES).reshape(
            2, -1
        )
        values = (values[SCALE_FRAMES:] + offset.astype(np.float64)) / scale
    times = np.arange(len(values)) * (period / TICKS_PER_SECOND)
    return EmaFile(build_unnamed_track(times, values.astype(np.float64)))


def write_htk(file: BinaryIO, content: EmaFile, name: str) -> None:
    """Write the channels of `content`, then any deviations, as big-endian USER parameters."""
    track, rate = fill_dropped_frames(content.track)
    values = track.to_matrix()[:, 1:]
    fields = len(values), round(TICKS_PER_SECOND / rate), 4 * values.shape[1], USER_KIND
    try:
        file.write(struct.pack(">" + HEADER_LAYOUT, *fields))
    except struct.error:
        raise InputError(f"HTK cannot store {values.shape[1]} channels at {rate:g} Hz") from None
    file.write(values.astype(">f4").tobytes())


FORMAT = EmaFormat(
    "htk", lambda data: bool(detect_byte_order(data)), parse_htk, write_htk, (".htk",)
)
