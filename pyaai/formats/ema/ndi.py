"""NDI Wave `.tsv` files, in the dialects whose header starts with `Wav Time` or `AudioTime[s]`."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.delimited import decode_head, decode_lines
from pyaai.formats.ema.base import MAX_MAGNITUDE, EmaFile, EmaFormat, EmaReadOptions
from pyaai.formats.sensors import build_sensor_track

# A normalized table may have the same time column, but not the columns that follow it.
MAGIC = re.compile(r"(?i)\s*(Wav|Audio) ?Time[^\r\n]*\t(State|MeasId)\t")
PORT_NAME = re.compile(r"(?P<unit>.+)-P0?(?P<port>[1-4])-CH(?P<channel>[01])")
SOCKETS_PER_PORT, SOCKETS_PER_UNIT = 2, 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SensorColumns:
    """The column indices of one sensor. Only the `Wav Time` dialect has a meaningful state."""

    name: str
    x_index: int
    state_index: int | None

    def parse_position(self, cells: list[str]) -> list[float]:
        xyz = cells[self.x_index : self.x_index + 3]
        if (self.state_index is not None and cells[self.state_index] != "OK") or not all(xyz):
            return [np.nan] * 3
        return [float(cell) for cell in xyz]


def is_ndi(data: bytes) -> bool:
    """Return whether `data` starts with the header of either dialect."""
    return bool(MAGIC.match(decode_head(data)))


def parse_ndi(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse `data`: positions in mm in the device's coordinate frame, at the stored times."""
    lines = decode_lines(data)
    if len(lines) < 2:
        raise InputError("the file has no frames")
    column_names = lines[0][1].rstrip().split("\t")
    blocks = _find_sensor_columns(column_names)
    times, positions = [], []
    for line_number, line in lines[1:]:
        # The Wave software follows the locale's decimal mark.
        cells = [cell.strip() for cell in line.replace(",", ".").split("\t")]
        if len(cells) < len(column_names) or any(cells[len(column_names) :]):
            raise InputError(
                f"line {line_number}: the row has {len(cells)} cells, not {len(column_names)}"
            )
        try:
            times.append(float(cells[0]))
            positions.append(np.array([block.parse_position(cells) for block in blocks]))
        except ValueError as error:
            raise InputError(f"line {line_number}: {error}") from None
    stacked = np.array(positions)
    stacked[~(np.abs(stacked) < MAX_MAGNITUDE).all(axis=2)] = np.nan
    if (is_repeated := np.diff(times, prepend=-np.inf) == 0).any():
        logger.warning("omitted %d frames that repeat the previous time", is_repeated.sum())
    names = [block.name for block in blocks]
    track = build_sensor_track(np.array(times)[~is_repeated], stacked[~is_repeated], names)
    return EmaFile(track, sockets=_assign_socket_numbers(names))


def _assign_socket_numbers(sensors: Iterable[str]) -> dict[str, str]:
    """Number `sensors` such as `B5-03859-P02-CH1` from 1, by unit, port and channel.

    Column order is not enough, because a sensor with six degrees of freedom uses two channels.
    """
    units: dict[str, int] = {}
    sockets = {}
    for match in filter(None, map(PORT_NAME.fullmatch, sensors)):
        unit, port = units.setdefault(match["unit"], len(units)), int(match["port"]) - 1
        number = unit * SOCKETS_PER_UNIT + port * SOCKETS_PER_PORT + int(match["channel"]) + 1
        sockets[str(number)] = match[0]
    return sockets


def _find_sensor_columns(column_names: list[str]) -> list[_SensorColumns]:
    """Locate the sensors by column name, because a filler column makes the stride irregular."""
    blocks = []
    normalized = [column_name.replace(" ", "").lower() for column_name in column_names]
    for i, column_name in enumerate(normalized[2:], 2):
        name = "_".join(re.sub(r"(?i) id\s*$", "", column_names[i - 2]).split())
        if column_name == "state" and normalized[i + 5 : i + 8] == ["tx", "ty", "tz"]:
            blocks.append(_SensorColumns(name, i + 5, i))
        elif normalized[i : i + 3] == ["x[mm]", "y[mm]", "z[mm]"]:
            blocks.append(_SensorColumns(name, i, None))
        elif column_name in ("state", "x[mm]"):
            raise InputError(f"the header has no x, y and z columns for {name}")
    if not blocks:
        raise InputError("the header has none of the sensor columns of an NDI Wave file")
    return blocks


FORMAT = EmaFormat("ndi", is_ndi, parse_ndi, suffixes=(".tsv",))
