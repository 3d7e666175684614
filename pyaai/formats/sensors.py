"""Sensor names and axes, and their conversion from a file's conventions to the toolkit's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.utils.arrays import Matrix, Vector

AXES = "xyz"
TONGUE = ("tongue_tip", "tongue_mid", "tongue_back")
SENSORS = ("upper_lip", "lower_lip", "left_corner", "right_corner", "jaw", *TONGUE, "velum")

AS_STORED = "as-stored"
AXIS_TERM = re.compile(r"([-+]?)([xyz])(?:([*/])(\d*\.?\d+))?")
SOCKET = r"(?:channel|ch|socket|sensor)?[\s_]*0*([0-9]+)(?:\.0+)?"


def split_channel(channel: str) -> tuple[str, str]:
    """Split `channel` into sensor and axis. The axis is "" if the channel is not a position."""
    sensor, _, axis = channel.rpartition("_")
    return (sensor, axis.lower()) if sensor and axis.lower() in tuple(AXES) else (channel, "")


def group_sensor_columns(channels: Iterable[str]) -> dict[str, dict[str, int]]:
    """Return, for each sensor among `channels`, the column index of each of its axes."""
    sensors: dict[str, dict[str, int]] = {}
    for column, (sensor, axis) in enumerate(map(split_channel, channels)):
        if axis:
            sensors.setdefault(sensor, {})[axis] = column
    return sensors


def select_sensors(track: Track, names: Iterable[str]) -> Track:
    """Select `names` from `track`: channels, or sensors as x and z (mouth corners also y)."""
    sensors = group_sensor_columns(track.channels)
    channels = []
    for name in names:
        axes = sensors.get(name, {})
        if axes.keys() == {"x", "y"}:
            raise InputError(
                f"{name} has x and y but no z, and the toolkit's y is lateral; "
                "if the file's y points up, "
                "give --axes=x,-,y, or --axes=-x,-,y if its x points backwards"
            )
        kept = [i for axis, i in axes.items() if axis != "y" or name.endswith("corner")]
        channels += [track.channels[column] for column in kept] or [name]
    return track.select(list(dict.fromkeys(channels)))


def build_sensor_track(
    times: Vector, positions: Matrix, names: Iterable[str], axes: str = AXES
) -> Track:
    """Build a track from (frames,) `times` and (frames, `names`, `axes`) `positions`."""
    channels = tuple(f"{name}_{axis}" for name in names for axis in axes)
    return Track(times, positions.reshape(len(times), len(channels)), channels)


def build_unnamed_track(times: Vector, values: Matrix) -> Track:
    """Build a track from (frames,) `times` and (frames, N) `values`, named `col0`, `col1`, ..."""
    return Track(times, values, tuple(f"col{column}" for column in range(values.shape[1])))


def get_standard_name(name: str) -> str:
    """Normalize a standard `name` such as `Tongue Tip`. In others, only spaces become `_`."""
    normalized = re.sub(r"[\s_.-]+", "_", name.strip()).lower()
    is_standard = split_channel(normalized)[0] in SENSORS or normalized.startswith(("ref", "bite"))
    return normalized if is_standard else "_".join(name.split())


def normalize_source_name(name: str) -> str:
    """Return the canonical form of a stored `name`: `7` for `7`, `Ch07` and `Sensor 7`."""
    socket = re.fullmatch(SOCKET, name, re.IGNORECASE)
    return socket[1] if socket else "_".join(name.lower().split())


def rename_sensors(track: Track, names: Mapping[str, str]) -> Track:
    """Rename the sensors of `track` that are keys of `names`, and keep the others."""
    parts = zip(track.channels, map(split_channel, track.channels), strict=True)
    channels = (
        f"{names[s]}_{axis}" if axis and s in names else stored_channels
        for stored_channels, (s, axis) in parts
    )
    return replace(track, channels=tuple(channels))


def map_sensors(track: Track, names: Mapping[str, str], sockets: Mapping[str, str]) -> Track:
    """Select, order and rename the sensors or channels of `track` by the sensor map `names`.

    `sockets` maps socket numbers to sensors whose stored names do not contain them.
    """
    sensors = group_sensor_columns(track.channels)
    sources = {
        normalize_source_name(name): {"": column} for column, name in enumerate(track.channels)
    }
    sources |= {number: sensors[name] for number, name in sockets.items()}
    sources |= {normalize_source_name(name): columns for name, columns in sensors.items()}
    if missing := [source for source in names if normalize_source_name(source) not in sources]:
        available = ", ".join(sensors or track.channels)
        raise InputError(f"the sensor map names {', '.join(missing)}, but the file has {available}")
    stored_channels, new_channels = [], []
    for source, name in names.items():
        for axis, column in sources[normalize_source_name(source)].items():
            stored_channels.append(track.channels[column])
            new_channels.append(f"{name}_{axis}" if axis else name)
    return replace(track.select(stored_channels), channels=tuple(new_channels))


def parse_axes(spec: str) -> dict[str, tuple[str, float]]:
    """Map each toolkit axis to a stored axis and a factor, from a `spec` like `-x/100,-,y/100`."""
    terms = re.sub(r"\s", "", spec.lower()).split(",")
    parsed = {}
    for axis, term in zip(AXES, terms, strict=False):
        if (match := AXIS_TERM.fullmatch(term)) and (scale := float(match[4] or 1)):
            factor = 1 / scale if match[3] == "/" else scale
            parsed[axis] = (match[2], -factor if match[1] == "-" else factor)
    sources = {source for source, _ in parsed.values()}
    if len(terms) != 3 or not sources or len(sources) + terms.count("-") != 3:
        raise InputError(
            f"--axes={spec!r} must list the stored axes that point forward, left and up, "
            "each used once, such as -y,x,z or -x*10,-,y*10 (cm, with no lateral axis)"
        )
    return parsed


def convert_axes(track: Track, spec: str) -> Track:
    """Permute and scale the axes of `track` by `spec`. Other channels follow, unchanged."""
    if spec == AS_STORED:
        return track
    terms = parse_axes(spec)
    selected = [
        (f"{sensor}_{axis}", columns[source], factor)
        for sensor, columns in group_sensor_columns(track.channels).items()
        for axis, (source, factor) in terms.items()
        if source in columns
    ]
    if not selected:
        raise InputError(f"--axes={spec} applies to no channel; name them with --sensor-map")
    selected += [
        (name, i, 1.0) for i, name in enumerate(track.channels) if not split_channel(name)[1]
    ]
    channels, columns, factors = (list(part) for part in zip(*selected, strict=True))
    deviations = (
        None if track.deviations is None else track.deviations[:, columns] * np.abs(factors)
    )
    return Track(track.times, track.values[:, columns] * factors, tuple(channels), deviations)
