"""Reading and writing label files, as tiers of intervals.

To add a format, write a module that defines a `LabelFormat`, and list it in `registry.FORMATS`.
"""

from pyaai.formats.labels.io import (
    parse_labels,
    parse_unchecked,
    read_labels,
    write_labels,
    write_textgrid,
)
from pyaai.formats.labels.registry import INPUT_FORMATS, LABEL_SUFFIXES, OUTPUT_FORMATS
from pyaai.formats.tiers import Interval, Tier

__all__ = [
    "INPUT_FORMATS",
    "LABEL_SUFFIXES",
    "OUTPUT_FORMATS",
    "Interval",
    "Tier",
    "parse_labels",
    "parse_unchecked",
    "read_labels",
    "write_labels",
    "write_textgrid",
]
