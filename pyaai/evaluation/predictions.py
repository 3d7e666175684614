"""Reading of the predicted tracks to score, with their channel names and coordinate frames."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats.ema import read_track
from pyaai.formats.track import Track
from pyaai.inference.manifest import read_provenance, read_track_provenances
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir, read_channels
from pyaai.tables.keyed import read_keyed
from pyaai.tables.locations import list_referenced_files
from pyaai.tables.reader import Table
from pyaai.utils.progress import show_progress

# The formats of aai-invert that store times and channel names.
TRACK_SUFFIXES = (".csv", ".npz", ".est", ".mat")


@dataclass
class PredictedTracks:
    """`tracks` by key and, where a manifest records it, the name of each one's coordinate frame."""

    tracks: dict[str, Track] = field(default_factory=dict)
    coordinate_frames: dict[str, str] = field(default_factory=dict)


def read_predictions(
    source: str,
    data: DataDir,
    channels: Sequence[str] | None = None,
    frontend: Frontend | None = None,
) -> PredictedTracks:
    """Read the tracks of `data` from `source`, an rspecifier or an output directory of aai-invert.

    `channels` and `frontend` are those of `read_predicted_table`.
    """
    if not os.path.isdir(source):
        return read_predicted_table(source, data, channels, frontend)
    if (script := Path(source, "tracks.scp").absolute()).exists():
        return read_predicted_table(f"scp:{script}", data, channels, frontend)
    if channels or frontend:
        raise InputError(f"{source}: --channels and --frontend apply to tables, not to track files")
    return read_predicted_files(Path(source), data)


def read_predicted_table(
    rspecifier: str,
    data: DataDir,
    channels: Sequence[str] | None = None,
    frontend: Frontend | None = None,
) -> PredictedTracks:
    """Read the table `rspecifier` of time, channels and any deviations.

    Unless `channels` is given, the names come from the file `channels` beside an entry's archive,
    else from the one beside the script, else from `data`. If `frontend` is given, the matrices have
    no time column, and a row for each of its frames.
    """
    predictions, read_provenances = PredictedTracks(), functools.cache(read_track_provenances)
    with Table(rspecifier) as table:

        @functools.cache
        def find_channels(archive: str) -> Sequence[str]:
            files = [Path(name) for name in (archive, table.name) if Path(name).parts]
            paths = (file.with_name("channels") for file in files if os.path.isfile(file))
            return next((read_channels(path) for path in paths if path.is_file()), data.channels)

        for entry in show_progress(table, unit=" utterances"):
            archive = next(iter(list_referenced_files(entry.location or "")), "")
            matrix = entry.value
            if frontend:
                matrix = np.column_stack([frontend.get_frame_times(len(matrix)), matrix])
            with error_context(f"{rspecifier}: {entry.key}"):
                track = Track.from_matrix(matrix, channels or find_channels(archive))
            predictions.tracks[entry.key] = track
            if archive and (provenance := read_provenances(archive).get(entry.key)):
                predictions.coordinate_frames[entry.key] = provenance.coordinate_frame
    return predictions


def read_predicted_files(directory: Path, data: DataDir) -> PredictedTracks:
    """Read a track for each utterance of `data` from `directory`.

    A file is named by the utterance's key, or by the stem of its audio file.
    """
    script = data.path / "wav.scp"
    has_audio_files = script.exists() and not (data.path / "segments").exists()
    audio_locations = read_keyed(script) if has_audio_files else {}
    predictions, keys_by_path = PredictedTracks(), dict[Path, str]()
    for key in show_progress(data.utt2spk, unit=" utterances"):
        if not (
            path := _find_track_file(directory, [key, Path(audio_locations.get(key, key)).stem])
        ):
            continue
        if (other_key := keys_by_path.setdefault(path, key)) != key:
            raise InputError(f"{path}: the file matches both {other_key} and {key}; name it by key")
        predictions.tracks[key] = read_track(path)
        if provenance := read_provenance(path):
            predictions.coordinate_frames[key] = provenance.coordinate_frame
    return predictions


def _find_track_file(directory: Path, stems: Sequence[str]) -> Path | None:
    for stem in stems:
        paths = [
            path for suffix in TRACK_SUFFIXES if os.path.isfile(path := directory / (stem + suffix))
        ]
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} are tracks of one utterance; remove one")
        if paths:
            return paths[0]
    return None
