"""The positions and ranges of a corpus's speakers, and the average vocal tract made of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyaai.errors import InputError
from pyaai.models.encoder.options import AVERAGE_SPEAKER, FRAME_RATE
from pyaai.training.normalization import Normalizer, fit_speaker_normalizers
from pyaai.training.utterances import TrainingUtterance
from pyaai.utils.arrays import Vector

ORIGIN_SENSOR = "upper_lip"


def fit_normalizers(utterances: Sequence[TrainingUtterance]) -> dict[str, Normalizer]:
    """Return the mean and deviation in mm of each speaker of `utterances`; NaN without values."""
    pairs = ((item.speaker, item.get_targets(FRAME_RATE)) for item in utterances)
    normalizers = fit_speaker_normalizers(pairs, allow_missing=True)
    for speaker, normalizer in normalizers.items():
        if np.isnan(normalizer.scale).all():
            raise InputError(f"speaker {speaker} has no EMA in any of the model's channels")
    return normalizers


def build_reference_normalizer(
    normalizers: Mapping[str, Normalizer], channels: Sequence[str], reference: str
) -> Normalizer:
    """Return the mean positions and ranges of the `channels` of the speaker `reference`.

    For AVERAGE_SPEAKER they are the means over the registered speakers, with the origin at the mean
    position of the upper lip. A real speaker's missing channels are taken from that average.
    """
    means = np.array([normalizer.offset for normalizer in normalizers.values()], np.float64)
    scale = np.nanmean([normalizer.scale for normalizer in normalizers.values()], axis=0)
    axes = np.array([name.rpartition("_")[2] for name in channels])
    positions, translations = np.zeros(len(channels)), np.zeros_like(means)
    for axis in set(axes):
        columns = axes == axis
        positions[columns], shifts = _fit_translations(means[:, columns])
        origin = f"{ORIGIN_SENSOR}_{axis}"
        origin_position = positions[channels.index(origin)] if origin in channels else 0
        positions[columns] -= origin_position
        translations[:, columns] = shifts[:, None] + origin_position
    if reference == AVERAGE_SPEAKER and reference not in normalizers:
        return Normalizer(positions.astype(np.float32), scale.astype(np.float32))
    known = normalizers[reference]
    positions += translations[list(normalizers).index(reference)]
    is_absent = np.isnan(known.offset)
    return Normalizer(
        np.where(is_absent, positions, known.offset).astype(np.float32),
        np.where(is_absent, scale, known.scale).astype(np.float32),
    )


def _fit_translations(means: np.ndarray) -> tuple[Vector, Vector]:
    """Fit (speakers, sensors) `means` as a position per sensor plus a translation per speaker."""
    speakers, sensors = np.nonzero(np.isfinite(means))
    design = np.hstack([np.eye(means.shape[1])[sensors], np.eye(len(means))[speakers]])
    solution = np.linalg.lstsq(design, means[speakers, sensors])[0]
    return solution[: means.shape[1]], solution[means.shape[1] :]
