"""Conversion of syllables to timed gestures, and of gestures to coarticulated postures."""

from dataclasses import dataclass

import numpy as np

from pyaai.simulator.phones import GLOTTAL_ONSET, PAUSE, REST, Gesture, Posture, get_gestures
from pyaai.simulator.speaker import Speaker
from pyaai.text.pinyin import SYLLABLES
from pyaai.utils.arrays import Matrix

FRAME_RATE = 250
MIN_PHONE_SECONDS = 0.064
PAUSE_PROBABILITY = 0.04

# Chao's pitch levels, from 1 (low) to 5 (high), at the start, middle and end of each tone.
TONES = {"1": (5, 5, 5), "2": (3, 3.4, 5), "3": (2, 1, 2), "4": (5, 3.5, 1.5)}
SEMITONES_PER_LEVEL = 2.2

# The standard deviation of each posture parameter between gestures.
POSTURE_STD = np.array(Posture(1.2, 0.1, 1.3, 1.3, 1.2, 1.1, 1.1, 1.0))
# The time constant with which a gesture's dominance decays on either side (coarticulation).
DOMINANCE_DECAY_SECONDS = 0.016
SMOOTHING_STD_SECONDS = 0.018


@dataclass(frozen=True)
class Articulation:
    """One utterance at FRAME_RATE: (frames, 8) postures, (frames, 4) sources, (frames,) pitch."""

    phones: list[tuple[str, int]]  # Each phone with its number of frames.
    postures: Matrix
    sources: Matrix
    pitch_hz: Matrix


def articulate_syllables(
    syllables: list[str], speaker: Speaker, rng: np.random.Generator
) -> Articulation:
    """Return `speaker`'s articulation of pinyin `syllables` with tone digits, between pauses."""
    phones, gestures, frame_counts = [], [], []
    levels = []
    for phone, phone_gestures, tone in _plan_gestures(syllables, rng):
        seconds = np.array([gesture.seconds for gesture in phone_gestures])
        seconds *= max(
            rng.lognormal(0, 0.15) / speaker.speaking_rate, MIN_PHONE_SECONDS / seconds.sum()
        )
        frames = np.diff(np.round(np.cumsum(seconds) * FRAME_RATE), prepend=0).astype(int)
        phones.append((phone, int(frames.sum())))
        gestures += phone_gestures
        frame_counts += list(frames)
        levels.append(np.interp(np.linspace(0, 2, frames.sum()), range(3), tone))

    sources = np.array([gesture.source for gesture in gestures])
    loudness = rng.lognormal(0, 0.12, (len(gestures), 1))
    level = _smooth_columns(np.concatenate(levels)[:, None], 0.02)[:, 0]
    declination = np.linspace(1, -1, len(level)) + rng.normal(0, 0.7)
    return Articulation(
        phones=phones,
        postures=_coarticulate(gestures, frame_counts, speaker, rng),
        sources=_smooth_columns(np.repeat(sources * loudness, frame_counts, axis=0), 0.002),
        pitch_hz=speaker.pitch_hz * 2 ** ((SEMITONES_PER_LEVEL * (level - 3.5) + declination) / 12),
    )


def _plan_gestures(
    syllables: list[str], rng: np.random.Generator
) -> list[tuple[str, list[Gesture], tuple[float, ...]]]:
    """List each phone with its gestures and pitch levels."""
    pause = ("sil", [PAUSE], (3.0, 3.0, 3.0))
    plan: list[tuple[str, list[Gesture], tuple[float, ...]]] = [pause]
    for index, syllable in enumerate(syllables):
        if index and rng.random() < PAUSE_PROBABILITY:
            plan.append(pause)
        *initials, final = SYLLABLES[syllable[:-1]]
        tone = TONES[syllable[-1]]
        plan += [(initial, get_gestures(initial), (tone[0],) * 3) for initial in initials]
        plan.append((final, ([] if initials else [GLOTTAL_ONSET]) + get_gestures(final), tone))
    return [*plan, pause]


def _coarticulate(
    gestures: list[Gesture], frame_counts: list[int], speaker: Speaker, rng: np.random.Generator
) -> Matrix:
    """Average the targets at each frame, weighted by dominance, and smooth the result."""
    targets = np.array(
        [[gesture.targets.get(name, np.nan) for name in Posture._fields] for gesture in gestures]
    )
    dominance = np.array([[gesture.dominance] for gesture in gestures])
    weights = np.where(np.isnan(targets), 0.0, dominance)
    # The variance of a target is inversely proportional to its dominance.
    variation = (rng.normal(size=targets.shape) + speaker.accent) * POSTURE_STD
    targets = REST + speaker.effort * np.nan_to_num(targets - REST)
    targets += variation / np.sqrt(np.maximum(dominance, 1.0))

    ends = np.cumsum(frame_counts)
    frames = np.arange(ends[-1])[:, None]
    distance = np.maximum(np.maximum(ends - frame_counts - frames, frames - ends + 1), 0)
    influence = np.exp(-distance / (DOMINANCE_DECAY_SECONDS * FRAME_RATE))
    return _smooth_columns(
        influence @ (weights * targets) / (influence @ weights), SMOOTHING_STD_SECONDS
    )


def _smooth_columns(values: Matrix, std_seconds: float) -> Matrix:
    """Smooth each column with a Gaussian, which never overshoots."""
    radius = int(np.ceil(3 * std_seconds * FRAME_RATE))
    window = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (std_seconds * FRAME_RATE)) ** 2)
    padded = values[np.clip(np.arange(-radius, len(values) + radius), 0, len(values) - 1)]
    return np.column_stack([np.convolve(x, window / window.sum(), "valid") for x in padded.T])
