"""Zero-phase low-pass filtering."""

import functools

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Mask, Matrix, Vector

# The passband ends at 0.75 times the cutoff; the 60 dB stopband starts at 1.25 times the cutoff.
RADIUS_PERIODS = 4
KAISER_BETA = 6.0


def apply_low_pass(values: Matrix, cutoff_hz: float, rate_hz: float) -> Matrix:
    """Filter (frames, N) or (frames,) `values` at `rate_hz`, with a gain of 0.5 at `cutoff_hz`.

    Runs between NaNs are filtered separately. A linear trend is preserved, including its ends.
    """
    if not cutoff_hz > 0:
        raise InputError(f"the cutoff must be above 0 Hz, not {cutoff_hz}")
    result = values.astype(np.result_type(values, np.float32))
    if cutoff_hz >= rate_hz / 2:
        return result
    taps, columns = _design_filter(cutoff_hz, rate_hz), np.atleast_2d(result.T)
    # Padding costs more than filtering, so columns without gaps are padded together.
    for group in columns[None] if np.isfinite(columns).all() else columns[:, None]:
        for run in find_true_runs(np.isfinite(group).all(axis=0)):
            padding = (0, 0), (len(taps) // 2,) * 2
            extended = np.pad(group[:, run], padding, "reflect", reflect_type="odd")
            for column, padded in zip(group, extended, strict=True):
                column[run] = np.convolve(padded, taps, "valid")
    return result


@functools.cache
def _design_filter(cutoff_hz: float, rate_hz: float) -> Vector:
    radius = round(RADIUS_PERIODS * rate_hz / cutoff_hz)
    taps = np.sinc(2 * cutoff_hz / rate_hz * np.arange(-radius, radius + 1))
    taps *= np.kaiser(len(taps), KAISER_BETA)
    return np.divide(taps, taps.sum())


def find_true_runs(mask: Mask) -> list[slice]:
    """Return a slice for each run of true values in the one-dimensional `mask`."""
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
