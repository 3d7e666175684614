"""Selection of utterances and channels from a data directory, and splitting it for jobs."""

import itertools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyaai.data.channels import (
    SPEAKER_CHANNELS_FILE,
    convert_channels,
    get_speaker_channels,
    set_speaker_channels,
)
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.sensors import select_sensors
from pyaai.formats.track import Track
from pyaai.tables.contents import DataDirContents
from pyaai.tables.datadir import DataDir

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """The conditions that a selected utterance meets. None is no condition.

    `first` limits the number of utterances. `channels` are names of channels or of sensors.
    """

    speakers: Collection[str] | None = None
    excluded_speakers: Collection[str] | None = None
    prompts: Collection[str] | None = None
    utterances: Collection[str] | None = None
    first: int | None = None
    channels: Sequence[str] | None = None


def select_subset(data: DataDir, selection: Selection, output_directory: Path) -> DataDirContents:
    """Return the part of `data` that meets `selection`, for writing to `output_directory`.

    Channels that no selected speaker has are dropped, unless `selection` names them. Archives
    are written under `output_directory` only if the channels change.
    """
    contents = DataDirContents.read(data)
    with error_context(data.path):
        contents = contents.select_utterances(_select_keys(data, contents, selection))
    if selection.channels is None and SPEAKER_CHANNELS_FILE not in contents.keyed:
        return contents
    source_channels = data.channels
    measured = get_speaker_channels(contents, source_channels)
    with error_context(data.path):
        if selection.channels is None:
            available = set().union(*measured.values())
            channels = tuple(channel for channel in source_channels if channel in available)
        else:
            empty = Track(np.empty(0), np.empty((0, len(source_channels))), source_channels)
            channels = select_sensors(empty, selection.channels).channels
        if lacking := [name for name, names in measured.items() if set(names).isdisjoint(channels)]:
            raise InputError(
                f"none of the selected channels was measured for {format_name_list(lacking)}"
            )
        contents = convert_channels(contents, source_channels, channels, output_directory)
    return set_speaker_channels(contents, channels, measured)


def split_data_dir(data: DataDir, part_count: int) -> list[DataDirContents]:
    """Split `data` into `part_count` consecutive ranges of utterances of nearly equal size."""
    contents = DataDirContents.read(data)
    keys = contents.utterances
    if not 1 <= part_count <= len(keys):
        raise InputError(
            f"{data.path} has {len(keys)} utterances, so it cannot be split into {part_count} parts"
        )
    bounds = [len(keys) * index // part_count for index in range(part_count + 1)]
    return [
        contents.select_utterances(keys[start:end]) for start, end in itertools.pairwise(bounds)
    ]


def _select_keys(data: DataDir, contents: DataDirContents, selection: Selection) -> list[str]:
    keys = contents.utterances
    for speakers in (selection.speakers, selection.excluded_speakers):
        if unknown := set(speakers or ()) - set(data.speakers):
            raise InputError(
                f"there is no speaker {format_name_list(unknown)}, only "
                f"{format_name_list(data.speakers)}"
            )
    if selection.speakers is not None:
        keys = [key for key in keys if data.utt2spk[key] in selection.speakers]
    if selection.excluded_speakers is not None:
        keys = [key for key in keys if data.utt2spk[key] not in selection.excluded_speakers]
    if selection.utterances is not None:
        if unknown := set(selection.utterances) - data.utt2spk.keys():
            raise InputError(f"there is no utterance {format_name_list(unknown)}")
        keys = sorted(set(keys).intersection(selection.utterances))
    if selection.prompts is not None:
        keys = _filter_by_prompt(keys, set(selection.prompts), contents)
    if selection.first is not None and selection.first < 1:
        raise InputError(f"--first must be at least 1, not {selection.first}")
    if not keys:
        raise InputError("no utterance meets the conditions")
    return keys[: selection.first]


def _filter_by_prompt(keys: list[str], prompts: set[str], contents: DataDirContents) -> list[str]:
    if (utt2prompt := contents.keyed.get("utt2prompt")) is None:
        raise InputError("--prompts requires the file utt2prompt, which is missing")
    if unknown := prompts - set(utt2prompt.values()):
        log.warning("no utterance has the prompt %s", format_name_list(unknown))
    return [key for key in keys if utt2prompt.get(key) in prompts]
