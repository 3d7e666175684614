"""Training corpora as waveforms with EMA, memory-mapped so that their size is not limited."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.articulation.sampling import check_same_length, sample_track
from pyaai.data.unlabeled import list_unlabeled_speech
from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio
from pyaai.formats.track import Track
from pyaai.signal.level import normalize_level
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir
from pyaai.utils.arrays import Indices, Matrix, Vector
from pyaai.utils.files import temporary_file_errors
from pyaai.utils.progress import show_progress

SAMPLE_RATE = 16000
# Audio samples between EMA frames. At 400 Hz, the nearest frame needs no interpolation.
EMA_HOP = 40
MIN_DURATION_S = 0.04


@dataclass(frozen=True)
class TrainingUtterance:
    """Level-normalized samples at 16 kHz, and their EMA.

    `ema` is (len(samples) // EMA_HOP + 2, channels), in mm and NaN where it is missing. Unlabelled
    speech has no channels.
    """

    speaker: str
    samples: Vector
    ema: Matrix

    def get_ema_at(self, sample_indices: Indices) -> Matrix:
        """Return the (len(sample_indices), channels) EMA at the given audio samples."""
        return self.ema[(sample_indices + EMA_HOP // 2) // EMA_HOP]

    def get_targets(self, frame_rate: int) -> Matrix:
        """Return the (frames, channels) EMA, with frame n at n / `frame_rate` seconds."""
        return self.get_ema_at(np.arange(0, len(self.samples) + 1, SAMPLE_RATE // frame_rate))


def make_utterance(
    speaker: str, audio: Audio, track: Track | None = None, channels: Sequence[str] = ()
) -> TrainingUtterance:
    """Resample `audio`, and sample the `channels` of `track`. Channels that it lacks are NaN."""
    samples = normalize_level(resample(audio, SAMPLE_RATE).samples, SAMPLE_RATE)
    if len(samples) < MIN_DURATION_S * SAMPLE_RATE:
        raise InputError(f"the audio is shorter than {MIN_DURATION_S} s; leave the utterance out")
    times = np.arange(len(samples) // EMA_HOP + 2) * EMA_HOP / SAMPLE_RATE
    ema = np.full((len(times), len(channels)), np.nan, np.float32)
    if track is not None:
        check_same_length(track.times, times)
        present = [name for name in channels if name in track.channels]
        ema[:, np.isin(channels, present)] = sample_track(track.select(present), times)
    return TrainingUtterance(speaker, samples, ema)


def store_utterances(utterances: Iterable[TrainingUtterance]) -> list[TrainingUtterance]:
    """Write `utterances` to a temporary file, and return memory-mapped views of them."""
    layout = []
    with tempfile.TemporaryFile() as file:
        for utterance in utterances:
            with temporary_file_errors():
                for array in (utterance.samples, utterance.ema):
                    file.write(np.ascontiguousarray(array, np.float32).tobytes())
                file.flush()
            layout.append((utterance.speaker, len(utterance.samples), utterance.ema.shape))
        if not layout:
            return []
        values = np.asarray(np.memmap(file, np.float32, "r"))
    stored = []
    for speaker, sample_count, shape in layout:
        samples, ema, values = np.split(values, np.cumsum([sample_count, shape[0] * shape[1]]))
        stored.append(TrainingUtterance(speaker, samples, ema.reshape(shape)))
    return stored


def load_utterances(data: DataDir, channels: Sequence[str]) -> list[TrainingUtterance]:
    """Load every utterance of `data`, with `channels` in the order given."""
    return store_utterances(
        show_progress(_read(data, channels), desc="reading", total=len(data.utt2spk))
    )


def _read(data: DataDir, channels: Sequence[str]) -> Iterator[TrainingUtterance]:
    tracks = dict(data.tracks())
    remaining_keys = set(data.utt2spk)
    for key, audio in data.waves():
        with error_context(f"{data.path}: {key}"):
            if key not in tracks or key not in remaining_keys:
                raise InputError("the utterance is not in ema.scp or utt2spk; run data-validate")
            utterance = make_utterance(data.utt2spk[key], audio, tracks.pop(key), channels)
        remaining_keys.remove(key)
        yield utterance
    if remaining_keys:
        key = min(remaining_keys)
        raise InputError(f"{data.path}: {key}: the utterance has no audio; run data-validate")


def load_unlabeled_utterances(path: str) -> list[TrainingUtterance]:
    """Load the speech in `path`: a data directory, or a directory tree of audio files."""
    return store_utterances(
        make_utterance(item.speaker, item.read_audio())
        for item in show_progress(list_unlabeled_speech(path), desc="reading")
    )
