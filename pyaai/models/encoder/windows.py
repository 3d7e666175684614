"""Splitting audio at its pauses into windows that resemble the training utterances."""

import itertools
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from pyaai.models.encoder.options import FRAME_RATE, HOP
from pyaai.signal.level import SPEECH_RMS
from pyaai.signal.smoothing import apply_low_pass, find_true_runs
from pyaai.utils.arrays import Matrix, Vector

MAX_WINDOW_FRAMES = 11 * FRAME_RATE // 2
MIN_WINDOW_FRAMES = FRAME_RATE
# A window extends this far past each cut, where it is cross-faded with its neighbour.
MARGIN_FRAMES = 8
POWER_SMOOTHING_FRAMES = 15
MIN_SENTENCE_PAUSE_FRAMES = 28
PAUSE_POWER = (SPEECH_RMS / 10) ** 2

Array = TypeVar("Array", bound=Any)


def pad_to_frames(samples: Vector) -> Vector:
    """Append zeros to `samples`, so that they hold a whole frame for every multiple of HOP."""
    return np.pad(samples.astype(np.float32), (0, HOP - len(samples) % HOP))


def plan_windows(samples: Vector) -> list[slice]:
    """Return the overlapping sample ranges of the windows of (frames * HOP,) `samples`."""
    return [
        slice(max(start - MARGIN_FRAMES, 0) * HOP, (stop + MARGIN_FRAMES) * HOP)
        for start, stop in itertools.pairwise(find_cuts(samples))
    ]


def cross_fade(windows: Sequence[Array], ramp: Array) -> list[Array]:
    """Return pieces whose concatenation joins the (frames, N) outputs of consecutive `windows`.

    `ramp` is `make_ramp()` as the type of the windows, which may be numpy or torch.
    """
    overlap, pieces = len(ramp), [windows[0]]
    for window in windows[1:]:
        previous = pieces.pop()
        tail = previous[-overlap:]
        pieces += [previous[:-overlap], tail + ramp * (window[:overlap] - tail), window[overlap:]]
    return pieces


def make_ramp() -> Matrix:
    """Return the (overlap frames, 1) weights of the later window in a cross-fade."""
    return np.linspace(0, 1, 2 * MARGIN_FRAMES + 2, dtype=np.float32)[1:-1, None]


def find_cuts(samples: Vector) -> list[int]:
    """Return the frames, from 0 to the end, at which to cut (frames * HOP,) `samples`.

    Long audio is first cut between its sentences, so that each has the context that it would have
    alone. Parts that are still too long are split at their quietest frame.
    """
    power = np.square(samples).reshape(-1, HOP).mean(axis=1)
    smoothed_power = np.convolve(power, np.hanning(POWER_SMOOTHING_FRAMES), "same")
    cuts, pending = [0], [len(power)]
    if len(power) > MAX_WINDOW_FRAMES:
        pending += reversed(_find_sentence_boundaries(power))
    while pending:
        start, stop = cuts[-1], pending[-1]
        if stop - start <= MAX_WINDOW_FRAMES:
            cuts.append(pending.pop())
        else:
            candidates = smoothed_power[start + MIN_WINDOW_FRAMES : stop - MIN_WINDOW_FRAMES]
            pending.append(start + MIN_WINDOW_FRAMES + int(candidates.argmin()))
    return cuts


def _find_sentence_boundaries(power: Vector) -> list[int]:
    is_pause = np.convolve(power, np.ones(3) / 3, "same") < PAUSE_POWER
    return [
        int(run.start + run.stop) // 2
        for run in find_true_runs(is_pause)
        if run.stop - run.start >= MIN_SENTENCE_PAUSE_FRAMES
        and 0 < run.start < run.stop < len(power)
    ]


def interpolate_frames(values: Matrix, times: Vector) -> Matrix:
    """Interpolate (frames, N) `values` linearly at `times` in s, holding the first and last row."""
    position = np.clip(times * FRAME_RATE, 0, len(values) - 1)
    before, after = values[np.floor(position).astype(int)], values[np.ceil(position).astype(int)]
    return before + (position % 1).astype(values.dtype)[:, None] * (after - before)


def smooth_frames(values: Matrix, cutoff_hz: float) -> Matrix:
    """Low-pass filter (frames, N) `values` at the encoder's frame rate, unless `cutoff_hz` is 0."""
    return apply_low_pass(values, cutoff_hz, FRAME_RATE) if cutoff_hz else values
