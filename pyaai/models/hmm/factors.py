"""The factors of a GVP-HMM: the networks that compute them, and checks of their origin.

A Kaldi archive does not record what produced it, and MFCCs with deltas have as many columns as the
default bottleneck. A model trained on the wrong table would give wrong tracks without any error.
"""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.signal.frontend import Frontend
from pyaai.signal.level import normalize_level
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir
from pyaai.utils.arrays import Matrix, Vector

# The RMS difference between stored and recomputed factors, relative to their standard deviation.
# It allows for compressed archives and quantized networks; unrelated factors give about 1.4.
MAX_RELATIVE_DIFFERENCE = 0.3
# Statistical checks need this many frames.
MIN_CHECKED_FRAMES = 500
# The standard deviation, over columns, of the log ratio of two tables' scales. It is about 0.1
# for tables of one kind, and 1 between MFCCs and a bottleneck.
MAX_SCALE_MISMATCH = 0.7
# The correlation between the off-diagonal elements of two correlation matrices. It is about 0.7
# for one network's bottleneck on speech and on the probe signal, and 0 for unrelated factors.
MIN_STRUCTURE_SIMILARITY = 0.2
MIN_COLUMNS_FOR_STRUCTURE = 12
PROBE_SEGMENT_COUNT, PROBE_SEGMENT_S = 100, 0.08


@runtime_checkable
class FactorSource(Protocol):
    """A trained network whose bottleneck features can be the factors of a GVP-HMM."""

    @property
    def sample_rate(self) -> int:
        """The rate, in Hz, of the samples that `extract_bottleneck` takes."""

    def extract_bottleneck(self, samples: Vector, times: Vector) -> Matrix:
        """Return the (len(times), N) bottleneck features of `samples` at `times`, in s."""


def compute_factors(source: FactorSource, audio: Audio, times: Vector) -> Matrix:
    """Return `source`'s (len(times), N) factors of level-normalized `audio` at `times`, in s."""
    return source.extract_bottleneck(resample(audio, source.sample_rate).samples, times)


def check_factor_scales(factors: Matrix, expected_std: Vector, expected_name: str) -> None:
    """Check that the column scales of (frames, N) `factors` are proportional to `expected_std`.

    `expected_name` describes the expected factors in the error message.
    """
    std = factors.std(axis=0)
    is_varying = std > 1e-4 * expected_std
    if len(factors) < MIN_CHECKED_FRAMES or not is_varying.any():
        return
    if np.log(std[is_varying] / expected_std[is_varying]).std() > MAX_SCALE_MISMATCH:
        raise InputError(
            f"the table does not contain {expected_name}: the scales of its columns are different"
        )


def verify_factors_on_data(
    source: FactorSource, frontend: Frontend, data: DataDir, factors: Mapping[str, Matrix]
) -> None:
    """Check that `source` reproduces `factors`, by utterance, from the audio in `data`.

    `frontend` is the HMM's, and gives the frame times.
    """
    remaining = dict(factors)
    for key, audio in data.waves():
        if (stored := remaining.pop(key, None)) is None:
            continue
        prepared = Audio(frontend.prepare_samples(audio), frontend.sample_rate)
        computed = compute_factors(source, prepared, frontend.get_frame_times(len(stored)))
        _check_column_count(stored, computed)
        difference = np.sqrt(np.mean((stored - computed) ** 2))
        if difference > MAX_RELATIVE_DIFFERENCE * np.sqrt(computed.var(axis=0).mean()) + 1e-4:
            raise InputError(
                f"the factors of {key} are not the network's bottleneck features: they differ "
                f"from those of its audio by {difference:.3g} (RMS)"
            )
        if not remaining:
            return
    raise InputError(f"{data.path} has no audio for {min(remaining)}")


def verify_factors_on_probe(source: FactorSource, factors: Matrix) -> None:
    """Check, without their audio, that (frames, N) `factors` can be `source`'s bottleneck.

    The scales and correlations of a bottleneck's columns depend mainly on the network's weights,
    so they are compared with those for a synthetic signal.
    """
    probe = _create_probe_signal(source.sample_rate)
    computed = compute_factors(source, probe, np.arange(0, probe.duration, 0.01))
    _check_column_count(factors, computed)
    name = "the network's bottleneck features (--data checks this exactly)"
    check_factor_scales(factors, computed.std(axis=0) + 1e-12, name)
    if len(factors) < MIN_CHECKED_FRAMES or factors.shape[1] < MIN_COLUMNS_FOR_STRUCTURE:
        return
    upper = np.triu_indices(factors.shape[1], 1)
    with np.errstate(invalid="ignore"):
        structures = [
            np.nan_to_num(np.atleast_2d(np.corrcoef(m.T)))[upper] for m in (factors, computed)
        ]
        similarity = np.corrcoef(structures)[0, 1]
    if similarity < MIN_STRUCTURE_SIMILARITY:
        raise InputError(
            f"the table does not contain {name}: the correlations of its columns are different"
        )


def _check_column_count(stored: Matrix, computed: Matrix) -> None:
    if stored.shape[1] != computed.shape[1]:
        raise InputError(
            f"the factors have {stored.shape[1]} columns, but the network's bottleneck has "
            f"{computed.shape[1]}"
        )


def _create_probe_signal(rate: int) -> Audio:
    """Return noise whose spectral envelope changes at random, at about the rate of phones."""
    rng, length = np.random.default_rng(0), round(PROBE_SEGMENT_S * rate)
    frequencies = np.fft.rfftfreq(length, 1 / rate)
    mels = np.log1p(frequencies / 700)
    cosines = np.cos(np.outer(np.arange(10), np.pi * mels / mels[-1]))
    cepstra = rng.normal(0, 0.7, (PROBE_SEGMENT_COUNT, len(cosines)))
    envelopes = np.exp(cepstra @ cosines) / (1 + frequencies / 500)
    spectra = envelopes * np.fft.rfft(rng.normal(size=(PROBE_SEGMENT_COUNT, length)))
    return Audio(normalize_level(np.fft.irfft(spectra).ravel().astype(np.float32), rate), rate)
