"""Simulation of a prompt, and of one speaker's recording of it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.formats.track import Track
from pyaai.simulator.movement import FRAME_RATE, articulate_syllables
from pyaai.simulator.speaker import Speaker
from pyaai.simulator.synthesis import AVERAGE_SECTIONS, SAMPLE_RATE, synthesize_audio
from pyaai.simulator.vocal_tract import CHANNELS, compute_area_function, compute_sensor_positions
from pyaai.text.pinyin import SYLLABLES

MIN_SYLLABLES, MAX_SYLLABLES = 8, 14

# Syllables with rare finals are drawn more often, so that a small corpus has every phone.
_FINAL_COUNTS = Counter(phones[-1] for phones in SYLLABLES.values())
_SYLLABLE_WEIGHTS = np.array([_FINAL_COUNTS[phones[-1]] ** -0.5 for phones in SYLLABLES.values()])


@dataclass(frozen=True)
class Recording:
    """A simulated utterance, with each phone's name, start and duration in s."""

    audio: Audio
    track: Track
    phones: list[tuple[str, float, float]]


def draw_prompt(rng: np.random.Generator) -> str:
    """Return a sentence of random pinyin syllables with tone digits."""
    count = rng.integers(MIN_SYLLABLES, MAX_SYLLABLES, endpoint=True)
    syllables = rng.choice(list(SYLLABLES), count, p=_SYLLABLE_WEIGHTS / _SYLLABLE_WEIGHTS.sum())
    return " ".join(f"{syllable}{rng.integers(1, 5)}" for syllable in syllables)


def simulate_recording(prompt: str, speaker: Speaker, rng: np.random.Generator) -> Recording:
    """Return `speaker`'s recording of `prompt`, which is pinyin syllables with tone digits."""
    articulation = articulate_syllables(prompt.split(), speaker, rng)
    sensors = compute_sensor_positions(articulation.postures)
    areas = compute_area_function(sensors, round(AVERAGE_SECTIONS * speaker.size))
    samples = synthesize_audio(
        areas, articulation.sources, articulation.pitch_hz, speaker.open_quotient, rng
    )
    track = Track(
        np.arange(len(sensors)) / FRAME_RATE, speaker.measure_sensors(sensors, rng), CHANNELS
    )
    phones, start = [], 0
    for phone, frame_count in articulation.phones:
        phones.append((phone, start / FRAME_RATE, frame_count / FRAME_RATE))
        start += frame_count
    return Recording(Audio(samples, SAMPLE_RATE), track, phones)
