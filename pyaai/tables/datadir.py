"""Data directories: Kaldi's files, plus the EMA tracks and the names of their channels."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio, encode_wav
from pyaai.formats.tiers import Interval
from pyaai.formats.track import Track
from pyaai.tables.ctm import read_ctm
from pyaai.tables.keyed import (
    check_key,
    format_keyed,
    index_lines,
    key_to_file_name,
    read_keyed,
    write_keyed,
)
from pyaai.tables.layout import invert_utt2spk, list_keyed_files, replace_files
from pyaai.tables.reader import read_table, read_waves
from pyaai.tables.specifiers import Specifier
from pyaai.tables.writer import TableWriter
from pyaai.utils.files import read_lines

WAVE_DIRECTORY = "wav"
CHANNEL_NAME = r"[^\s,;#\"']+"
SIMULATED_NOTE = "These recordings and tracks are simulated.\n"


class DataDir:
    """The data directory at `path`. Each file is read when it is first needed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path / "utt2spk").is_file():
            cause = "it has no utt2spk" if self.path.is_dir() else "there is no such directory"
            raise InputError(f"{path}: the path is not a data directory: {cause}")

    @cached_property
    def utt2spk(self) -> dict[str, str]:
        """The speaker of each utterance."""
        path = self.path / "utt2spk"
        lines = index_lines(read_lines(path), path)
        for number, key, speaker in lines.values():
            with error_context(f"{path}:{number}: {key}"):
                check_speaker(speaker)
        return {key: line.value for key, line in lines.items()}

    @cached_property
    def speakers(self) -> list[str]:
        """The sorted speaker ids."""
        return sorted(set(self.utt2spk.values()))

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """The names of the EMA channels, in column order."""
        return read_channels(self.path / "channels")

    @property
    def simulated(self) -> bool:
        """Whether the data is marked as simulated."""
        return (self.path / "simulated").exists()

    @cached_property
    def text(self) -> dict[str, str]:
        """The transcript of each utterance that has one."""
        path = self.path / "text"
        return (
            {key: text for key, text in read_keyed(path).items() if text} if path.exists() else {}
        )

    @cached_property
    def phones(self) -> dict[str, tuple[Interval, ...]]:
        """The intervals of phones.ctm by key, in s; empty if the directory has no such file."""
        path = self.path / "phones.ctm"
        return read_ctm(path) if path.exists() else {}

    def table(self, name: str) -> str:
        """Return the rspecifier of `<name>.scp`."""
        if not (path := self.path / f"{name}.scp").exists():
            advice = "; run steps/make_feats.sh first" if name in ("feats", "targets") else ""
            raise InputError(f"{self.path}: the data directory has no {path.name}{advice}")
        return f"scp:{path.absolute()}"

    def waves(self) -> Iterator[tuple[str, Audio]]:
        """Yield the key and audio of each utterance."""
        segments = self.path / "segments"
        return read_waves(self.table("wav"), segments if segments.exists() else None)

    def tracks(self) -> Iterator[tuple[str, Track]]:
        """Yield the key and EMA track of each utterance, at the corpus's frame rate."""
        channels = self.channels
        for key, matrix in read_table(self.table("ema")):
            with error_context(f"{self.path / 'ema.scp'}: {key}"):
                track = Track.from_matrix(matrix, channels)
            yield key, track


@dataclass(frozen=True)
class Utterance:
    """An utterance to write. `audio` is referenced if it is a path, and otherwise stored as WAV."""

    key: str
    speaker: str
    audio: Path | Audio
    track: Track
    text: str | None = None
    prompt: str | None = None


def check_speaker(speaker: str) -> None:
    """Raise InputError unless `speaker`, a value of utt2spk, is a single word."""
    if len(speaker.split()) != 1:
        raise InputError(f"expected one speaker after the key and a space, not {speaker!r}")


