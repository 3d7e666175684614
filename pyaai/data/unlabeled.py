"""Speech without EMA, from a directory tree of audio files or from a data directory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import AUDIO_SUFFIXES, Audio, read_audio
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import parse_segment, read_keyed
from pyaai.tables.kinds import RECORDING
from pyaai.tables.locations import Loader
from pyaai.utils.files import list_files
from pyaai.utils.progress import show_progress


@dataclass(frozen=True)
class UnlabeledUtterance:
    """An utterance whose audio is read on demand.

    `source` is an audio file, or a value of `wav.scp`; `segment` is a value of `segments`.
    """

    key: str
    speaker: str
    source: Path | str
    segment: str | None = None

    def read_audio(self) -> Audio:
        """Return the utterance's mono audio, at the sample rate of its file."""
        if isinstance(self.source, Path):
            return read_audio(self.source)
        with Loader(RECORDING) as loader, error_context(self.key):
            if self.segment is None:
                return read_audio(loader.load(self.source))
            return parse_segment(self.segment).read(loader.load(self.source))


def list_unlabeled_speech(directory: str | Path) -> list[UnlabeledUtterance]:
    """Return the utterances under `directory`, sorted by key, without reading any audio.

    A `directory` with a `wav.scp` is a data directory. Otherwise each audio file at any depth is
    an utterance: its key is its relative path, and its speaker is the first subdirectory at
    which the paths differ, which in LibriSpeech is the reader.
    """
    root = Path(directory)
    if (root / "wav.scp").exists():
        return _list_data_dir(DataDir(root))
    paths = [path for path in list_files(root) if path.suffix.lower() in AUDIO_SUFFIXES]
    if not paths:
        raise InputError(f"{root} contains neither an audio file nor a wav.scp")
    relative_parts = [path.relative_to(root).parts for path in paths]
    # The number of leading directories that all the files share.
    depth = 0
    while len({parts[depth] for parts in relative_parts}) == 1 and all(
        len(parts) > depth + 1 for parts in relative_parts
    ):
        depth += 1
    utterances = []
    for path, parts in zip(paths, relative_parts, strict=True):
        speaker = parts[depth] if len(parts) > depth + 1 else path.absolute().parent.name
        key = "/".join(parts)
        utterances.append(
            UnlabeledUtterance("_".join(key.split()), "_".join(speaker.split()), path)
        )
    return sorted(utterances, key=lambda utterance: utterance.key)


def iter_unlabeled_speech(directory: str | Path) -> Iterator[tuple[str, Audio]]:
    """Yield the key and the mono audio of each utterance of `list_unlabeled_speech(directory)`."""
    if (Path(directory) / "wav.scp").exists():
        # This decodes each recording once, however many segments it has.
        yield from show_progress(DataDir(directory).waves(), desc="reading speech")
        return
    for utterance in show_progress(list_unlabeled_speech(directory), desc="reading speech"):
        yield utterance.key, utterance.read_audio()


def _list_data_dir(data: DataDir) -> list[UnlabeledUtterance]:
    recordings = read_keyed(data.path / "wav.scp")
    segments = read_keyed(data.path / "segments") if (data.path / "segments").exists() else {}
    utterances = []
    for key, speaker in sorted(data.utt2spk.items()):
        recording = (segments.get(key) or key).split()[0]
        if recording not in recordings:
            raise InputError(f"{data.path / 'wav.scp'} has no recording {recording}; run data-fix")
        utterances.append(
            UnlabeledUtterance(key, speaker, recordings[recording], segments.get(key))
        )
    return utterances
