"""Reading of the gesture landmarks that `ema-gestures` writes, for display."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.delimited import decode_lines, parse_numbers, split_cells
from pyaai.utils.files import read_file_bytes

LANDMARKS = (
    "gesture_onset",
    "peak_velocity",
    "nucleus_onset",
    "max_constriction",
    "nucleus_offset",
    "release_peak_velocity",
    "gesture_offset",
)
TIME_COLUMNS = ("start_s", *(f"{name}_s" for name in LANDMARKS))
REQUIRED_COLUMNS = ("file", "label", *TIME_COLUMNS)
SEPARATORS = ",;\t"


@dataclass(frozen=True)
class Gesture:
    """A token's `label`, and the time in s of each of its `landmarks`. It has at least one."""

    label: str
    landmarks: Mapping[str, float]

    @property
    def start(self) -> float:
        return min(self.landmarks.values())

    @property
    def end(self) -> float:
        return max(self.landmarks.values())


@dataclass(frozen=True)
class GestureTier:
    """The `gestures` found on `channel` (empty if unknown) among `token_count` tokens of `file`."""

    file: str
    channel: str
    gestures: Sequence[Gesture]
    token_count: int


def read_gesture_tiers(path: str | Path, name: str) -> list[GestureTier]:
    """Read the gestures of the recording `name` from the CSV file `path`, one tier per channel.

    If the table covers only one recording, its rows are returned whatever that is called.
    """
    with error_context(path):
        rows = _read_rows(read_file_bytes(path))
        files = list(dict.fromkeys(row["file"] for _, row in rows))
        matches = [file for file in files if file == name]
        matches = matches or [file for file in files if Path(file).name == name] or files
        if len(matches) > 1:
            raise InputError(
                f"the table has no single file named {name!r}, but {format_name_list(matches)}; "
                "choose one with --utterance"
            )
        rows = [(number, row) for number, row in rows if row["file"] == matches[0]]
        lines = [(number, _join_time_cells(row)) for number, row in rows]
        times = parse_numbers(lines, len(TIME_COLUMNS))
    tokens: dict[str, list[Gesture]] = {}
    for (_, row), (_, *values) in zip(rows, times.tolist(), strict=True):
        landmarks = {n: t for n, t in zip(LANDMARKS, values, strict=True) if math.isfinite(t)}
        tokens.setdefault(row.get("channel", ""), []).append(Gesture(row["label"], landmarks))
    return [
        GestureTier(matches[0], channel, [g for g in gestures if g.landmarks], len(gestures))
        for channel, gestures in tokens.items()
    ]


def _join_time_cells(row: Mapping[str, str]) -> str:
    """Return the cells of TIME_COLUMNS between spaces, each as a single word."""
    return " ".join("_".join(row[column].split()) or "nan" for column in TIME_COLUMNS)


def _read_rows(data: bytes) -> list[tuple[int, dict[str, str]]]:
    """Return the line number and the cells by column name of each row below the header."""
    lines = decode_lines(data)
    headers = (
        (index, separator, [cell.lower() for cell in split_cells(line, separator)])
        for index, (_, line) in enumerate(lines)
        for separator in SEPARATORS
    )
    header = next((h for h in headers if set(REQUIRED_COLUMNS) <= set(h[2])), None)
    if header is None:
        raise InputError(
            f"the file is not a table of ema-gestures, with columns {', '.join(REQUIRED_COLUMNS)}"
        )
    header_index, separator, columns = header
    rows = []
    for number, line in lines[header_index + 1 :]:
        cells = split_cells(line, separator)
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            raise InputError(f"line {number}: the row has {len(cells)} cells, not {len(columns)}")
        if line != lines[header_index][1]:  # Concatenated tables repeat their header.
            # The apostrophe keeps a spreadsheet from reading a label as a formula.
            cells = [cell.removeprefix("'") for cell in cells]
            rows.append((number, dict(zip(columns, cells, strict=False))))
    if not rows:
        raise InputError("the table has no rows")
    return rows
