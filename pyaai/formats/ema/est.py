"""Edinburgh Speech Tools (EST) tracks, the format of MOCHA-TIMIT and mngu0."""

import re
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.delimited import decode_lines, parse_numbers
from pyaai.formats.ema import mocha
from pyaai.formats.ema.base import (
    Convention,
    EmaFile,
    EmaFormat,
    EmaReadOptions,
    build_named_track,
    build_sensor_names,
)
from pyaai.formats.sensors import group_sensor_columns
from pyaai.formats.track import Track
from pyaai.utils.arrays import Matrix

MAGIC = b"EST_File"
HEADER_END = re.compile(rb"EST_Header_End\r?\n")
DTYPES = {"01": "<f4", "10": ">f4"}
MNGU0 = Convention(build_sensor_names("T1 T2 T3", "upperlip lowerlip", "jaw"), "-y*10,x*10,z*10")


def parse_est(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse the binary or ASCII track `data`. Frames that are flagged as breaks become NaN."""
    if not data.startswith(MAGIC + b" Track") or not (end := HEADER_END.search(data)):
        raise InputError("the file has no header from `EST_File Track` to `EST_Header_End`")
    header_text = data[: end.start()].decode(errors="replace")
    header = dict(re.findall(r"^(\w+)[ \t]+(.*\S)", header_text, re.MULTILINE))
    if header.get("NumAuxChannels", "0") != "0":
        raise InputError("the track has auxiliary text channels, which are not supported")
    channel_count = _get_count(header, "NumChannels")
    # Frames have a break flag whenever this key is present, even if its value is false.
    has_flag = "BreaksPresent" in header
    first_channel = 2 if has_flag else 1
    rows = _parse_rows(data, end.end(), header, first_channel + channel_count)
    if has_flag:
        rows[rows[:, 1] == 0, 2:] = np.nan
    names: dict[str, None] = {}
    for column in range(channel_count):
        name = "_".join(header.get(f"Channel_{column}", "").split())
        names[name if name.strip("*") and name not in names else f"col{column}"] = None
    if len(names) != channel_count:
        raise InputError("the track has two channels with the same name")
    return _detect_corpus(build_named_track(rows[:, 0], rows[:, first_channel:], list(names)))


def write_est(file: BinaryIO, content: EmaFile, name: str) -> None:
    """Write the track of `content` to `file` in binary. A frame of only NaN is a break."""
    track = content.track
    rows = np.insert(track.to_matrix(), 1, ~np.isnan(track.values).all(axis=1), axis=1)
    header = [
        "EST_File Track",
        "DataType binary",
        "ByteOrder 01",
        f"NumFrames {len(rows)}",
        f"NumChannels {rows.shape[1] - 2}",
        "EqualSpace 0",
        "BreaksPresent true",
        *(f"Channel_{index} {channel}" for index, channel in enumerate(track.column_names[1:])),
        "EST_Header_End\n",
    ]
    file.write("\n".join(header).encode())
    file.write(rows.astype("<f4").tobytes())


def _detect_corpus(track: Track) -> EmaFile:
    """Keep only the positions of a MOCHA-TIMIT or mngu0 track, recognized by its channel names."""
    sensors = group_sensor_columns(track.channels)
    if all(set(sensors.get(coil, ())) == set("xy") for coil in mocha.COIL_GROUPS[0]):
        positions = [name for name in track.channels if name[:-2] in sensors]
        return EmaFile(track.select(positions), convention=mocha.CONVENTION)
    if {"T1_py", "T2_py", "T3_py"} <= set(track.channels):
        positions = [name for name in track.channels if name.endswith(("_px", "_py", "_pz"))]
        channels = tuple(name[:-2] + name[-1] for name in positions)
        return EmaFile(replace(track.select(positions), channels=channels), convention=MNGU0)
    return EmaFile(track)


def _get_count(header: dict[str, str], key: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", header.get(key, "")):
        raise InputError(f"the header has no valid {key}")
    return int(header[key])


def _parse_rows(data: bytes, start: int, header: dict[str, str], column_count: int) -> Matrix:
    if not (frame_count := _get_count(header, "NumFrames")):
        raise InputError("the track has no frames")
    if header.get("DataType") == "ascii":
        header_line_count = data.count(b"\n", 0, start)
        lines = [(number + header_line_count, line) for number, line in decode_lines(data[start:])]
        if len(lines) != frame_count:
            raise InputError(f"the header declares {frame_count} frames, but {len(lines)} follow")
        return parse_numbers(lines, column_count)
    if header.get("DataType") != "binary" or header.get("ByteOrder", "01") not in DTYPES:
        raise InputError("the header has an unknown DataType or ByteOrder")
    if (size := len(data) - start) != 4 * frame_count * column_count:
        raise InputError(
            f"the header declares {frame_count} frames of {4 * column_count} bytes, "
            f"but {size} bytes follow"
        )
    rows = np.frombuffer(data, DTYPES[header.get("ByteOrder", "01")], offset=start)
    return rows.reshape(frame_count, column_count).astype(np.float64)


FORMAT = EmaFormat(
    "est", lambda data: data.startswith(MAGIC), parse_est, write_est, (".ema", ".est"), ("mngu0",)
)
