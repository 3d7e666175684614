"""Channel selection, with detection of an unused input.

A microphone on the second input of an audio interface leaves the first channel silent, or with
only the interface's noise floor. Processing that channel would give a plausible, wrong result.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyaai.errors import InputError
from pyaai.formats.audio.base import Audio, check_finite
from pyaai.utils.arrays import Matrix, Vector

FRAME_SECONDS = 0.02
# A median over this many frames removes clicks and keeps syllables.
MEDIAN_FRAMES = 5
# A channel this far below the loudest one is silent, whatever it contains.
SILENT_GAP_DB = 60
# A channel this far below the loudest one is a noise floor if its level is also steady: the range
# between its percentiles, in dB, is below this fraction of the gap. Speech has a wider range.
NOISE_FLOOR_GAP_DB = 20
MAX_RANGE_PER_GAP = 0.4
RANGE_PERCENTILES = (20, 98)
MIN_POWER = 1e-30


class ChannelSelector:
    """Extracts `channel` from blocks of audio at `rate` Hz, and measures every channel's level."""

    def __init__(self, channel: int, rate: int) -> None:
        self._channel = channel
        self._frame_length = max(round(FRAME_SECONDS * rate), 2)
        self._frame_powers: list[Matrix] = []

    def extract(self, block: Matrix) -> Vector:
        """Return the selected (samples,) column of the next (samples, channels) `block`."""
        channel_count = block.shape[1]
        if not 0 <= self._channel < channel_count:
            raise InputError(
                f"the audio has no channel {self._channel}, only 0 to {channel_count - 1}"
            )
        if channel_count > 1 and (len(block) >= self._frame_length or not self._frame_powers):
            self._frame_powers.append(self._compute_frame_powers(block))
        return np.ascontiguousarray(block[:, self._channel])

    def diagnose_unused(self) -> str | None:
        """Describe why the channel is unused in the blocks so far, or return None if it is used."""
        if not self._frame_powers:
            return None
        levels = 10 * np.log10(np.maximum(np.concatenate(self._frame_powers), MIN_POWER))
        peaks = levels.max(axis=0)
        if peaks.max() - peaks[self._channel] > SILENT_GAP_DB:
            return self._format_diagnosis("is silent", int(peaks.argmax()))

        window = min(MEDIAN_FRAMES, len(levels))
        levels = np.median(sliding_window_view(levels, window, axis=0), axis=2)
        peaks, selected = levels.max(axis=0), levels[:, self._channel]
        # Zero padding at the ends is not a variation in level.
        audible = selected[selected >= selected.max() - SILENT_GAP_DB]
        low, high = np.percentile(audible, RANGE_PERCENTILES)
        gap = peaks.max() - high
        if gap > NOISE_FLOOR_GAP_DB and high - low < MAX_RANGE_PER_GAP * gap:
            loudest = int(peaks.argmax())
            state = f"has only steady noise, {gap:.0f} dB below channel {loudest}"
            return None if loudest == self._channel else self._format_diagnosis(state, loudest)
        return None

    def check_used(self) -> None:
        """Raise InputError if the channel is unused in the blocks so far."""
        if diagnosis := self.diagnose_unused():
            raise InputError(diagnosis)

    def _compute_frame_powers(self, block: Matrix) -> Matrix:
        """Return the (frames, channels) variances of the complete frames of `block`."""
        length = min(self._frame_length, len(block))
        columns = block[: len(block) // length * length].T
        with np.errstate(all="ignore"):
            powers = [column.reshape(-1, length).var(axis=1) for column in columns]
        return np.nan_to_num(np.column_stack(powers).astype(np.float64), posinf=0)

    def _format_diagnosis(self, state: str, loudest: int) -> str:
        return (
            f"channel {self._channel} {state}; choose channel {loudest} with --channel {loudest}, "
            "or in the fifth column of a segments file"
        )


def select_channel(samples: Matrix, rate: int, channel: int = 0) -> Audio:
    """Return `channel`, counted from 0, of (samples, channels) `samples` at `rate` Hz.

    Raises InputError if the channel does not exist, is not finite, or is unused: silent, or only
    a noise floor beside a much louder channel.
    """
    if not len(samples):
        raise InputError("the audio has no samples")
    selector = ChannelSelector(channel, rate)
    selected = selector.extract(samples)
    check_finite(selected)
    selector.check_used()
    return Audio(selected, rate)
