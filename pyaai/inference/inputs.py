"""The inputs of aai-invert: files, directories and wav.scp entries, each with a unique name."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pyaai.errors import InputError
from pyaai.formats.audio import AUDIO_SUFFIXES
from pyaai.tables.keyed import index_lines, read_keyed, read_segments, split_keys
from pyaai.tables.specifiers import parse_rspecifier
from pyaai.tables.streams import open_input
from pyaai.utils.files import list_files, read_lines, split_lines

RSPECIFIER_PREFIXES = ("scp:", "scp,")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputRecording:
    """One recording to invert.

    Attributes:
        name: The stem of its output files, or its key in a table.
        location: A path or, if `is_from_script`, the value of a wav.scp entry.
        is_from_script: Whether it is an entry of a wav.scp.
        span: The start and the end of a segment in s, or None for the whole recording.
        channel: The index of the audio channel.
        is_optional: Whether a failure is only a warning, as the rspecifier `scp,p:` requests.
    """

    name: str
    location: str
    is_from_script: bool = False
    span: tuple[float, float] | None = None
    channel: int = 0
    is_optional: bool = False

    @property
    def display_name(self) -> str:
        """The key or the path by which messages refer to the recording."""
        return self.name if self.is_from_script else self.location


def list_inputs(
    sources: Sequence[str], segments: str | None = None, channel: int = 0
) -> list[InputRecording]:
    """Expand `sources`, which are audio files, directories and wav.scp files.

    Files are named by their stems, and entries by their keys. The file `segments` cuts the
    recordings of a wav.scp, and its fifth column takes precedence over `channel`.
    """
    scripts = list(filter(_is_script, sources))
    if segments and len(scripts) != 1:
        raise InputError(f"--segments needs exactly one wav.scp, but {len(scripts)} were given")
    paths = (path for s in sources if not _is_script(s) for path in _list_audio_files(s))
    unique_paths = list({os.path.abspath(path): path for path in paths}.values())
    names = _assign_names(unique_paths)
    inputs = [InputRecording(names[path], str(path), channel=channel) for path in unique_paths]
    inputs += [item for script in scripts for item in _read_script(script, segments, channel)]
    by_name: dict[str, InputRecording] = {}
    for item in inputs:
        if (other := by_name.setdefault(item.name, item)) is not item:
            raise InputError(
                f"{other.location} and {item.location} would both be written as {item.name}; "
                "rename one, or invert them into different directories"
            )
    return inputs


def get_source_path(source: str) -> str:
    """Return the file that `source`, a path or an rspecifier of a wav.scp, names."""
    is_rspecifier = source.startswith(RSPECIFIER_PREFIXES)
    return str(parse_rspecifier(source).script) if is_rspecifier else source


def read_transcripts(path: str, inputs: Sequence[InputRecording]) -> dict[str, str]:
    """Return the transcript of each of `inputs` that has one in the file `path`, by name.

    The file has `<name> <words>` lines or, for a single input, only its words.
    """
    lines = read_lines(path)
    names = {Path(item.location).name: item.name for item in inputs if not item.is_from_script}
    names |= {item.name: item.name for item in inputs}
    if any(line.key in names for line in split_keys(lines)):
        keyed = index_lines(lines, path).items()
        texts = {names[key]: line.value for key, line in keyed if key in names and line.value}
    elif len(inputs) == 1 and lines:
        texts = {inputs[0].name: " ".join(text for _, text in lines)}
    else:
        raise InputError(
            f"{path}: no line starts with an input's name; write `{inputs[0].name} its words`"
        )
    for item in inputs:
        if item.name not in texts:
            logger.warning(
                "%s: there is no text for %s, so only its audio is used", path, item.name
            )
    return texts


def read_speakers(
    path: str, inputs: Sequence[InputRecording], known_speakers: Sequence[str]
) -> dict[str, str]:
    """Read the utt2spk file `path`, keeping the entries whose speaker is in `known_speakers`."""
    speakers = read_keyed(path)
    if missing := [item.name for item in inputs if not speakers.get(item.name)]:
        raise InputError(f"{path}: there is no speaker for {missing[0]}")
    if unknown := {speakers[item.name] for item in inputs} - set(known_speakers):
        logger.warning(
            "inverted as unseen speakers, unknown to the model: %s", ", ".join(sorted(unknown))
        )
    return {name: speaker for name, speaker in speakers.items() if speaker in known_speakers}


def _is_script(source: str) -> bool:
    return source.startswith(RSPECIFIER_PREFIXES) or source.lower().endswith(".scp")


def _list_audio_files(source: str) -> list[Path]:
    if not (directory := Path(source)).is_dir():
        return [Path(source)]
    paths = list_files(directory)
    audio_paths = [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]
    if not audio_paths:
        script = directory / "wav.scp"
        advice = f"give {script}" if script.exists() else "name the files"
        raise InputError(
            f"{source}: the directory has no .wav, .flac or other audio files; {advice}"
        )
    if others := Counter(path.suffix or "no suffix" for path in set(paths) - set(audio_paths)):
        counts = ", ".join(f"{count} {suffix}" for suffix, count in sorted(others.items()))
        logger.warning("%s: skipped files without an audio suffix: %s", source, counts)
    return audio_paths


def _assign_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Name `paths` by their stems; equal stems get their directories, then their suffixes, too."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        # On many file systems, names that differ only in case are the same file.
        groups.setdefault(path.stem.casefold(), []).append(path)
    names = {}
    for group in groups.values():
        parents = [Path(os.path.abspath(path)).parent for path in group]
        common_parent, parent_counts = os.path.commonpath(parents), Counter(parents)
        for path, parent in zip(group, parents, strict=True):
            base_name = path.stem if parent_counts[parent] == 1 else path.name
            names[path] = "-".join([*parent.relative_to(common_parent).parts, base_name])
            if len(group) > 1:
                logger.warning("%s shares its stem, so its track is named %s", path, names[path])
    return names


def _read_script(source: str, segments: str | None, channel: int) -> list[InputRecording]:
    with open_input(script := get_source_path(source)) as stream:
        lines = index_lines(split_lines(stream, script), script)
    is_optional = source.startswith(RSPECIFIER_PREFIXES) and "p" in parse_rspecifier(source).options
    recordings = {
        key: InputRecording(key, line.value, True, channel=channel, is_optional=is_optional)
        for key, line in lines.items()
    }
    if not recordings:
        raise InputError(f"{script}: the file is empty")
    if not segments:
        if (segments_path := Path(script).with_name("segments")).is_file():
            logger.warning(
                "whole recordings are inverted; add --segments %s to cut them", segments_path
            )
        return list(recordings.values())

    inputs = []
    for key, segment in read_segments(segments).items():
        if segment.recording not in recordings:
            raise InputError(f"{segments}: {key}: {script} has no recording {segment.recording}")
        item = replace(recordings[segment.recording], name=key, span=(segment.start, segment.end))
        inputs.append(item if segment.channel is None else replace(item, channel=segment.channel))
    if not inputs:
        raise InputError(f"{segments}: the file is empty")
    return inputs
