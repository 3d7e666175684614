"""Reading and writing label files of any registered format."""

from collections.abc import Sequence
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.formats.labels.base import TIMIT_SAMPLE_RATE, LabelFile
from pyaai.formats.labels.registry import detect_format, get_format
from pyaai.formats.tiers import Tier
from pyaai.utils.files import read_file_bytes, write_text


def read_labels(
    path: str | Path, format: str = "auto", sample_rate: int = TIMIT_SAMPLE_RATE
) -> list[Tier]:
    """Return the tiers of the label file `path`, with times in s.

    `format` is one of `INPUT_FORMATS`, or "auto" to detect it. `sample_rate`, in Hz, applies to
    times in samples. A line-based file has one unnamed tier; an MLF has a tier per utterance.
    """
    with error_context(path):
        return parse_labels(read_file_bytes(path), format, Path(path).suffix, sample_rate)


def parse_labels(
    data: bytes, format: str = "auto", suffix: str = "", sample_rate: int = TIMIT_SAMPLE_RATE
) -> list[Tier]:
    """Parse `data`, the content of a file whose name ends in `suffix`, like `read_labels`."""
    tiers = parse_unchecked(data, format, suffix, sample_rate)
    if errors := [error for tier in tiers for error in tier.find_errors()]:
        line_number, message = errors[0]
        raise InputError(f"line {line_number}: {message}" if line_number else message)
    return tiers


def parse_unchecked(
    data: bytes, format: str = "auto", suffix: str = "", sample_rate: int = TIMIT_SAMPLE_RATE
) -> list[Tier]:
    """Parse `data` like `parse_labels`, but accept reversed and unordered intervals."""
    if sample_rate <= 0:
        raise InputError(f"--sample-rate must be positive, not {sample_rate}")
    file = LabelFile(data, suffix.lower(), sample_rate)
    return (detect_format(file) if format == "auto" else get_format(format)).parse(file)


def write_labels(path: str | Path, tiers: Sequence[Tier], format: str) -> None:
    """Write `tiers` to `path` in `format`. Only `textgrid` and `mlf` can store several tiers."""
    with error_context(path):
        if not (serialize := get_format(format).serialize):
            raise InputError(f"the format {format} can be read but not written")
        text = serialize(tiers)
    write_text(path, text)


def write_textgrid(path: str | Path, tiers: Sequence[Tier]) -> None:
    """Write `tiers` to `path` as a Praat TextGrid."""
    write_labels(path, tiers, "textgrid")
