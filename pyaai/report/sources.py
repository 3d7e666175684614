"""Reading of one utterance from a file, a data directory, or an output of steps/decode.sh."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.audio import Audio, measure_audio, read_audio
from pyaai.formats.ema import EmaFile, EmaReadOptions, read_ema_file
from pyaai.formats.labels import read_labels
from pyaai.formats.tiers import Tier
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir, read_channels
from pyaai.tables.keyed import read_segments
from pyaai.tables.kinds import MATRIX, RECORDING, ObjectKind
from pyaai.tables.reader import Table


def read_track_source(path: str, key: str, options: EmaReadOptions | None = None) -> EmaFile:
    """Read the EMA file `path` with `options`, or the utterance `key` if `path` is a directory."""
    if _is_directory(path, key):
        return EmaFile(read_utterance_track(Path(path), key))
    return read_ema_file(path, options)


def read_audio_source(path: str, key: str, span: tuple[float, float], channel: int = 0) -> Audio:
    """Read audio from `span[0]` s to `span[1]` s or to its end, whichever is earlier.

    `path` is an audio file, of which `channel` is read, or a data directory with the utterance
    `key`.
    """
    if _is_directory(path, key):
        with error_context(key):
            return crop_audio(read_utterance_audio(DataDir(path), key), *span)
    sample_count, rate = measure_audio(path)
    return read_audio(path, channel, (span[0], span[1] if span[1] < sample_count / rate else -1))


def read_label_source(path: str, key: str) -> list[Tier]:
    """Read the label file `path`, or the phones of `key` if `path` is a data directory."""
    if not _is_directory(path, key):
        return read_labels(path)
    if not (tiers := read_utterance_tiers(DataDir(path), key)):
        raise InputError(f"{path}: the directory has no phones.ctm with the utterance {key}")
    return tiers


def select_tiers(tiers: Sequence[Tier], names: Sequence[str]) -> list[Tier]:
    """Return the `tiers` that have the given `names`, or all of them if there are no names."""
    available = [tier.name for tier in tiers]
    if missing := [name for name in names if name not in available]:
        raise InputError(
            f"the labels have no tier {missing[0]!r}, only "
            + format_name_list([repr(name) for name in available])
        )
    return [tier for tier in tiers if not names or tier.name in names]


def crop_audio(audio: Audio, start: float, end: float) -> Audio:
    """Return `audio` from `start` s to `end` s or to its end, whichever is earlier."""
    samples = audio.samples[round(start * audio.rate) : round(end * audio.rate)]
    if not len(samples):
        raise InputError(f"the audio lasts {audio.duration:g} s and has no samples at {start:g} s")
    return Audio(samples, audio.rate)


def read_utterance_track(directory: Path, key: str) -> Track:
    """Read the utterance `key` from ema.scp or tracks.scp in `directory`."""
    scp_paths = [path for n in ("ema", "tracks") if (path := directory / f"{n}.scp").exists()]
    # steps/decode.sh leaves the channel names in the directories of its jobs.
    channel_paths = [*directory.glob("channels"), *directory.glob("tracks*/channels")]
    if not scp_paths or not channel_paths:
        raise InputError(
            f"{directory}: the directory has no ema.scp or tracks.scp with a file `channels`"
        )
    matrix = _load_entry(f"scp:{scp_paths[0].absolute()}", key, MATRIX)
    with error_context(f"{scp_paths[0]}: {key}"):
        return Track.from_matrix(matrix, read_channels(channel_paths[0]))


def read_utterance_audio(data: DataDir, key: str) -> Audio:
    """Read the audio of the utterance `key` of `data`."""
    if not (path := data.path / "segments").exists():
        return read_audio(_load_entry(data.table("wav"), key, RECORDING))
    if not (segment := read_segments(path).get(key)):
        raise InputError(f"{path}: the file has no entry for {key}")
    recording = _load_entry(data.table("wav"), segment.recording, RECORDING)
    return segment.read(recording)


def read_utterance_tiers(data: DataDir, key: str) -> list[Tier]:
    """Return the tier `phones` of the utterance `key` from phones.ctm, or no tier if absent."""
    phones = data.phones.get(key)
    return [Tier("phones", phones)] if phones else []


def is_data_directory(path: str | Path) -> bool:
    """Return whether `path` is a data directory."""
    return Path(path, "utt2spk").exists()


def _is_directory(path: str, key: str) -> bool:
    if Path(path).is_dir() and not key:
        raise InputError(f"{path}: the path is a directory, so --utterance must name a key in it")
    return Path(path).is_dir()


def _load_entry(rspecifier: str, key: str, kind: ObjectKind) -> Any:
    with Table(rspecifier, kind) as table:
        return table.load(table.find(key)).value
