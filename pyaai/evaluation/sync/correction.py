"""A copy of a data directory whose EMA is shifted to be synchronous with the audio."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pyaai.errors import InputError
from pyaai.evaluation.sync.estimation import UtteranceLag
from pyaai.formats.track import Track
from pyaai.tables.contents import DataDirContents
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.tables.locations import list_referenced_files
from pyaai.tables.specifiers import Specifier
from pyaai.tables.writer import TableWriter
from pyaai.utils.progress import show_progress

SHIFTS_FILE_NAME = "utt2lag"
# A lag this close to the speaker's differs from it by no more than the error of the estimate.
MAX_ESTIMATION_ERROR_S = 0.01


def check_output_directory(data: DataDir, directory: Path) -> None:
    """Raise InputError if writing the corrected copy of `data` to `directory` could lose data."""
    if not directory.exists():
        return
    locations = read_keyed(data.path / "ema.scp").values()
    archives = {name for location in locations for name in list_referenced_files(location)}
    if directory.resolve() in {data.path.resolve(), *(Path(a).resolve().parent for a in archives)}:
        raise InputError(f"{directory} holds the EMA to be corrected; use another --out-dir")
    if any(directory.iterdir()) and not (directory / SHIFTS_FILE_NAME).exists():
        raise InputError(
            f"{directory} is not empty, and is not from ema-sync; use another --out-dir"
        )


def write_corrected_data_dir(
    data: DataDir,
    lags: Sequence[UtteranceLag],
    speaker_lags: Mapping[str, float],
    mode: str,
    directory: Path,
) -> None:
    """Copy `data` to `directory`, subtracting a lag from the times of each utterance's EMA.

    With the `mode` "speaker", that lag is the speaker's, from `speaker_lags`. With "utterance", it
    is the utterance's own, from `lags`, where that is reliable and differs from the speaker's.
    The lags that were subtracted are listed in `SHIFTS_FILE_NAME`.
    """
    check_output_directory(data, directory)
    by_key = {lag.utterance: lag for lag in lags}
    shifts = {
        key: _choose_shift(lag, speaker_lags[lag.speaker], mode) for key, lag in by_key.items()
    }
    contents = DataDirContents.read(data)
    contents.keyed.pop("targets.scp", None)  # It was sampled from the uncorrected EMA.
    script = os.path.abspath(directory / "ema.scp")
    archive = os.path.abspath(directory / "ema.ark")
    with TableWriter(Specifier(archive, script, frozenset("h"))) as writer:
        for key, track in show_progress(data.tracks(), unit=" utterances"):
            if key in by_key:
                shifted = shift_track(track, shifts[key], by_key[key].duration_s)
                writer.write(key, shifted.to_matrix().astype(np.float32))
    contents.keyed["ema.scp"] = read_keyed(script)
    contents.keyed[SHIFTS_FILE_NAME] = {key: f"{shift:z.4f}" for key, shift in shifts.items()}
    contents.write(directory)


def shift_track(track: Track, lag_s: float, duration_s: float) -> Track:
    """Subtract `lag_s` from the times of `track`, whose audio lasts `duration_s`.

    If that moves the track's end away from the audio's, the original end is kept, by dropping
    frames or by appending missing ones, so that the lengths still agree.
    """
    matrix, end = track.to_matrix().astype(np.float64), track.times[-1]
    matrix[:, 0] -= lag_s
    if len(matrix) > 1 and abs(end - lag_s - duration_s) > abs(end - duration_s):
        period = np.median(np.diff(track.times))
        padding = np.full((max(round(lag_s / period), 0), matrix.shape[1]), np.nan)
        padding[:, 0] = matrix[-1, 0] + period * np.arange(1, len(padding) + 1)
        matrix = np.vstack([matrix, padding])
        matrix = matrix[: max(np.searchsorted(matrix[:, 0], end + period / 2), 2)]
    return Track.from_matrix(matrix, track.channels)


def _choose_shift(lag: UtteranceLag, speaker_lag_s: float, mode: str) -> float:
    is_near_speaker_lag = abs(lag.lag_s - speaker_lag_s) <= MAX_ESTIMATION_ERROR_S
    if mode == "utterance" and lag.is_reliable and not is_near_speaker_lag:
        return lag.lag_s
    return float(np.nan_to_num(speaker_lag_s))
