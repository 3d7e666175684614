"""The types and helpers that all EMA formats share."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.formats.sensors import AS_STORED, TONGUE
from pyaai.formats.tiers import Tier
from pyaai.formats.track import DEVIATION_SUFFIX, Track
from pyaai.utils.arrays import Matrix, Vector

MAX_RATE_HZ = 1e7
MAX_OFFSET_S = 1e7
# Larger values are placeholders for missing samples, not measurements.
MAX_MAGNITUDE = 1e20
SINGLE_FRAME_RATE_HZ = 100.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Convention:
    """A source's conversion to the toolkit: new sensor `names`, and an `--axes` specification."""

    names: Mapping[str, str] = field(default_factory=dict)
    axes: str = AS_STORED


@dataclass(frozen=True)
class EmaFile:
    """A `track` and, from an MVIEW file, the `audio`, sentence `text` and label `tiers`.

    A format's parser returns the track as stored, with the `convention` that converts it and any
    `sockets`, which map socket numbers to sensors whose names do not contain them.
    """

    track: Track
    audio: Audio | None = None
    text: str | None = None
    tiers: list[Tier] = field(default_factory=list)
    convention: Convention = field(default_factory=Convention)
    sockets: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class EmaReadOptions:
    """Information that an EMA file may lack. By default, everything is taken from its content.

    Attributes:
        format: One of `INPUT_FORMATS`, or "auto" to detect it.
        sensors: Maps stored sensor names to new ones; other sensors are dropped.
        axes: The stored axes that point forward, left and up, such as `-y,x,z`. This and `sensors`
            override the conventions of a public corpus.
        rate: The frame rate in Hz, for a file that stores none.
        sockets: The number of sockets in a Carstens file without a header.
        audio_offset: A time in s that is added to every frame time.
        variable: The variable to read from a MATLAB file that has several.
    """

    format: str = "auto"
    sensors: Mapping[str, str] | None = None
    axes: str = ""
    rate: float = 0
    sockets: int = 0
    audio_offset: float = 0
    variable: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.rate < MAX_RATE_HZ:
            raise InputError(f"--rate must be a positive frame rate in Hz, not {self.rate}")
        if self.sockets < 0:
            raise InputError(f"--sockets must be positive, not {self.sockets}")
        if not abs(self.audio_offset) < MAX_OFFSET_S:
            raise InputError(f"--audio-offset must be a time in s, not {self.audio_offset}")


@dataclass(frozen=True)
class EmaFormat:
    """An entry of the registry of EMA formats.

    Attributes:
        name: The value of `--from` and `--to`.
        detect: Returns whether a file's content is in this format.
        parse: Parses a file's content.
        write: Writes (file, content, name), where `name` is a key or variable name for the track.
            None for a format that is only read.
        suffixes: The file suffixes that identify this format, in lower case.
        aliases: Other values of `--from`.
    """

    name: str
    detect: Callable[[bytes], bool]
    parse: Callable[[bytes, EmaReadOptions], EmaFile]
    write: Callable[[BinaryIO, EmaFile, str], None] | None = None
    suffixes: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()


def build_sensor_names(tongue: str, lips: str, jaw: str, **others: str) -> dict[str, str]:
    """Map a corpus's sensor names to the toolkit's.

    `tongue` lists the tip, middle and back, and `lips` the upper and lower, separated by spaces.
    """
    stored = f"{tongue} {lips} {jaw}".split()
    return dict(zip(stored, (*TONGUE, "upper_lip", "lower_lip", "jaw"), strict=True)) | others


def build_named_track(times: Vector, values: Matrix, names: Sequence[str]) -> Track:
    """Build a track from (frames,) `times` in s and (frames, columns) `values` with `names`.

    If every channel has a column `<channel>_sd`, those columns become the standard deviations.
    """
    track = Track(times, values, tuple(names))
    channels = [name for name in names if not name.endswith(DEVIATION_SUFFIX)]
    deviation_names = [name + DEVIATION_SUFFIX for name in channels]
    if sorted(channels + deviation_names) != sorted(names):
        return track
    deviations = track.select(deviation_names).values
    return Track(times, track.select(channels).values, tuple(channels), deviations)


def fill_dropped_frames(track: Track) -> tuple[Track, float]:
    """Return `track` with NaN for dropped frames, and its rate in Hz, for a format without times.

    Raises InputError if a frame is more than a quarter of a period from a uniform grid.
    """
    times = np.asarray(track.times, np.float64)
    if len(times) < 2:
        return track, SINGLE_FRAME_RATE_HZ
    steps = np.diff(times, prepend=times[0]) / np.median(np.diff(times))
    indices = np.round(np.minimum(steps, 2 * len(times))).astype(np.intp).cumsum()
    period = (times[-1] - times[0]) / indices[-1]
    is_irregular = np.abs(times - times[0] - period * indices).max() > period / 4
    if is_irregular or not np.diff(indices).all() or indices[-1] > 2 * len(times):
        raise InputError("this format needs evenly spaced frames; set --resample, or write CSV")
    if dropped_count := indices[-1] + 1 - len(times):
        logger.warning(
            "wrote NaN for %d dropped frames, as this format has no times", dropped_count
        )
        matrix = np.full((indices[-1] + 1, len(track.column_names)), np.nan)
        matrix[indices] = track.to_matrix()
        matrix[:, 0] = times[0] + period * np.arange(len(matrix))
        track = Track.from_matrix(matrix, track.channels)
    return track, float(f"{1 / period:.7g}")
