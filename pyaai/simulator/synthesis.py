"""Kelly-Lochbaum waveguide synthesis with voicing, noise sources and nasal resonances."""

import numpy as np

from pyaai.simulator.movement import FRAME_RATE
from pyaai.utils.arrays import Indices, Matrix, Vector
from pyaai.utils.jit import kernel

SAMPLE_RATE = 16000
# The round trip through a section takes one sample, so 16 sections make a tract of 17.5 cm.
AVERAGE_SECTIONS = 16

# The gains of the four fields of an Excitation.
SOURCE_GAINS = np.array([1.4, 0.08, 0.05, 0.35])
NOISE_FLOOR = 3e-4
# Frequency and bandwidth in Hz, and gain, of each nasal resonance.
NASAL_FORMANTS = np.array([[270, 90, 1.0], [1100, 220, 0.5], [2400, 300, 0.4]])


def synthesize_audio(
    areas: Matrix, sources: Matrix, pitch_hz: Vector, open_quotient: float, rng: np.random.Generator
) -> Vector:
    """Return samples at SAMPLE_RATE, from parameters at FRAME_RATE.

    `areas` are (frames, sections) in cm², `sources` are (frames, 4) Excitation values, and
    `pitch_hz` is (frames,). `open_quotient` is the open fraction of each glottal cycle.
    """
    hop = SAMPLE_RATE // FRAME_RATE
    reflections = (areas[:, :-1] - areas[:, 1:]) / (areas[:, :-1] + areas[:, 1:])
    # Frication noise is injected at the narrowest section of the oral cavity.
    oral_start = areas.shape[1] // 2
    constriction_indices = oral_start + areas[:, oral_start:].argmin(axis=1)
    frequency, bandwidth, gain = NASAL_FORMANTS.T
    radius, angle = np.exp(-np.pi * bandwidth / SAMPLE_RATE), 2 * np.pi * frequency / SAMPLE_RATE
    peak = 2 * (1 - radius) * np.sin(angle)
    nasal_filters = np.column_stack([gain * peak, 2 * radius * np.cos(angle), -(radius**2)])

    noise = rng.standard_normal((2, len(areas) * hop), dtype=np.float32)
    phase_increments = pitch_hz * rng.lognormal(0, 0.006, len(areas)) / SAMPLE_RATE
    transmissions = 0.996 * np.sqrt(1 - reflections**2)
    excitation = sources * SOURCE_GAINS, phase_increments, open_quotient, nasal_filters, noise[0]
    initial_state = (
        np.zeros(areas.shape[1]),
        np.zeros((len(nasal_filters), 2)),
        np.zeros(len(SOURCE_GAINS)),
    )
    samples = np.empty(len(areas) * hop, np.float32)
    _run_waveguide(
        samples, reflections, transmissions, constriction_indices, *excitation, *initial_state
    )
    return np.clip(samples + NOISE_FLOOR * noise[1], -1, 1)


@kernel
def _run_waveguide(
    samples: Vector,
    reflections: Matrix,
    transmissions: Matrix,
    constriction_indices: Indices,
    sources: Matrix,
    phase_increments: Vector,
    open_quotient: float,
    nasal_filters: Matrix,
    noise: Vector,
    backward_waves: Vector,
    nasal_state: Matrix,
    level: Vector,
) -> None:
    """Fill `samples`. Waves are normalized by the square root of the area, for stability."""
    frame_count, junction_count = reflections.shape
    hop = len(samples) // frame_count
    phase = previous_lip_wave = 0.0
    for n in range(len(samples)):
        frame = n // hop
        next_frame, fraction = min(frame + 1, frame_count - 1), (n - frame * hop) / hop
        for i in range(4):
            level[i] = sources[frame, i] + fraction * (sources[next_frame, i] - sources[frame, i])

        # The derivative of a cubic flow pulse, and a short return to zero after it.
        phase += phase_increments[frame]
        phase -= int(phase)
        t = phase / open_quotient
        pulse = t * (2 - 3 * t) if t < 1 else min((t - 1) / 0.04 - 1, 0.0)

        wave = level[0] * pulse + level[1] * noise[n] + 0.8 * backward_waves[0]
        for i in range(junction_count):
            k = reflections[frame, i] + fraction * (
                reflections[next_frame, i] - reflections[frame, i]
            )
            c = transmissions[frame, i] + fraction * (
                transmissions[next_frame, i] - transmissions[frame, i]
            )
            backward_waves[i] = k * wave + c * backward_waves[i + 1]
            wave = c * wave - k * backward_waves[i + 1]
            if i == min(constriction_indices[frame], junction_count - 1):
                wave += level[2] * noise[n]
        # The lips reflect low frequencies and radiate high ones.
        backward_waves[junction_count] = -0.88 * (0.75 * wave + 0.25 * previous_lip_wave)
        previous_lip_wave = wave
        sample = wave + backward_waves[junction_count]

        for i in range(len(nasal_filters)):
            output = nasal_filters[i, 0] * level[3] * pulse
            output += (
                nasal_filters[i, 1] * nasal_state[i, 0] + nasal_filters[i, 2] * nasal_state[i, 1]
            )
            nasal_state[i, 1], nasal_state[i, 0] = nasal_state[i, 0], output
            sample += output
        samples[n] = sample
