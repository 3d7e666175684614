"""Combination of data directories, whose channels and sample rates may differ."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from pyaai.data.channels import (
    SPEAKER_CHANNELS_FILE,
    convert_channels,
    get_speaker_channels,
    set_speaker_channels,
)
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.tables.contents import DataDirContents
from pyaai.tables.datadir import DataDir
from pyaai.tables.layout import OPTIONAL_VALUES
from pyaai.utils.files import read_lines

log = logging.getLogger(__name__)

Source = tuple[DataDir, DataDirContents]


def combine_data_dirs(
    directories: Sequence[DataDir], output_directory: Path, excluded_files: Collection[str] = ()
) -> DataDirContents:
    """Return the union of `directories`, which share no utterance, for `output_directory`.

    The channels are the union of the inputs' channels, with NaN for those that an input lacks.
    The EMA of such an input is copied to an archive under `output_directory`. Files named in
    `excluded_files` are ignored.
    """
    sources = [(data, DataDirContents.read(data)) for data in directories]
    for _, contents in sources:
        for name in excluded_files:
            contents.keyed.pop(name, None)
            contents.descriptive.pop(name, None)
    if any("segments" in contents.keyed for _, contents in sources):
        for _, contents in sources:
            whole_recordings = {key: f"{key} 0 -1" for key in contents.utterances}
            contents.keyed.setdefault("segments", whole_recordings)
    metadata = _merge_metadata(sources)
    # Checked before any archive is written.
    _merge_keyed_file("utt2spk", sources)
    with_channels = [data for data, contents in sources if "channels" in contents.descriptive]
    if with_channels and len(with_channels) < len(sources):
        lacking = next(data for data, _ in sources if data not in with_channels)
        raise InputError(
            f"{lacking.path} has no EMA channels, but {with_channels[0].path} has; "
            "speech without EMA belongs in a separate data directory"
        )
    channels = tuple(dict.fromkeys(name for data in with_channels for name in data.channels))
    measured: dict[str, list[str]] = {}
    for index, (data, contents) in enumerate(sources if channels else ()):
        for speaker, names in get_speaker_channels(contents, data.channels).items():
            measured.setdefault(speaker, []).extend(names)
        contents.keyed.pop(SPEAKER_CHANNELS_FILE, None)
        with error_context(data.path):
            sources[index] = (
                data,
                convert_channels(contents, data.channels, channels, output_directory),
            )
    keyed = {}
    for name in dict.fromkeys(name for _, contents in sources for name in contents.keyed):
        paths = [data.path for data, contents in sources if name not in contents.keyed]
        if paths and name not in OPTIONAL_VALUES:
            log.warning("%s is omitted, since %s has none", name, paths[0])
        else:
            keyed[name] = _merge_keyed_file(name, sources)
    has_frontend = {"frontend.conf" in contents.descriptive for _, contents in sources}
    if "feats.scp" in keyed and len(has_frontend) > 1:
        raise InputError("only some inputs have a frontend.conf, so their features may not agree")
    labels: dict[str, dict[str, list[str]]] = {}
    for _, contents in sources:
        for name, intervals in contents.labels.items():
            labels.setdefault(name, {}).update(intervals)
    combined = DataDirContents(keyed, labels, metadata)
    return set_speaker_channels(combined, channels, measured) if channels else combined


def _merge_keyed_file(name: str, sources: Sequence[Source]) -> dict[str, str]:
    merged: dict[str, str] = {}
    origins: dict[str, Path] = {}
    for data, contents in sources:
        for key, value in contents.keyed.get(name, dict.fromkeys(contents.utterances, "")).items():
            # Inputs may share a speaker or a recording if its values agree.
            if key in merged and (name == "utt2spk" or merged[key] != value):
                raise InputError(f"{data.path / name}: {key} is in {origins[key]} too")
            merged[key], origins[key] = value, data.path / name
    return merged


def _merge_metadata(sources: Sequence[Source]) -> dict[str, bytes]:
    merged: dict[str, bytes] = {}
    origins: dict[str, Path] = {}
    for data, contents in sources:
        for name, content in contents.descriptive.items():
            path = data.path / name
            first_path = origins.setdefault(name, path)
            if merged.setdefault(name, content) == content or name in ("channels", "simulated"):
                continue
            if differences := _read_settings(first_path) ^ _read_settings(path):
                raise InputError(
                    f"{path} and {first_path} disagree ({format_name_list(differences)})"
                )
    return merged


def _read_settings(path: Path) -> set[str]:
    return {line for _, line in read_lines(path) if not line.startswith("#")}
