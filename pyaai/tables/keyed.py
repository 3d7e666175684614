"""Text files of `<key> <value>` lines, such as utt2spk, wav.scp and segments."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio, Recording, read_audio
from pyaai.utils.files import read_lines, write_text

MAX_KEY_BYTES = 1024


class Line(NamedTuple):
    """A line's `number`, counted from 1, its `key`, and the remainder as `value`."""

    number: int
    key: str
    value: str


class Segment(NamedTuple):
    """A line of `segments`: `start` to `end` s of `recording`, and optionally its `channel`.

    An `end` of -1 is the end of the recording. Channels are counted from 0.
    """

    recording: str
    start: float
    end: float
    channel: int | None = None

    def read(self, recording: Recording, default_channel: int = 0) -> Audio:
        """Read this segment of `recording`, from `default_channel` unless it has its own."""
        channel = default_channel if self.channel is None else self.channel
        return read_audio(recording, channel, (self.start, self.end))


def check_key(key: str) -> None:
    """Raise InputError unless `key` is a valid Kaldi key."""
    if not key or " " in key or not key.isprintable() or len(key.encode()) > MAX_KEY_BYTES:
        raise InputError(
            f"{key[:60]!r} cannot be a key: keys are 1 to {MAX_KEY_BYTES} bytes of text "
            "without white space"
        )


def key_to_file_name(key: str) -> str:
    """Percent-encode the characters of `key` that a file name cannot contain."""
    return key.replace("%", "%25").replace("/", "%2F")


def split_keys(lines: Iterable[tuple[int, str]]) -> list[Line]:
    """Split numbered `lines` at their first white space. A value may be empty."""
    fields = ((number, line.split(maxsplit=1)) for number, line in lines)
    return [Line(number, words[0], "".join(words[1:])) for number, words in fields]


def index_lines(lines: Iterable[tuple[int, str]], name: object) -> dict[str, Line]:
    """Index numbered `lines` by key. A duplicate key raises InputError, naming the file `name`."""
    index: dict[str, Line] = {}
    for line in split_keys(lines):
        if (first := index.setdefault(line.key, line)) is not line:
            raise InputError(f"{name}:{line.number}: {line.key} is on line {first.number} too")
    return index


def read_keyed(path: str | Path) -> dict[str, str]:
    """Map each key of the file `path` to the remainder of its line, in the order of the file."""
    return {key: line.value for key, line in index_lines(read_lines(path), path).items()}


def format_keyed(mapping: Mapping[str, object]) -> str:
    """Format `mapping` as lines sorted by UTF-8 bytes, as Kaldi requires."""
    lines = []
    for key in sorted(mapping):
        check_key(key)
        if "\n" in (value := str(mapping[key])) or "\r" in value:
            raise InputError(f"{key}: the value {value!r} does not fit on one line")
        lines.append(f"{key} {value}".rstrip() + "\n")
    return "".join(lines)


def write_keyed(path: str | Path, mapping: Mapping[str, object]) -> None:
    """Write `mapping` to `path` as sorted `<key> <value>` lines."""
    with error_context(path):
        write_text(path, format_keyed(mapping))


def parse_segment(value: str) -> Segment:
    """Parse `value`, the part of a line of `segments` after the key."""
    try:
        recording, start, end, *channel = value.split(maxsplit=3)
        segment = Segment(recording, float(start), float(end), *map(int, channel))
    except ValueError:
        raise InputError(
            f"expected `recording start_s end_s [channel]` after the key, not {value!r}"
        ) from None
    if not 0 <= segment.start < (math.inf if segment.end == -1 else segment.end):
        raise InputError(f"the segment {start} to {end} s is reversed, empty or negative")
    if (segment.channel or 0) < 0:
        raise InputError(f"the channel must be 0 or more, not {segment.channel}")
    return segment


def read_segments(path: str | Path) -> dict[str, Segment]:
    """Return the segment of each utterance in the file `path`."""
    segments = {}
    for number, key, value in index_lines(read_lines(path), path).values():
        with error_context(f"{path}:{number}: {key}"):
            segments[key] = parse_segment(value)
    return segments
