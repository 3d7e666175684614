"""Data directories with extreme utterance counts and lengths, made of simulated speech."""

import itertools
import shutil
from pathlib import Path

import numpy as np

from pyaai.formats.audio import Audio, write_audio
from pyaai.tables.datadir import DataDir
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter
from pyaai.utils.arrays import Matrix

# Entries share this many recordings, to save disk space.
MAX_DISTINCT_RECORDINGS = 20


def write_shape(source: Path, directory: Path, count: int, seconds: float) -> None:
    """Make a data directory of `count` utterances that each last `seconds`."""
    distinct_count = min(count, MAX_DISTINCT_RECORDINGS)
    audio, track = _concatenate_utterances(source, distinct_count * seconds)
    directory.mkdir(parents=True)
    pieces = []
    for index in range(distinct_count):
        start, size = index * seconds, round(seconds * audio.rate)
        write_audio(
            directory / f"{index}.wav", Audio(audio.samples[index * size :][:size], audio.rate)
        )
        pieces.append(track[(start <= track[:, 0]) & (track[:, 0] < start + seconds)])
        pieces[-1][:, 0] -= start

    keys = [f"s-{number:05}" for number in range(count)]
    with TableWriter(f"ark,scp:{directory}/ema.ark,{directory}/ema.scp") as writer:
        for key, piece in zip(keys, itertools.cycle(pieces)):
            writer.write(key, piece)
    waves = (
        f"{key} {directory}/{number % distinct_count}.wav\n" for number, key in enumerate(keys)
    )
    (directory / "wav.scp").write_text("".join(waves))
    (directory / "utt2spk").write_text("".join(f"{key} s\n" for key in keys))
    (directory / "spk2utt").write_text(f"s {' '.join(keys)}\n")
    for name in "channels", "simulated":
        shutil.copy(source / name, directory)


def _concatenate_utterances(source: Path, seconds: float) -> tuple[Audio, Matrix]:
    """Join the source's utterances, repeating them if necessary, with their EMA on one clock."""
    tracks = dict(read_table(f"scp:{source}/ema.scp"))
    samples, rows, elapsed = [], [], 0.0
    for key, audio in itertools.cycle(DataDir(source).waves()):
        track = tracks[key]
        step = float(np.median(np.diff(track[:, 0])))
        kept = min(len(track), int(audio.duration / step))
        samples.append(audio.samples[: round(kept * step * audio.rate)])
        rows.append(track[:kept].astype(np.float64))
        rows[-1][:, 0] += elapsed
        if (elapsed := elapsed + len(samples[-1]) / audio.rate) >= seconds:
            break
    return Audio(np.concatenate(samples), audio.rate), np.vstack(rows)
