"""Fixed-length training examples, cut at random from utterances.

An EMA corpus has few distinct sentences, which a network would memorize. Splicing short segments
in a random order keeps the speech sounds and removes the sentence context.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.signal.resample import resample
from pyaai.training.augmentation_options import CropOptions
from pyaai.training.utterances import SAMPLE_RATE, TrainingUtterance
from pyaai.utils.arrays import Matrix, Vector

SEGMENT_DURATIONS_S = (0.3, 1.0)
# The track is discontinuous at a splice, so targets this close to one are masked.
SPLICE_MARGIN_S = 0.04


class CropBatch(NamedTuple):
    """(batch, samples) audio at 16 kHz, and (batch, frames, channels) targets, NaN if masked."""

    speakers: list[str]
    samples: Matrix
    targets: Matrix


class CropSampler:
    """Draws crops from `utterances`, each of a speaker's in proportion to its duration.

    Target frame n of a crop is at n / `frame_rate` seconds.
    """

    def __init__(
        self, utterances: Sequence[TrainingUtterance], options: CropOptions, frame_rate: int
    ) -> None:
        self.utterances, self.options, self.frame_rate = utterances, options, frame_rate
        lengths = np.array([len(item.samples) for item in utterances], np.int64)
        speakers = np.unique([item.speaker for item in utterances], return_inverse=True)[1]
        speaker_lengths = np.bincount(speakers, lengths)[speakers]
        self.cumulative_weights = np.cumsum(lengths * speaker_lengths**-options.speaker_balance)
        self.sample_count = int(lengths.sum())
        self.frame_count = round(options.crop_seconds * frame_rate)

    @property
    def crops_per_pass(self) -> float:
        """The number of crops that is as long as all utterances together."""
        return self.sample_count / SAMPLE_RATE / self.options.crop_seconds

    def draw_batch(self, rng: np.random.Generator, batch_size: int) -> CropBatch:
        """Draw `batch_size` independent crops."""
        positions = rng.random(batch_size) * self.cumulative_weights[-1]
        indices = self.cumulative_weights.searchsorted(positions)
        utterances = [self.utterances[index] for index in indices]
        samples, targets = zip(*(self._draw_crop(item, rng) for item in utterances), strict=True)
        return CropBatch(
            [item.speaker for item in utterances], np.stack(samples), np.stack(targets)
        )

    def _draw_crop(
        self, utterance: TrainingUtterance, rng: np.random.Generator
    ) -> tuple[Vector, Matrix]:
        # Treating `hop` source samples as one frame and resampling them changes the speed.
        hop = round(SAMPLE_RATE / self.frame_rate * (1 + self.options.speed * rng.uniform(-1, 1)))
        samples = np.zeros(self.frame_count * hop, np.float32)
        targets = np.full((self.frame_count, utterance.ema.shape[1]), np.nan, np.float32)
        start, end = 0, self.frame_count
        if rng.random() < self.options.pause:
            pause = int(rng.integers(self.frame_count // 2))
            start, end = (pause, end) if rng.random() < 0.5 else (0, end - pause)
        is_spliced = rng.random() < self.options.splice
        boundaries = []
        while start < end:
            frame_count = min(end - start, len(utterance.samples) // hop)
            if is_spliced:
                duration = rng.uniform(*SEGMENT_DURATIONS_S)
                frame_count = min(frame_count, round(duration * self.frame_rate))
            length = frame_count * hop
            # Drawing the centre, not the start, samples the ends of an utterance often enough.
            centre = int(rng.integers(len(utterance.samples)))
            first = min(max(centre - length // 2, 0), len(utterance.samples) - length)
            samples[start * hop :][:length] = utterance.samples[first : first + length]
            sample_indices = first + hop * np.arange(frame_count)
            targets[start : start + frame_count] = utterance.get_ema_at(sample_indices)
            start += frame_count
            boundaries.append(start)
        margin = round(SPLICE_MARGIN_S * self.frame_rate)
        for boundary in boundaries[:-1]:
            targets[max(boundary - margin, 0) : boundary + margin] = np.nan
        return resample(Audio(samples, hop * self.frame_rate), SAMPLE_RATE).samples, targets
