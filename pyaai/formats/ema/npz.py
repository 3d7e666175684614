"""Tracks as NumPy archives of `times`, `values`, `channels` and optionally `deviations`."""

import io
import zipfile
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.ema.base import EmaFile, EmaFormat, EmaReadOptions
from pyaai.formats.track import Track

MAGIC = b"PK\3\4"
MAX_BYTES = 2**30


def parse_npz(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse the archive `data`, without unpickling."""
    try:
        if sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(data)).filelist) > MAX_BYTES:
            raise ValueError(f"it decompresses to over {MAX_BYTES >> 20} MiB, the limit")
        arrays = np.load(io.BytesIO(data), allow_pickle=False)
        times, values = arrays["times"].astype(np.float64), arrays["values"].astype(np.float64)
        deviations = arrays["deviations"].astype(np.float64) if "deviations" in arrays else None
        channels = tuple(map(str, arrays["channels"]))
    except Exception as error:  # zipfile, zlib and NumPy raise many types of exception.
        raise InputError(
            f"the file is damaged, or lacks times, values or channels ({error})"
        ) from None
    shapes = {values.shape, (*times.shape, len(channels))}
    if times.ndim != 1 or len(shapes if deviations is None else shapes | {deviations.shape}) > 1:
        raise InputError("the shapes of times, values, channels and deviations do not agree")
    return EmaFile(Track(times, values, channels, deviations))


def write_npz(file: BinaryIO, content: EmaFile, name: str) -> None:
    """Write the track of `content` to `file`. `name` is unused."""
    track = content.track
    arrays = {"times": track.times, "values": track.values, "channels": np.array(track.channels)}
    if track.deviations is not None:
        arrays["deviations"] = track.deviations
    np.savez(file, allow_pickle=False, **arrays)


FORMAT = EmaFormat("npz", lambda data: data.startswith(MAGIC), parse_npz, write_npz, (".npz",))