def read_channels(path: str | Path) -> tuple[str, ...]:
    """Read the channel names in `path`, separated by white space, commas or semicolons."""
    names: list[str] = []
    for number, line in read_lines(path):
        for name in re.findall(CHANNEL_NAME, line.partition("#")[0]):
            if name in names:
                raise InputError(f"{path}:{number}: the channel {name} occurs twice")
            names.append(name)
    if not names:
        raise InputError(f"{path}: the file lists no channel")
    return tuple(names)


def write_data_dir(
    path: str | Path, utterances: Iterable[Utterance], simulated: bool = False
) -> DataDir:
    """Write `utterances`, in any order, to the data directory `path`; `simulated` marks it as such.

    Only one utterance's samples are in memory at a time. Tables derived from the directory's
    earlier contents, such as feats.scp, are moved to a backup.
    """
    directory = Path(os.path.abspath(path))
    script = directory / "ema.scp"
    with (
        TableWriter(Specifier(str(directory / "ema.ark"), str(script), frozenset("h"))) as tracks,
        # Audio is staged here, so that a failure leaves the old audio with the old tracks.
        TemporaryDirectory(".tmp", ".wav.", directory) as staging,
    ):
        texts = _store_utterances(utterances, tracks, directory, Path(staging))
        for wave in Path(staging).iterdir():
            (directory / WAVE_DIRECTORY).mkdir(exist_ok=True)
            shutil.move(wave, directory / WAVE_DIRECTORY / wave.name)
    write_keyed(script, read_keyed(script))
    if simulated:
        texts["simulated"] = SIMULATED_NOTE
    old_names = {*list_keyed_files(directory), "simulated", "frontend.conf"} - {script.name}
    replace_files(directory, {name: text.encode() for name, text in texts.items()}, old_names)
    return DataDir(directory)


def _store_utterances(
    utterances: Iterable[Utterance], tracks: TableWriter, directory: Path, staging: Path
) -> dict[str, str]:
    """Write the tracks and the audio, and return the directory's text files by name."""
    files: dict[str, dict[str, str]] = {"wav.scp": {}, "utt2spk": {}, "text": {}, "utt2prompt": {}}
    channels: tuple[str, ...] = ()
    for utterance in utterances:
        # The iteration is outside this context, because its errors name their own files.
        with error_context(directory):
            key, track = utterance.key, utterance.track
            channels = channels or track.channels
            if differing := set(channels) ^ set(track.channels):
                names = ", ".join(sorted(differing))
                raise InputError(f"{key}: the channels {names} are not in every utterance")
            tracks.write(key, track.select(channels).to_matrix().astype(np.float32))
            check_key(utterance.speaker)
            files["wav.scp"][key] = _store_audio(utterance, directory, staging)
            files["utt2spk"][key] = utterance.speaker
            files["text"][key] = " ".join((utterance.text or "").split())
            files["utt2prompt"][key] = "_".join((utterance.prompt or "").split())
    if not files["utt2spk"]:
        raise InputError(f"{directory}: there are no utterances to write")
    for channel in channels:
        if not re.fullmatch(CHANNEL_NAME, channel):
            raise InputError(f"{channel!r} cannot be a channel name: remove spaces and , ; # \" '")
    files["spk2utt"] = invert_utt2spk(files["utt2spk"])
    texts = {name: format_keyed(lines) for name, lines in files.items() if any(lines.values())}
    return texts | {"channels": "".join(f"{channel}\n" for channel in channels)}


def _store_audio(utterance: Utterance, directory: Path, staging: Path) -> str:
    """Stage the audio of `utterance` if it is in memory, and return its wav.scp value."""
    if isinstance(utterance.audio, Audio):
        name = key_to_file_name(utterance.key) + ".wav"
        with error_context(utterance.key):
            (staging / name).write_bytes(encode_wav(utterance.audio))
        return str(directory / WAVE_DIRECTORY / name)
    path = os.path.abspath(utterance.audio)
    if re.search(r"[|\s]$|:\d+$", path):
        raise InputError(f"{path!r} would be parsed as a command or an offset; rename the file")
    return path
