"""Reading, converting and writing EMA files of any registered format."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio
from pyaai.formats.ema.base import MAX_MAGNITUDE, EmaFile, EmaReadOptions
from pyaai.formats.ema.registry import AUTO_NAMES, OUTPUT_FORMATS, detect_format, get_format
from pyaai.formats.sensors import convert_axes, map_sensors, rename_sensors
from pyaai.formats.track import Track
from pyaai.utils.files import atomic_output, read_file_bytes

MAX_CHANNELS = 4096
RATE_TOLERANCE = 0.05


def read_track(path: str | Path, options: EmaReadOptions | None = None) -> Track:
    """Read the EMA file `path` as a track in mm, unfiltered, with NaN for missing samples."""
    return read_ema_file(path, options).track


def read_ema_file(path: str | Path, options: EmaReadOptions | None = None) -> EmaFile:
    """Read the track in `path` like `read_track`, with any audio, text and labels beside it."""
    with error_context(path):
        return parse_ema_file(read_file_bytes(path), options or EmaReadOptions())


def parse_ema_file(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse `data`, the content of an EMA file, like `read_ema_file`."""
    format = detect_format(data) if options.format in AUTO_NAMES else get_format(options.format)
    # Non-finite values from a damaged file are reported by _validate_track.
    with np.errstate(all="ignore"):
        content = format.parse(data, options)
        _validate_track(track := content.track)
        _check_rate(track, options.rate)
        if options.sensors is not None:
            track = map_sensors(track, options.sensors, content.sockets)
        track = convert_axes(track, options.axes or content.convention.axes)
        if options.sensors is None:
            track = rename_sensors(track, content.convention.names)
        _validate_track(track := replace(track, times=track.times + options.audio_offset))
    return EmaFile(track, content.audio, content.text, content.tiers)


def write_track(path: str | Path, track: Track, format: str, audio: Audio | None = None) -> None:
    """Write `track` to `path` in `format`: ark, csv, est, htk, mat or npz.

    `audio` is stored beside the track in a `mat` file, and ignored by the other formats.
    """
    with error_context(path), atomic_output(path) as file:
        write_track_to(file, track, format, Path(path).stem, audio)


def write_track_to(
    file: BinaryIO, track: Track, format: str, name: str, audio: Audio | None = None
) -> None:
    """Write to an open `file` like `write_track`. `name` is the archive key or MATLAB variable."""
    if format not in OUTPUT_FORMATS or not (write := get_format(format).write):
        raise InputError(f"the format {format!r} is not one of {', '.join(OUTPUT_FORMATS)}")
    write(file, EmaFile(track, audio), re.sub(r"\s", "_", name) or "track")


def _check_rate(track: Track, rate: float) -> None:
    """Raise InputError if the frame times of `track` contradict the requested `rate` in Hz."""
    if rate and len(track.times) > 1:
        stored_rate = 1 / np.median(np.diff(track.times))
        if abs(stored_rate / rate - 1) > RATE_TOLERANCE:
            raise InputError(
                f"the file stores its own rate, {stored_rate:.4g} Hz, which contradicts "
                f"--rate={rate:g}; omit --rate, or use --resample"
            )


def _validate_track(track: Track) -> None:
    if not len(track.times):
        raise InputError("the track has no frames")
    if len(track.channels) > MAX_CHANNELS:
        raise InputError(f"the track has {len(track.channels)} channels, over {MAX_CHANNELS}")
    if duplicates := [name for name, count in Counter(track.channels).items() if count > 1]:
        raise InputError(f"the track has more than one channel named {duplicates[0]}")
    is_ordered = np.isfinite(track.times) & (np.diff(track.times, prepend=-np.inf) > 0)
    if not is_ordered.all():
        raise InputError(f"the time of frame {is_ordered.argmin()} is not after the previous one")
    matrix = track.to_matrix()
    if len(outliers := np.argwhere(np.abs(matrix) > MAX_MAGNITUDE)):
        frame, column = outliers[0]
        raise InputError(
            f"{track.column_names[column]} is {matrix[frame, column]:g} in frame {frame}, "
            "which cannot be a measurement; mark missing samples as NaN"
        )
