"""Conversion of a data directory's EMA to another list of channels."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.tables.contents import DataDirContents
from pyaai.tables.keyed import read_keyed
from pyaai.tables.kinds import MATRIX
from pyaai.tables.locations import Loader
from pyaai.tables.specifiers import Specifier
from pyaai.tables.writer import TableWriter
from pyaai.utils.arrays import Matrix
from pyaai.utils.progress import show_progress

# Lists the channels measured for each speaker. It exists only if a speaker lacks some.
SPEAKER_CHANNELS_FILE = "spk2channels"
ARCHIVE_DIRECTORY = "archives"
# The tables that have a column for each channel, with the number of time columns before those.
TIME_COLUMN_COUNTS = {"ema.scp": 1, "targets.scp": 0}


def get_speaker_channels(
    contents: DataDirContents, channels: Sequence[str]
) -> dict[str, list[str]]:
    """Return those of the directory's `channels` that were measured, for each of its speakers."""
    declared = contents.keyed.get(SPEAKER_CHANNELS_FILE, {})
    return {
        speaker: declared.get(speaker, "").split() or list(channels)
        for speaker in sorted(set(contents.keyed["utt2spk"].values()))
    }


def set_speaker_channels(
    contents: DataDirContents, channels: Sequence[str], measured: Mapping[str, Sequence[str]]
) -> DataDirContents:
    """Return `contents` with `channels`, of which each speaker has those in `measured`."""
    keyed = {name: lines for name, lines in contents.keyed.items() if name != SPEAKER_CHANNELS_FILE}
    subsets = {
        speaker: [channel for channel in channels if channel in names]
        for speaker, names in measured.items()
    }
    if any(len(subset) < len(channels) for subset in subsets.values()):
        keyed[SPEAKER_CHANNELS_FILE] = {
            speaker: " ".join(names) for speaker, names in subsets.items()
        }
    channel_file = "".join(f"{channel}\n" for channel in channels).encode()
    return replace(
        contents, keyed=keyed, descriptive=contents.descriptive | {"channels": channel_file}
    )


def convert_channels(
    contents: DataDirContents,
    source_channels: Sequence[str],
    channels: Sequence[str],
    output_directory: Path,
) -> DataDirContents:
    """Return `contents` with EMA and targets that have `channels` in place of `source_channels`.

    A channel that the source lacks is NaN. New archives are written under `output_directory`,
    and the source's archives are never replaced.
    """
    if tuple(channels) == tuple(source_channels):
        return contents
    indices = [source_channels.index(name) if name in source_channels else -1 for name in channels]
    keyed = dict(contents.keyed)
    for name in TIME_COLUMN_COUNTS.keys() & keyed.keys():
        entries = sorted(keyed[name].items())
        digest = hashlib.sha256(repr((entries, indices)).encode()).hexdigest()[:8]
        directory = Path(os.path.abspath(output_directory), ARCHIVE_DIRECTORY)
        script = directory / f"{digest}-{name}"
        specifier = Specifier(str(script.with_suffix(".ark")), str(script), frozenset("h"))
        with Loader(MATRIX) as loader, TableWriter(specifier) as writer:
            for key, location in show_progress(entries, desc=name):
                with error_context(f"{name}: {key}"):
                    matrix = _select_columns(
                        loader.load(location),
                        TIME_COLUMN_COUNTS[name],
                        len(source_channels),
                        indices,
                    )
                writer.write(key, matrix)
        keyed[name] = read_keyed(script)
    return replace(contents, keyed=keyed)


def _select_columns(
    matrix: Matrix, time_column_count: int, channel_count: int, indices: Sequence[int]
) -> Matrix:
    """Select `indices` in each block of channels, such as statics and deltas; -1 gives NaN."""
    block_count, remainder = divmod(matrix.shape[1] - time_column_count, channel_count)
    if remainder or block_count < 1:
        raise InputError(
            f"the matrix has {matrix.shape[1]} columns, but there are {channel_count} channels"
        )
    blocks = matrix[:, time_column_count:].reshape(len(matrix), block_count, channel_count)
    padded = np.pad(blocks, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
    selected = padded[:, :, indices].reshape(len(matrix), block_count * len(indices))
    return np.hstack([matrix[:, :time_column_count], selected])
