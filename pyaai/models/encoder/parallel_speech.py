"""Averaging the articulation of speakers who read the same text.

A speaker's own EMA includes habits that no other speaker shares, and a network learns to predict
them from the voice. The average of several speakers, aligned by dynamic time warping (DTW), is a
better target for the speaker-independent output.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.models.encoder.options import FRAME_RATE, HOP, SAMPLE_RATE
from pyaai.signal.mel import FbankOptions, compute_fbank
from pyaai.training.normalization import Normalizer
from pyaai.training.utterances import EMA_HOP, TrainingUtterance, store_utterances
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.jit import kernel
from pyaai.utils.progress import show_progress

FBANK = FbankOptions(num_mel_bins=16, noise_floor=20.0, frame_shift=1000 / FRAME_RATE)
# The weights of positions, velocities, mel energies and their deltas in the DTW distance.
FEATURE_WEIGHTS = (0.6, 0.8, 1.0, 0.5)
# Added to the cosine distance for a step that advances only one of the two recordings.
WARP_PENALTY = 0.15
PATH_SMOOTHING_FRAMES = 1.5
MAX_GROUP_SECONDS = 120


def append_average_targets(
    utterances: Sequence[TrainingUtterance],
    groups: Sequence[str],
    normalizers: Mapping[str, Normalizer],
) -> list[TrainingUtterance]:
    """Append to the EMA of `utterances` the average over the speakers of the same group.

    `groups` names each utterance's group. In a group, each speaker's utterances, in the order
    given, must be the same text. The result has twice the channels, and the second half is the
    z-scored average, in the mean and range of the utterance's speaker.
    """
    members: dict[str, dict[str, list[TrainingUtterance]]] = {}
    for utterance, group in zip(utterances, groups, strict=True):
        members.setdefault(group, {}).setdefault(utterance.speaker, []).append(utterance)
    pairs = [
        pair
        for group, readings in show_progress(members.items(), desc="aligning speakers")
        for pair in _average_group(group, readings, normalizers)
    ]
    # Averaging lowers the variance by as much as the speakers disagree.
    std = np.nanstd(np.concatenate([average for _, average in pairs]), axis=0)

    def append(utterance: TrainingUtterance, average: Matrix) -> TrainingUtterance:
        upsampled = _interpolate(average / std, np.arange(len(utterance.ema)) * EMA_HOP / HOP)
        positions = normalizers[utterance.speaker].denormalize(upsampled)
        return replace(utterance, ema=np.hstack([utterance.ema, positions]))

    return store_utterances(append(*pair) for pair in pairs)


def _average_group(
    group: str,
    readings: Mapping[str, Sequence[TrainingUtterance]],
    normalizers: Mapping[str, Normalizer],
) -> Iterator[tuple[TrainingUtterance, Matrix]]:
    """Yield each utterance with the (frames, channels) mean of the aligned z-scored tracks."""
    tracks, features = {}, {}
    for speaker, utterances in readings.items():
        targets = np.concatenate([item.get_targets(FRAME_RATE) for item in utterances])
        if len(targets) > MAX_GROUP_SECONDS * FRAME_RATE:
            raise InputError(f"--parallel: group {group} is longer than {MAX_GROUP_SECONDS} s")
        tracks[speaker] = normalizers[speaker].normalize(targets)
        features[speaker] = _compute_features(utterances, tracks[speaker])
    for speaker, utterances in readings.items():
        aligned = [tracks[speaker]]
        for other in (name for name in readings if name != speaker):
            path = find_warping_path(1 - features[speaker] @ features[other].T, WARP_PENALTY)
            path = gaussian_filter1d(path, PATH_SMOOTHING_FRAMES, mode="nearest")
            aligned.append(_interpolate(tracks[other], path))
        average = np.ma.masked_invalid(aligned).mean(axis=0).filled(np.nan)
        ends = np.cumsum([len(item.samples) // HOP + 1 for item in utterances])
        yield from zip(utterances, np.split(average, ends[:-1]), strict=True)


def _compute_features(utterances: Sequence[TrainingUtterance], track: Matrix) -> Matrix:
    """Return unit-length (frames, N) features of the audio and of its z-scored `track`."""
    padded = (np.pad(item.samples, 200) for item in utterances)  # half an analysis window
    mels = np.concatenate([compute_fbank(Audio(samples, SAMPLE_RATE), FBANK) for samples in padded])
    positions = np.nan_to_num(track)
    parts = positions, np.gradient(positions, axis=0), mels, np.gradient(mels, axis=0)
    features = np.hstack(
        [
            weight * (part - part.mean(axis=0)) / (part.std(axis=0) + 1e-6)
            for weight, part in zip(FEATURE_WEIGHTS, parts, strict=True)
        ]
    )
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-6)


def _interpolate(values: Matrix, positions: Vector) -> Matrix:
    indices = np.arange(len(values))
    return np.column_stack([np.interp(positions, indices, column) for column in values.T])


@kernel
def find_warping_path(costs: Matrix, penalty: float) -> Vector:
    """Return, for each row of `costs`, the mean column of the symmetric DTW path in that row."""
    row_count, column_count = costs.shape
    totals = np.full((row_count + 1, column_count + 1), np.inf)
    totals[0, 0] = 0
    for i in range(row_count):
        for j in range(column_count):
            warped = min(totals[i, j + 1], totals[i + 1, j]) + penalty
            totals[i + 1, j + 1] = costs[i, j] + min(totals[i, j] + costs[i, j], warped)
    sums, counts = np.zeros(row_count), np.zeros(row_count)
    i, j = row_count - 1, column_count - 1
    while i >= 0 and j >= 0:
        sums[i] += j
        counts[i] += 1
        if totals[i, j] + costs[i, j] <= min(totals[i, j + 1], totals[i + 1, j]) + penalty:
            i, j = i - 1, j - 1
        elif totals[i, j + 1] <= totals[i + 1, j]:
            i -= 1
        else:
            j -= 1
    return sums / counts
