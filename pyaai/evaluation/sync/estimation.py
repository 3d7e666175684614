"""The lag between audio and EMA, from the cross-correlation of measured and inverted velocities.

Velocities do not depend on the origin, and each channel is normalized, so the inverted track may be
in another speaker's coordinate frame. A lag is positive when the EMA is late.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyaai.articulation.sampling import sample_track
from pyaai.errors import InputError, error_context
from pyaai.evaluation.metrics import interpolate_columns
from pyaai.evaluation.pooling import group_by
from pyaai.formats.track import Track
from pyaai.inference.batch import BatchInverter, InversionJob
from pyaai.inference.inputs import list_inputs
from pyaai.models.base import InversionOptions, Model
from pyaai.signal.smoothing import apply_low_pass
from pyaai.tables.datadir import DataDir
from pyaai.utils.arrays import Matrix
from pyaai.utils.progress import show_progress

FRAME_RATE_HZ = 100
VELOCITY_CUTOFF_HZ = 10
# About the 95th percentile of the peak correlation between two unrelated English sentences.
MIN_CORRELATION = 0.25
MIN_DURATION_S = 0.5
MAX_SEARCH_RANGE_S = 60
# A channel whose velocities have a smaller norm than this, in mm per frame, is constant.
MIN_VELOCITY_NORM = 1e-4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class UtteranceLag:
    """The `lag_s` of one utterance, the peak `correlation` that gave it, and the audio's length."""

    utterance: str
    speaker: str
    lag_s: float
    correlation: float
    duration_s: float

    @property
    def is_reliable(self) -> bool:
        return self.correlation >= MIN_CORRELATION


def estimate_lag(measured: Track, predicted: Track, max_lag_s: float) -> tuple[float, float]:
    """Return the lag of `measured` behind `predicted` in s, and the correlation at that lag.

    The channels that both have are used. Both results are NaN if the tracks are too short or
    constant, or if the correlation has no peak within ±`max_lag_s`.
    """
    channels = [name for name in predicted.channels if name in measured.channels]
    if min(np.ptp(t.times) if len(t.times) else 0 for t in (measured, predicted)) < MIN_DURATION_S:
        return np.nan, np.nan
    max_shift = int(np.ceil(max_lag_s * FRAME_RATE_HZ)) + 1
    frame_count = round(np.ptp(predicted.times) * FRAME_RATE_HZ) + 1
    times = predicted.times[0] + np.arange(-max_shift, frame_count + max_shift) / FRAME_RATE_HZ
    measured_velocities = _normalize_velocities(sample_track(measured.select(channels), times))
    predicted_velocities = _normalize_velocities(
        interpolate_columns(
            times[max_shift:-max_shift], predicted.times, predicted.select(channels).values
        )
    )
    curves = [
        np.correlate(measured_column, predicted_column, "valid")
        for measured_column, predicted_column in zip(
            measured_velocities.T, predicted_velocities.T, strict=True
        )
        if measured_column.any() and predicted_column.any()
    ]
    if not curves:
        return np.nan, np.nan
    curve = np.mean(curves, axis=0)
    if not 0 < (peak_index := int(curve.argmax())) < len(curve) - 1:
        return np.nan, np.nan
    # The vertex of the parabola through the peak and its neighbours gives a fraction of a frame.
    before, peak, after = curve[peak_index - 1 : peak_index + 2]
    shift = peak_index - max_shift + (before - after) / (2 * (before - 2 * peak + after))
    return float(shift / FRAME_RATE_HZ), float(peak)


def estimate_utterance_lags(
    model: Model, data: DataDir, max_lag_s: float, device: str = "cpu"
) -> Iterator[UtteranceLag]:
    """Invert each utterance of `data` with `model`, and yield its lag within ±`max_lag_s`."""
    if not 0 < max_lag_s <= MAX_SEARCH_RANGE_S:
        raise InputError(f"--max-lag must be from 0 to {MAX_SEARCH_RANGE_S} s, not {max_lag_s}")
    if not set(model.training.channels) & set(data.channels):
        raise InputError(
            f"{data.path}: the data's channels ({', '.join(data.channels)}) include none of the "
            f"model's ({', '.join(model.training.channels)})"
        )
    segments = data.path / "segments"
    inputs = list_inputs([data.table("wav")], str(segments) if segments.exists() else None)
    inputs_by_key, measured = {item.name: item for item in inputs}, dict(data.tracks())
    jobs = []
    for key, speaker in data.utt2spk.items():
        if key not in inputs_by_key or key not in measured:
            raise InputError(f"{data.path}: {key} has no audio or no EMA; run data-validate")
        known_speaker = speaker if speaker in model.selectable_speakers else None
        # Telephone-band audio makes positions inaccurate, but keeps the timing of movements.
        options = InversionOptions(known_speaker, check_bandwidth=False, device=device)
        jobs.append(InversionJob(inputs_by_key[key], options))
    with BatchInverter(model) as inverter:
        for job, track in show_progress(inverter.invert_all(jobs), total=len(jobs)):
            if isinstance(track, InputError):
                raise track
            key = job.input.name
            with error_context(f"{data.path}: {key}"):
                lag_s, correlation = estimate_lag(measured[key], track, max_lag_s)
            yield UtteranceLag(key, data.utt2spk[key], lag_s, correlation, float(track.times[-1]))


def estimate_speaker_lags(lags: Sequence[UtteranceLag]) -> dict[str, float]:
    """Return each speaker's median reliable lag in s, or NaN if under half of `lags` are so."""
    speaker_lags = {}
    for speaker, group in group_by(lags, lambda lag: lag.speaker).items():
        reliable = [lag.lag_s for lag in group if lag.is_reliable]
        is_estimable = 2 * len(reliable) >= len(group)
        speaker_lags[speaker] = float(np.median(reliable)) if is_estimable else np.nan
        if not is_estimable:
            logger.warning(
                "the lag of %s is unknown: the EMA matches the audio in only %d of %d utterances; "
                "check the pairing of files and the axes, or raise --max-lag",
                *(speaker, len(reliable), len(group)),
            )
    return speaker_lags


def _normalize_velocities(positions: Matrix) -> Matrix:
    """Return the smoothed velocities of (frames, channels) `positions`, each with a norm of 1.

    Missing frames, and constant channels, are 0.
    """
    smoothed = apply_low_pass(positions, VELOCITY_CUTOFF_HZ, FRAME_RATE_HZ)
    velocities = np.nan_to_num(np.gradient(smoothed, axis=0))
    norms = np.linalg.norm(velocities, axis=0)
    return velocities / np.where(norms > MIN_VELOCITY_NORM, norms, np.inf)
