"""Mixing speech with recorded noise at an exact signal-to-noise ratio (SNR).

The SNR is 10 log10 of the energy of the whole utterance, including pauses, over the energy of the
added noise. Both are unweighted, and measured at the sample rate of the mixture.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import AUDIO_SUFFIXES, Audio, read_audio
from pyaai.signal.resample import resample
from pyaai.utils.arrays import Vector
from pyaai.utils.files import list_files
from pyaai.utils.options import option

SNRS_DB = (0.0, 5.0, 10.0, 15.0, 20.0)
MAX_SNR_DB = 100
# The start and the end of each part of a noise recording, as fractions of its length.
NOISE_PARTS = {"train": (0.0, 0.7), "test": (0.7, 1.0), "all": (0.0, 1.0)}
MIN_NOISE_DURATION_S = 0.5
MAX_NOISE_SAMPLES = 250_000_000  # 1 GB
MAX_AMPLITUDE = 0.99

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MixingOptions:
    """The SNRs at which noise is added."""

    snrs: tuple[float, ...] = option(SNRS_DB, "signal-to-noise ratios (SNRs), in dB")

    def __post_init__(self) -> None:
        _check_snrs(self.snrs)


@dataclass(frozen=True)
class Condition:
    """The name of a noise, and the SNR in dB at which it is added."""

    noise: str
    snr_db: float


@dataclass(frozen=True)
class Mixture:
    """(samples,) noisy speech, and its clean speech component."""

    noisy: Vector
    speech: Vector


def mix_at_snr(speech: Vector, noise: Vector, snr_db: float) -> Mixture:
    """Add `noise`, repeated to the length of `speech`, at `snr_db`.

    Both are attenuated if their sum would clip. Silent speech has no SNR, and gets no noise.
    """
    noisy = speech.astype(np.result_type(speech, noise))
    gain = _mix_in_place(noisy, noise, snr_db)
    return Mixture(noisy, gain * speech)


def create_keyed_rng(*keys: object) -> np.random.Generator:
    """Return a random generator that is seeded by a hash of the string forms of `keys`."""
    digest = hashlib.sha256("\0".join(map(str, keys)).encode(errors="surrogateescape")).digest()
    return np.random.default_rng(int.from_bytes(digest))


@dataclass(frozen=True)
class NoiseBank:
    """One part of each noise recording, by name, as mono samples at `rate` Hz."""

    recordings: dict[str, Vector]
    rate: int

    def list_conditions(self, snrs_db: Sequence[float] = SNRS_DB) -> list[Condition]:
        """Return every combination of a noise and one of `snrs_db`."""
        _check_snrs(snrs_db)
        return [Condition(name, snr) for name in self.recordings for snr in dict.fromkeys(snrs_db)]

    def choose_condition(self, snrs_db: Sequence[float], key: str, seed: int = 0) -> Condition:
        """Return a noise and one of `snrs_db`, determined by the utterance `key` and `seed`."""
        conditions = self.list_conditions(snrs_db)
        return conditions[create_keyed_rng(seed, key).integers(len(conditions))]

    def draw_name(self, rng: np.random.Generator) -> str:
        """Return the name of a noise, drawn uniformly by `rng`."""
        return list(self.recordings)[rng.integers(len(self.recordings))]

    def draw_segment(self, name: str, length: int, rng: np.random.Generator) -> Vector:
        """Return `length` samples of the noise `name` from a random start, looping at its end."""
        return np.resize(self._draw_period(name, length, rng), length)

    def add_noise(self, speech: Vector, condition: Condition, key: str, seed: int = 0) -> Mixture:
        """Mix (samples,) `speech` with the noise of `condition`.

        The noise segment depends on the utterance `key` and on `seed`, but not on the SNR.
        """
        noise = self._get_keyed_period(condition.noise, len(speech), key, seed)
        return mix_at_snr(speech, noise, condition.snr_db)

    def add_noise_in_place(
        self, samples: Vector, condition: Condition, key: str, seed: int = 0
    ) -> None:
        """Overwrite `samples` with the noisy speech of `add_noise`, to save memory."""
        noise = self._get_keyed_period(condition.noise, len(samples), key, seed)
        _mix_in_place(samples, noise, condition.snr_db)

    def add_random_noise(
        self, speech: Vector, rng: np.random.Generator, snrs_db: Sequence[float] = SNRS_DB
    ) -> Mixture:
        """Mix `speech` with a random noise at one of `snrs_db`, or as often leave it clean."""
        snr_index = int(rng.integers(len(snrs_db) + 1))
        if snr_index == len(snrs_db):
            return Mixture(speech, speech)
        noise = self._draw_period(self.draw_name(rng), len(speech), rng)
        return mix_at_snr(speech, noise, snrs_db[snr_index])

    def _get_keyed_period(self, name: str, length: int, key: str, seed: int) -> Vector:
        return self._draw_period(name, length, create_keyed_rng(seed, key, name))

    def _draw_period(self, name: str, length: int, rng: np.random.Generator) -> Vector:
        """Return at most `length` samples, whose repetition is the segment of `draw_segment`."""
        recording = self.recordings[name]
        # Drawing a fraction selects the same start time at every sample rate.
        start = int(rng.random() * len(recording))
        before_end = recording[start : start + length]
        period = np.concatenate([before_end, recording[: min(start, length - len(before_end))]])
        if length and not period.any():
            return np.trim_zeros(np.roll(recording, -start), "f")[:length]
        return period


def read_noises(path: str | Path, rate: int, part: str) -> NoiseBank:
    """Read the noise recording `path`, or all recordings under the directory `path`.

    The samples are resampled to `rate` Hz. `part` is a key of NOISE_PARTS.
    """
    recordings = {}
    sample_count = 0
    for name, file in find_noises(Path(path)).items():
        recordings[name] = _read_noise_part(file, rate, part)
        sample_count += len(recordings[name])
        if sample_count > MAX_NOISE_SAMPLES:
            hours = MAX_NOISE_SAMPLES / rate / 3600
            raise InputError(f"{path}: the noises exceed {hours:.1f} hours; use fewer recordings")
    return NoiseBank(recordings, rate)


def find_noises(path: Path) -> dict[str, Path]:
    """Return the noise recordings at or under `path`, by name.

    A name is the relative path without its suffix, with hyphens for separators and spaces.
    """
    if not path.exists():
        raise InputError(f"{path}: no such noise directory or recording")
    if not path.is_dir():
        return {"-".join(path.stem.split()): path}
    files: dict[str, Path] = {}
    for file in sorted(list_files(path)):
        name = "-".join(" ".join(file.relative_to(path).with_suffix("").parts).split())
        if file.suffix.lower() not in AUDIO_SUFFIXES:
            log.warning("%s: the file has no audio suffix, so it is skipped", file)
        elif files.setdefault(name, file) != file:
            raise InputError(f"{files[name]} and {file} both have the name {name}; rename one")
    if not files:
        raise InputError(
            f"{path}: the directory contains no noise recordings ({' '.join(AUDIO_SUFFIXES)})"
        )
    return files


def _read_noise_part(file: Path, rate: int, part: str) -> Vector:
    audio = read_audio(file)
    with error_context(file):
        if audio.duration < MIN_NOISE_DURATION_S:
            raise InputError(
                f"a noise must last at least {MIN_NOISE_DURATION_S} s, not {audio.duration:.3g} s"
            )
        start, end = (round(fraction * len(audio.samples)) for fraction in NOISE_PARTS[part])
        samples = audio.samples[start:end]
        if not np.ptp(samples):
            span = "{:.0%} to {:.0%}".format(*NOISE_PARTS[part])
            raise InputError(f"the first channel is silent from {span}; trim or remove the file")
        # A DC offset is inaudible, but would count as noise energy.
        return resample(Audio(samples - samples.mean(), audio.rate), rate).samples


def _mix_in_place(samples: Vector, noise: Vector, snr_db: float) -> float:
    """Add repetitions of `noise` to `samples`, and return the gain applied to avoid clipping."""
    _check_snrs([snr_db])
    if not (speech_energy := _compute_energy(samples)):
        return 1.0
    repeat_count, remainder = divmod(len(samples), len(noise))
    noise_energy = repeat_count * _compute_energy(noise) + _compute_energy(noise[:remainder])
    scaled_noise = (speech_energy / noise_energy) ** 0.5 * 10 ** (-float(snr_db) / 20) * noise
    for start in range(0, len(samples), len(noise)):
        samples[start : start + len(noise)] += scaled_noise[: len(samples) - start]
    peak = float(max(samples.max(), -samples.min()))
    gain = MAX_AMPLITUDE / max(peak, MAX_AMPLITUDE)
    samples *= gain
    return gain


def _compute_energy(samples: Vector) -> float:
    return float(np.einsum("i,i->", samples, samples, dtype=np.float64))


def _check_snrs(snrs_db: Sequence[float]) -> None:
    """Reject SNRs at which float32 samples cannot represent both components."""
    if not snrs_db or not all(abs(snr) <= MAX_SNR_DB for snr in snrs_db):
        raise InputError(
            f"--snrs must be one or more SNRs within ±{MAX_SNR_DB} dB, not {list(snrs_db)}"
        )
