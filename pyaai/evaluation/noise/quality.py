"""Speech quality (PESQ) and intelligibility (STOI), from the packages of the extra `quality`."""

import logging
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from pyaai.evaluation.noise.scoring import get_condition_labels
from pyaai.evaluation.tsv import Row, format_float
from pyaai.formats.audio import Audio
from pyaai.signal.mixing import Condition, NoiseBank, create_keyed_rng
from pyaai.signal.resample import resample
from pyaai.utils.arrays import Vector

NARROW_BAND_RATE, WIDE_BAND_RATE, STOI_RATE = 8000, 16000, 10000
# PESQ's C code overflows beyond 50 speech segments, which cannot occur within this duration.
MAX_PESQ_DURATION_S = 20
MIN_DURATION_S = 0.25
DURATION_TOLERANCE_S = 0.05

EnhanceFunction: TypeAlias = Callable[[Audio], Audio]


class Quality(NamedTuple):
    """PESQ (as MOS-LQO) and STOI. An undefined measure is NaN, and `problem` gives the reason."""

    pesq: float
    stoi: float
    problem: str = ""


def measure_quality(clean: Audio, degraded: Audio, wide_band: bool = False) -> Quality:
    """Compare `degraded` audio with its `clean` reference. Their sample rates may differ.

    `wide_band` selects P.862.2 at 16 kHz instead of P.862.1 at 8 kHz. The PESQ of audio longer
    than MAX_PESQ_DURATION_S is the mean over those of its equal segments that contain speech.
    """
    import pesq
    import pystoi

    if problem := _find_input_problem(clean, degraded):
        return Quality(math.nan, math.nan, problem)

    def resample_pair(rate: int) -> list[Vector]:
        signals = [resample(audio, rate).samples for audio in (clean, degraded)]
        return [samples[: min(map(len, signals))] for samples in signals]

    rate, mode = (WIDE_BAND_RATE, "wb") if wide_band else (NARROW_BAND_RATE, "nb")
    segment_count = math.ceil(clean.duration / MAX_PESQ_DURATION_S)
    segments = (np.array_split(samples, segment_count) for samples in resample_pair(rate))
    pesq_scores = []
    for clean_segment, degraded_segment in zip(*segments, strict=True):
        if clean_segment.any():
            with suppress(pesq.PesqError, ValueError):
                pesq_scores.append(pesq.pesq(rate, clean_segment, degraded_segment, mode))
    problems = [] if pesq_scores else ["PESQ detects no speech"]

    stoi = math.nan
    # With too little speech, pystoi warns and returns a placeholder value.
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            stoi = float(pystoi.stoi(*resample_pair(STOI_RATE), STOI_RATE))
        except RuntimeWarning:
            problems.append("STOI needs at least 0.4 s of speech")
    mean_pesq = float(np.mean(pesq_scores)) if pesq_scores else math.nan
    return Quality(mean_pesq, stoi, "; ".join(problems))


def measure_quality_in_noise(
    enhancers: Mapping[str, EnhanceFunction],
    waves: Iterable[tuple[str, Audio]],
    utt2spk: Mapping[str, str],
    noises: NoiseBank,
    snrs_db: Sequence[float],
) -> Iterator[Row]:
    """Yield a table row for each utterance of `waves`, each of `snrs_db` and each of `enhancers`.

    Each measurement uses one of `noises`. They rotate over the SNRs and over the utterances of each
    speaker of `utt2spk`, so that all are used equally often.
    """
    noise_names = list(noises.recordings)
    noise_indices = {
        speaker: int(create_keyed_rng(speaker).integers(len(noise_names)))
        for speaker in set(utt2spk.values())
    }
    for key, audio in waves:
        speaker, clean = utt2spk[key], resample(audio, noises.rate).samples
        noise_indices[speaker] += 1
        for index, snr_db in enumerate(dict.fromkeys(snrs_db), noise_indices[speaker]):
            condition = Condition(noise_names[index % len(noise_names)], snr_db)
            mixture = noises.add_noise(clean, condition, key)
            noisy, speech = Audio(mixture.noisy, noises.rate), Audio(mixture.speech, noises.rate)
            for name, enhance in enhancers.items():
                quality = measure_quality(speech, enhance(noisy))
                if quality.problem:
                    logging.warning("%s, %s at %g dB: %s", key, name, snr_db, quality.problem)
                row = {"speaker": speaker, "utterance": key, "enhancer": name}
                yield row | get_condition_labels(condition) | format_quality_cells(quality)


def format_quality_cells(quality: Quality) -> dict[str, str]:
    """Return the table cells of `quality`, by column name."""
    return {
        "pesq": format_float(quality.pesq, 4),
        "stoi": format_float(quality.stoi, 4),
        "problem": quality.problem,
    }


def _find_input_problem(clean: Audio, degraded: Audio) -> str:
    """Return the reason why neither measure is defined, or an empty string."""
    if abs(clean.duration - degraded.duration) > DURATION_TOLERANCE_S:
        return (
            f"the audio lasts {degraded.duration:.2f} s, "
            f"but the clean audio lasts {clean.duration:.2f} s"
        )
    for name, audio in ("the clean audio", clean), ("the audio", degraded):
        if not np.ptp(audio.samples):
            return f"{name} is silent"
    if clean.duration < MIN_DURATION_S:
        return f"the audio is shorter than {MIN_DURATION_S} s"
    return ""
