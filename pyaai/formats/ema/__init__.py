"""Reading and writing EMA files, as tracks with the toolkit's axes, units and sensor names.

To add a format, write a module that defines an `EmaFormat`, and list it in `registry.FORMATS`.
"""

from pyaai.formats.ema.base import EmaFile, EmaReadOptions
from pyaai.formats.ema.io import (
    parse_ema_file,
    read_ema_file,
    read_track,
    write_track,
    write_track_to,
)
from pyaai.formats.ema.registry import EMA_SUFFIXES, INPUT_FORMATS, OUTPUT_FORMATS

__all__ = [
    "EMA_SUFFIXES",
    "INPUT_FORMATS",
    "OUTPUT_FORMATS",
    "EmaFile",
    "EmaReadOptions",
    "parse_ema_file",
    "read_ema_file",
    "read_track",
    "write_track",
    "write_track_to",
]
