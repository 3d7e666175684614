"""Carstens AG500 and AG501 `.pos` files, and their text export."""

import re

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.delimited import decode_head, parse_first_numbers, read_numeric_table
from pyaai.formats.ema.base import EmaFile, EmaFormat, EmaReadOptions
from pyaai.formats.sensors import build_sensor_track
from pyaai.utils.arrays import Matrix

MAGIC = b"AG50xDATA"
TEXT_HEADER = re.compile(r"(?i)\W*ch1_x\W+ch1_y\W+ch1_z\W+ch1_phi")
VALUES_PER_SOCKET = 7
SOCKET_BYTES = 4 * VALUES_PER_SOCKET
SOCKET_COUNTS = (8, 12, 16, 24)
AG500_SOCKET_COUNT, AG501_SOCKET_COUNT = 12, 16
AG500_RATE_HZ, AG501_RATE_HZ = 200, 250
# A few mistracked samples may be out of range, but unrelated binary data has many such values.
MAX_POSITION_MM, MAX_OUTLIER_FRACTION = 10_000, 0.05


def is_ag500(data: bytes) -> bool:
    """Return whether the size of `data` is a whole number of frames; there is no header."""
    return any(len(data) % (count * SOCKET_BYTES) == 0 for count in SOCKET_COUNTS)


def is_carstens_text(data: bytes) -> bool:
    """Return whether `data` starts with the export's header, or with seven numbers per socket."""
    column_counts = [count * VALUES_PER_SOCKET for count in SOCKET_COUNTS]
    has_header = bool(TEXT_HEADER.match(decode_head(data)))
    return has_header or len(parse_first_numbers(data)) in column_counts


def parse_ag501(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse an AG501 file. The earliest have no header, and use `options.rate` and `.sockets`."""
    if not data.startswith(MAGIC):
        frames = _decode_headerless(data, options.sockets or AG501_SOCKET_COUNT)
        return _build_content(frames, options.rate)
    if not (version := re.match(MAGIC + rb"_V00[123]\n(\d{8})\n", data)):
        raise InputError("the header's version is not AG50xDATA_V001, V002 or V003")
    header = data[: (offset := int(version[1]))]
    if b"Calf_Channel_" in header:
        raise InputError("the file holds coil amplitudes, not positions; use pos/ or rawpos/")
    socket_count = re.search(rb"NumberOfChannels=([1-9]\d{0,2})\n", header)
    rate = re.search(rb"SamplingFrequencyHz=([1-9]\d{0,5}(\.\d+)?)\n", header)
    if not socket_count or not rate:
        raise InputError("the header has no valid NumberOfChannels or SamplingFrequencyHz")
    return _build_content(_decode_frames(data[offset:], int(socket_count[1])), float(rate[1]))


def parse_ag500(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse a file without a header, with `options.sockets` sockets (by default 12)."""
    frames = _decode_headerless(data, options.sockets or AG500_SOCKET_COUNT)
    # One in three 16-socket files is also divisible by 12, but its sensors then jump every frame.
    if not options.sockets and len(data) % (AG501_SOCKET_COUNT * SOCKET_BYTES) == 0:
        alternative = _decode_frames(data, AG501_SOCKET_COUNT)
        if len(alternative) > 1 and 5 * _compute_mean_step(alternative) < _compute_mean_step(
            frames
        ):
            raise InputError("the file seems to have 16 sockets, not the AG500's 12; set --sockets")
    return _build_content(frames, options.rate)


def parse_carstens_text(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse the text export `data`, with or without its header row."""
    values = read_numeric_table(data, lambda cell: cell.lower() == "ch1_x").values
    if values.shape[1] % VALUES_PER_SOCKET:
        raise InputError(
            f"the table has {values.shape[1]} columns, not {VALUES_PER_SOCKET} per socket"
        )
    return _build_content(values.reshape(len(values), -1, VALUES_PER_SOCKET), options.rate)


def _decode_frames(data: bytes, socket_count: int) -> Matrix:
    """Return (frames, sockets, VALUES_PER_SOCKET) float32."""
    if not data or len(data) % (socket_count * SOCKET_BYTES):
        raise InputError(
            f"{len(data)} bytes are not a whole number of frames of {socket_count} sockets; "
            "the file is truncated or, if it has no header, needs --sockets"
        )
    return np.frombuffer(data, "<f4").reshape(-1, socket_count, VALUES_PER_SOCKET)


def _decode_headerless(data: bytes, socket_count: int) -> Matrix:
    frames = _decode_frames(data, socket_count)
    if (np.abs(frames[:, :, :3]) > MAX_POSITION_MM).mean() > MAX_OUTLIER_FRACTION:
        raise InputError("the file has the size of an AG500 file, but not positions in mm")
    return frames


def _compute_mean_step(frames: Matrix) -> float:
    return float(np.abs(np.diff(np.nan_to_num(frames[:, :, :3]), axis=0)).mean())


def _build_content(frames: Matrix, rate: float) -> EmaFile:
    """Keep the positions, with NaN for unused sockets. A `rate` of 0 is the device's default."""
    socket_count = frames.shape[1]
    rate = rate or (AG500_RATE_HZ if socket_count == AG500_SOCKET_COUNT else AG501_RATE_HZ)
    positions = frames[:, :, :3].astype(np.float64)
    positions[(frames == 0).all(axis=2)] = np.nan
    names = [f"ch{index + 1}" for index in range(socket_count)]
    return EmaFile(build_sensor_track(np.arange(len(frames)) / rate, positions, names))


AG500_FORMAT = EmaFormat("ag500", is_ag500, parse_ag500)
AG501_FORMAT = EmaFormat("ag501", lambda data: data.startswith(MAGIC), parse_ag501, None, (".pos",))
TEXT_FORMAT = EmaFormat("carstens-text", is_carstens_text, parse_carstens_text)
