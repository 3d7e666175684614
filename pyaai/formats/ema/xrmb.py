"""Wisconsin X-ray microbeam (XRMB) `.txy` files."""

import numpy as np

from pyaai.formats.delimited import decode_lines, parse_first_numbers, parse_numbers
from pyaai.formats.ema.base import (
    Convention,
    EmaFile,
    EmaFormat,
    EmaReadOptions,
    build_sensor_names,
)
from pyaai.formats.sensors import build_sensor_track

CONVENTION = Convention(build_sensor_names("T1 T2 T4", "UL LL", "MNI"), "x/1000,-,y/1000")
PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
COLUMN_COUNT = 1 + 2 * len(PELLETS)
MISTRACKED_VALUE = 1_000_000


def is_xrmb(data: bytes) -> bool:
    """Return whether the first line of `data` is 17 integers."""
    row = parse_first_numbers(data)
    return len(row) == COLUMN_COUNT and all(value.is_integer() for value in row)


def parse_xrmb(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse `data`, in the stored axes and in micrometres. Mistracked pellets become NaN."""
    rows = parse_numbers(decode_lines(data), COLUMN_COUNT)
    positions = rows[:, 1:].reshape(len(rows), len(PELLETS), 2)
    positions[(positions == MISTRACKED_VALUE).any(axis=2)] = np.nan
    track = build_sensor_track(rows[:, 0] / 1e6, positions, PELLETS, "xy")
    return EmaFile(track, convention=CONVENTION)


FORMAT = EmaFormat("xrmb", is_xrmb, parse_xrmb, suffixes=(".txy",))
