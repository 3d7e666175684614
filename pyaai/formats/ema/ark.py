"""A track as the only entry of a Kaldi archive: a time column, then unnamed channels."""

import codecs
import io
import re
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.formats import kaldi
from pyaai.formats.ema.base import EmaFile, EmaFormat, EmaReadOptions
from pyaai.formats.sensors import build_unnamed_track

KEY = re.compile(rb"\s*[^\s\0]{1,1024} ")
MATRIX_START = re.compile(rb"\0B[CDF]M| *\[\s+[-\d.]+\s+[-\d.n]")


def is_ark(data: bytes) -> bool:
    """Return whether `data` starts with a key and a binary or text matrix."""
    key = KEY.match(data)
    return bool(key and MATRIX_START.match(data, key.end()))


def parse_ark(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse the archive `data`, naming its channels `col0`, `col1`, ..."""
    if not (key := KEY.match(data := data.removeprefix(codecs.BOM_UTF8))):
        raise InputError("the file is not a Kaldi archive, which would begin with a key")
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(data[key.end() :]))
    matrix = kaldi.read_array(stream, dimensions=2).astype(np.float64)
    if not matrix.size or stream.read().strip():
        raise InputError("the archive must hold exactly one track; extract it with feat-copy")
    return EmaFile(build_unnamed_track(matrix[:, 0], matrix[:, 1:]))


def write_ark(file: BinaryIO, content: EmaFile, name: str) -> None:
    """Write the track of `content` to `file` as a binary matrix with the key `name`."""
    matrix = kaldi.encode_array(content.track.to_matrix(), text=False, dimensions=2)
    file.write(name.encode() + b" " + matrix)


FORMAT = EmaFormat("ark", is_ark, parse_ark, write_ark)
