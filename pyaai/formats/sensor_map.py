"""Sensor maps: text files that name the sensor in each socket of a device, one per line."""

import difflib
import logging
import re
import unicodedata
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.formats.sensors import (
    SENSORS,
    SOCKET,
    get_standard_name,
    normalize_source_name,
    split_channel,
)
from pyaai.utils.files import read_lines

MAX_LINES = 1000
SEPARATOR = re.compile(r"\s*(?:->|=>|[,;:=|\t])\s*")
COLUMN_NAME = re.compile(
    r"((socket|channel|ch|sensor|source|port|coil|number|no|id|name|label|place|position"
    r"|articulator|target|from|to)s?[\W_]*)+",
    re.IGNORECASE,
)
# A spreadsheet's #N/A or #DIV/0! is not a comment.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
UNUSED_NAMES = {"-", "unused", "none", "empty", "n/a", "na"}

logger = logging.getLogger(__name__)


def read_sensor_map(path: str | Path) -> dict[str, str]:
    """Map each socket or stored name in the file `path` to its new name, from `7 tongue_tip`."""
    rows = [(n, list(map(_normalize_number, _split_fields(line)))) for n, line in read_lines(path)]
    rows = [(number, cells) for number, cells in rows if cells]
    if len(rows) > MAX_LINES:
        raise InputError(f"{path}: the file has over {MAX_LINES} lines, the limit for a sensor map")
    first = next((i for i, (_, cells) in enumerate(rows) if _mentions_sensor(cells)), len(rows))
    header_indices = [i for i, (_, cells) in enumerate(rows[:first]) if _is_header(cells)]
    if header_indices:
        # Lines above the header are titles, and columns after its first two are notes.
        rows = [
            (number, cells[:2] if len(rows[header_indices[-1]][1]) > 2 else cells)
            for number, cells in rows[header_indices[-1] + 1 :]
        ]
    else:
        rows = [row for i, row in enumerate(rows) if i >= first or len(row[1]) == 2]
    names: dict[str, str] = {}
    for number, cells in rows:
        if _is_socket(cells[0]) and not any(cells[1:]):
            logger.warning("%s:%d: omitted %s, which has no name", path, number, cells[0])
        elif not _is_header(cells) and not (len(cells) == 2 and cells[1].lower() in UNUSED_NAMES):
            with error_context(f"{path}:{number}"):
                _add_pair(names, cells)
    if not names:
        raise InputError(f"{path}: the file maps no sensor; write lines such as `7 tongue_tip`")
    return names


def _split_fields(line: str) -> list[str]:
    text = re.sub(r"[\"'“”‘’]", "", COMMENT.sub("", line)).strip()
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"sep=.?|[\W_]*", text):
        return []
    if len(cells := SEPARATOR.split(re.sub(r"\t+", "\t", text.strip(",;| \t")))) > 1:
        return cells
    # The fields are separated by spaces, so protect those in `Sensor 7` and `tongue tip`.
    text = re.sub(r"(?i)\b(channel|ch|socket|sensor)\s+(?=\d)", r"\1_", "".join(cells))
    for sensor in SENSORS:
        text = re.sub(sensor.replace("_", r"\s+"), sensor, text, flags=re.IGNORECASE)
    return text.split()


def _normalize_number(cell: str) -> str:
    """Convert a spreadsheet's 7.0 or 7E+00 back to 7."""
    return f"{float(cell):g}" if re.fullmatch(r"\d+(\.\d*)?([eE][-+]?\d+)?", cell) else cell


def _is_header(cells: list[str]) -> bool:
    is_name = [bool(COLUMN_NAME.fullmatch(cell)) for cell in cells]
    return is_name[:2] == [True, True] and not any(is_name[2:])


def _is_socket(cell: str) -> bool:
    return bool(re.fullmatch(SOCKET, cell, re.IGNORECASE))


def _is_standard(cell: str) -> bool:
    name = get_standard_name(cell)
    return split_channel(name)[0] in SENSORS or name.startswith(("ref_", "bite_"))


def _mentions_sensor(cells: list[str]) -> bool:
    return _is_socket(cells[0]) or any(map(_is_standard, cells[:2]))


def _add_pair(names: dict[str, str], cells: list[str]) -> None:
    if len(cells) != 2 or not all(cells):
        raise InputError(
            f"expected a socket and a name, such as `7 tongue_tip`, not {' '.join(cells)!r}; "
            "start a comment with #"
        )
    source, name = cells
    if (_is_socket(name) or _is_standard(source)) and not (
        _is_socket(source) or _is_standard(name)
    ):
        source, name = name, source
    name = get_standard_name(name)
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"the name {name!r} may contain only letters, digits, _, . and -")
    _check_spelling(split_channel(name)[0])
    known = {normalize_source_name(other): target for other, target in names.items()}
    if known.get(normalize_source_name(source)) == name:
        return
    if normalize_source_name(source) in known:
        raise InputError(f"{source} is already mapped to {known[normalize_source_name(source)]}")
    if name in names.values():
        raise InputError(f"two sensors are named {name}")
    names[source] = name


def _check_spelling(sensor: str) -> None:
    """Reject a near miss of a standard name, which would otherwise become a custom sensor."""
    if re.sub(r"_?\d+$", "", sensor) not in SENSORS and (
        similar := difflib.get_close_matches(sensor.lower(), SENSORS, 1, cutoff=0.85)
    ):
        raise InputError(f"{sensor} looks like a misspelling of {similar[0]}; correct or rename it")
