"""MOCHA-TIMIT's sensor conventions, and the headerless text copies of its tracks."""

import numpy as np

from pyaai.formats.delimited import decode_lines, parse_first_numbers, parse_numbers
from pyaai.formats.ema.base import (
    Convention,
    EmaFile,
    EmaFormat,
    EmaReadOptions,
    build_sensor_names,
)
from pyaai.formats.track import Track

CONVENTION = Convention(build_sensor_names("tt tb td", "ul ll", "li", v="velum"), "-x/100,-,y/100")
# Each group stores the x of five coils and then their y. One coil is not a speech sensor.
COIL_GROUPS = (("ui", "li", "ul", "ll", "tt"), ("tb", "td", "v", "unused", "bn"))
CHANNELS = tuple(f"{coil}_{axis}" for coils in COIL_GROUPS for axis in "xy" for coil in coils)
COLUMN_COUNT = 2 + len(CHANNELS)


def is_mocha_text(data: bytes) -> bool:
    """Return whether the first line of `data` is a time, a 0 or 1 flag, and 20 values."""
    row = parse_first_numbers(data)
    return len(row) == COLUMN_COUNT and row[1] in (0, 1)


def parse_mocha_text(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse `data`, in the stored axes and in units of 0.01 mm. Frames with flag 0 become NaN."""
    rows = parse_numbers(decode_lines(data), COLUMN_COUNT)
    rows[rows[:, 1] == 0, 2:] = np.nan
    used = [name for name in CHANNELS if not name.startswith("unused")]
    return EmaFile(Track(rows[:, 0], rows[:, 2:], CHANNELS).select(used), convention=CONVENTION)


FORMAT = EmaFormat("mocha-text", is_mocha_text, parse_mocha_text)
