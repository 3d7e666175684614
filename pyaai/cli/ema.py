"""The options of tools that read or write single EMA and label files."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pyaai.cli.parser import ToolParser
from pyaai.cli.tool import log_summary
from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.formats.ema import INPUT_FORMATS, OUTPUT_FORMATS, EmaReadOptions, write_track
from pyaai.formats.ema.registry import AUTO_NAMES, FORMATS
from pyaai.formats.sensor_map import read_sensor_map
from pyaai.formats.track import Track

ALIASES = [alias for format in FORMATS for alias in format.aliases]
OUTPUT_SUFFIXES = {
    suffix: format.name
    for format in FORMATS
    if format.write
    for suffix in (f".{format.name}", *format.suffixes)
}


def add_read_options(parser: ToolParser) -> None:
    """Add to `parser` the options that `build_read_options` collects."""
    parser.add_argument(
        "--from",
        dest="source_format",
        type=str.lower,
        default="auto",
        choices=(*AUTO_NAMES, *INPUT_FORMATS, *ALIASES),
        metavar="FORMAT",
        help=f"one of {', '.join(INPUT_FORMATS)} (default: detected from the content)",
    )
    parser.add_argument(
        "--sensor-map",
        type=to_optional_path,
        metavar="FILE",
        help="lines such as `7 tongue_tip`; other sensors are omitted",
    )
    parser.add_argument(
        "--axes",
        default="",
        metavar="SPEC",
        help="the stored axes that point forward, left and up, such as -y,x,z or -x*10,-,y*10",
    )
    parser.add_argument(
        "--variable", default="", metavar="NAME", help="the variable to read from a MATLAB file"
    )
    for name, value_type, metavar, help in (
        ("--rate", float, "HZ", "the frame rate of a file that stores none"),
        ("--sockets", int, "N", "the socket count of a headerless Carstens file (default: 12)"),
        ("--audio-offset", float, "S", "the time in the audio at which the EMA starts"),
    ):
        parser.add_argument(name, type=value_type, default=0, metavar=metavar, help=help)


def add_head_options(parser: ToolParser) -> None:
    """Add to `parser` the options that define a session's coordinate frame."""
    for name, help in (
        ("--bite-plane", "a recording with a bite plate, which defines the axes and origin"),
        ("--bite-map", "that recording's sensor map (default: --sensor-map)"),
    ):
        parser.add_argument(name, type=to_optional_path, metavar="FILE", help=help)
    parser.add_flag(
        "--head-corrected", "the device has removed head movement, so only rotate and translate"
    )


def to_optional_path(text: str) -> Path | None:
    """Convert the option value `text` to a path, or to None if it is empty."""
    return Path(text).expanduser() if text else None


def build_read_options(args: argparse.Namespace) -> EmaReadOptions:
    """Collect the options of `add_read_options` from `args`, and read the sensor map."""
    sensors = read_sensor_map(args.sensor_map) if args.sensor_map else None
    return EmaReadOptions(
        args.source_format,
        sensors,
        args.axes,
        args.rate,
        args.sockets,
        args.audio_offset,
        args.variable,
    )


def add_track_arguments(parser: ToolParser, or_tables: bool = False) -> None:
    """Add an input and an output EMA file to `parser`; `or_tables` also allows tables."""
    add_read_options(parser)
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=OUTPUT_FORMATS,
        help="the output format (default: from its suffix)",
    )
    parser.add_argument(
        "input", help="an EMA file" + or_tables * ", a directory of them, or an rspecifier"
    )
    output = "a file, or - for CSV on the standard output"
    parser.add_argument(
        "output", help=output + or_tables * "; or a directory or a wspecifier, like the input"
    )


def check_not_an_input(input: str | Path, output: str) -> None:
    """Raise InputError if `output` is the same file as `input`."""
    if os.path.isfile(output) and os.path.samefile(input, output):
        raise InputError(f"{output}: the output is also the input, which would be lost")


def infer_output_format(args: argparse.Namespace, suffixes: Mapping[str, str], default: str) -> str:
    """Return `args.to`, else the format in `suffixes` for the suffix, else `default`."""
    check_not_an_input(args.input, args.output)
    suffix = Path(args.output).suffix.lower()
    if not args.to and suffix and suffix not in suffixes:
        raise InputError(f"{args.output}: the suffix is not one of {', '.join(suffixes)}; set --to")
    return args.to or suffixes.get(suffix, default)


def write_output_track(args: argparse.Namespace, track: Track, audio: Audio | None = None) -> None:
    """Write `track` and `audio` to `args.output`, and log the rate, which may be a default."""
    write_track(args.output, track, infer_output_format(args, OUTPUT_SUFFIXES, "csv"), audio)
    details = [f"{len(track.channels)} channels"]
    if len(track.times) > 1:
        details.append(f"{1 / np.median(np.diff(track.times)):.4g} Hz")
    if np.isnan(track.values).any():
        details.append(f"{np.isnan(track.values).mean():.1%} of the values missing")
    log_summary(len(track.times), "frame", ", ".join(details))
