"""Selection of the frames to score: speech by its energy, and phones by their labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.formats.tiers import Interval
from pyaai.utils.arrays import Mask, Vector

ENERGY_FRAME_RATE = 100
ENERGY_SMOOTHING_FRAMES = 3
# A speech frame is within 25 dB of the loud frames, and well above the noise floor.
LOUD_PERCENTILE, MIN_RATIO_TO_LOUD = 95, 10**-2.5
FLOOR_PERCENTILE, MIN_RATIO_TO_FLOOR = 10, 6
# Five frames on each side of a speech frame count too, which keeps the closures of stops.
HANGOVER_WINDOW_FRAMES = 11


@dataclass(frozen=True)
class TimeRanges:
    """A set of times: the union of the half-open ranges from (ranges,) `starts` to `ends`, in s."""

    starts: Vector
    ends: Vector

    def contains(self, times: Vector) -> Mask:
        """Return whether each of the (frames,) `times`, in s, lies in a range."""
        started_count = np.searchsorted(np.sort(self.starts), times, "right")
        return started_count > np.searchsorted(np.sort(self.ends), times, "right")


def find_label_ranges(intervals: Sequence[Interval], labels: Collection[str]) -> TimeRanges:
    """Return the times of the `intervals` whose label is one of `labels`."""
    bounds = [(interval.start, interval.end) for interval in intervals if interval.label in labels]
    return TimeRanges(*np.reshape(bounds, (-1, 2)).T)


def detect_speech(audio: Audio) -> TimeRanges:
    """Return the times of the 10 ms frames of `audio` that lie within 50 ms of speech energy."""
    frame_count = len(audio.samples) * ENERGY_FRAME_RATE // audio.rate
    if not frame_count:
        return TimeRanges(np.empty(0), np.empty(0))
    edges = np.arange(frame_count + 1) * audio.rate // ENERGY_FRAME_RATE
    power = np.square(audio.samples[: edges[-1]] - audio.samples.mean())
    energy = _compute_moving_sum(np.add.reduceat(power, edges[:-1]), ENERGY_SMOOTHING_FRAMES)
    loud, floor = np.percentile(energy, [LOUD_PERCENTILE, FLOOR_PERCENTILE])
    is_loud = energy > max(loud * MIN_RATIO_TO_LOUD, floor * MIN_RATIO_TO_FLOOR)
    is_speech = _compute_moving_sum(is_loud, HANGOVER_WINDOW_FRAMES) > 0
    boundaries = np.flatnonzero(np.diff(is_speech, prepend=False, append=False))
    return TimeRanges(*(boundaries / ENERGY_FRAME_RATE).reshape(-1, 2).T)


def _compute_moving_sum(values: Vector | Mask, window_size: int) -> Vector:
    return np.convolve(values, np.ones(window_size))[window_size // 2 :][: len(values)]
