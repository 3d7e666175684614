"""log-MMSE, against the logmmse package, which tracks the noise by a simpler rule than IMCRA."""

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.peers import use_python_peers
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import time_alternately
from pyaai.formats.audio import Audio
from pyaai.models.enhancement.logmmse import enhance_logmmse
from pyaai.utils.arrays import Vector

SECONDS = 3600
# The peer works a minute at a time and loses samples at each join, so only this much lines up.
CHECKED_SECONDS = 59


def compare_logmmse(inputs: Inputs) -> list[Comparison]:
    use_python_peers()
    # Importing it makes numpy raise on every underflow.
    with np.errstate():
        import logmmse as peer

    speech = inputs.concatenate_speech(inputs.scale_amount(SECONDS))
    noisy = np.random.default_rng(0).standard_normal(len(speech.samples), dtype=np.float32)
    noisy *= speech.samples.std()
    noisy += speech.samples
    enhance_logmmse(Audio(noisy[: speech.rate], speech.rate))
    results: list[Vector] = []
    ours, theirs = time_alternately(
        lambda: results.append(enhance_logmmse(Audio(noisy, speech.rate)).samples),
        lambda: results.append(peer.logmmse(noisy, speech.rate)),
    )
    clean = speech.samples[: min(CHECKED_SECONDS * speech.rate, *map(len, results))]
    actual, expected = (
        10 * np.log10(clean.var() / (x[: len(clean)] - clean).var()) for x in results
    )
    description = f"SNR from 0 dB to {actual:.1f} dB; the peer's {expected:.1f} dB"
    work = f"log-MMSE with IMCRA, {speech.duration / 3600:.2g} h"
    outputs = check_agreement(actual > expected - 1 > 0, description)
    return [Comparison(work, "logmmse", ours, theirs, outputs)]
