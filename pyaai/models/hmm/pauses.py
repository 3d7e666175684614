"""Energy-based detection of long pauses, which keeps the aligner from placing phones in them."""

import numpy as np

from pyaai.models.hmm.topology import SILENCE_UNIT
from pyaai.models.hmm.two_stream import Hmm
from pyaai.signal.smoothing import find_true_runs
from pyaai.utils.arrays import Indices, Mask, Matrix

# Weak consonants can be as quiet as a pause, so this margin at each end is left to the HMM.
PAUSE_MARGIN_S = 0.25
SPEECH_PENALTY = 5.0
# Speech does not stay near the recording's noise floor for this long.
MIN_NOISE_FLOOR_PAUSE_S = 3.0
# The energy threshold for such pauses, as a fraction of the range from noise floor to maximum.
NOISE_FLOOR_THRESHOLD = 0.25
MAX_CLICK_S = 0.08
# Over this many frames, small differences between silence states outweigh a whole word.
MIN_FRAMES_FOR_FLAT_SCORES = 250


def find_long_pauses(hmm: Hmm, features: Matrix, frame_rate: float) -> list[slice]:
    """Return the frame ranges of long low-energy intervals, excluding their margins.

    `hmm` gives the expected energies. The first column of (frames, dimensions) `features` must be
    log energy or c0. `frame_rate` is in Hz.
    """
    energy, (silence_energy, speech_energy) = features[:, 0], hmm.expected_energies
    margin, threshold = round(PAUSE_MARGIN_S * frame_rate), (silence_energy + speech_energy) / 2
    runs = [run for run in find_true_runs(energy < threshold) if run.stop - run.start > 2 * margin]
    if len(energy) > (min_frames := MIN_NOISE_FLOOR_PAUSE_S * frame_rate):
        # This recording's noise floor, its 10th percentile, can be above the training data's.
        # np.percentile would take a tenth of the time of the whole alignment.
        sorted_energy = np.sort(energy)
        floor = np.interp(0.1 * (len(energy) - 1), np.arange(len(energy)), sorted_energy)
        floor_threshold = floor + NOISE_FLOOR_THRESHOLD * (sorted_energy[-1] - floor)
        is_near_floor = energy < min(max(floor_threshold, threshold), speech_energy)
        if np.count_nonzero(is_near_floor) > min_frames / 2:
            runs += _find_noise_floor_runs(is_near_floor, frame_rate, margin)
    return [slice(run.start + margin, run.stop - margin) for run in runs]


def _find_noise_floor_runs(is_near_floor: Mask, frame_rate: float, margin: int) -> list[slice]:
    """Return long runs, ignoring clicks. Runs extend `margin` frames beyond the audio's ends."""
    radius = round(MAX_CLICK_S * frame_rate)
    padded = np.pad(is_near_floor, margin + radius, "edge")
    is_majority = np.convolve(padded, np.ones(2 * radius + 1), "valid") > radius
    return [
        slice(run.start - margin, run.stop - margin)
        for run in find_true_runs(is_majority)
        if run.stop - run.start > MIN_NOISE_FLOOR_PAUSE_S * frame_rate + 2 * margin
    ]


def boost_silence(hmm: Hmm, states: Indices, scores: Matrix) -> None:
    """Lower, in place, a pause's (frames, len(states)) `scores` of speech below those of silence.

    Background noise that differs from the training data's can match a consonant of `hmm` better
    than its silence states, and that consonant would then be aligned to the whole pause.
    """
    is_silence = hmm.topology.unit[states] == SILENCE_UNIT
    if len(scores) >= MIN_FRAMES_FOR_FLAT_SCORES:
        # Otherwise a word could move across the pause so that another context's silence fills it.
        scores[:] = np.where(is_silence, 0, -SPEECH_PENALTY * len(scores))
    ceiling = scores[:, is_silence].min(axis=1, keepdims=True) - SPEECH_PENALTY
    np.minimum(scores, ceiling, out=scores, where=~is_silence)
