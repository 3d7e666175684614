"""Articulatory targets and excitation of each Mandarin initial and final."""

import re
from typing import NamedTuple


class Posture(NamedTuple):
    """Gaps at the lips, teeth and palate and forward shifts, in mm; rounding from 0 to 1."""

    lip_gap: float
    rounding: float
    jaw_gap: float
    tip_gap: float
    tip_shift: float
    mid_gap: float
    back_gap: float
    body_shift: float


class Excitation(NamedTuple):
    """Amplitudes of voicing, glottal noise, frication at the constriction, and nasal output."""

    voice: float = 0.0
    breath: float = 0.0
    friction: float = 0.0
    nose: float = 0.0


class Gesture(NamedTuple):
    """A phase of a phone. Posture parameters without a target are set by adjacent gestures."""

    seconds: float
    source: Excitation
    targets: dict[str, float]
    dominance: float = 1.0


VOWELS = {
    "i": Posture(9, 0, 2, 6, 0, 2.5, 7, 5),
    "v": Posture(4, 1, 2, 6, -1, 2.5, 7, 4),
    "u": Posture(3, 1, 3, 13, -6, 11, 2.5, -1),
    "o": Posture(5, 0.8, 6, 14, -6, 13, 6, -4),
    "a": Posture(15, 0, 9, 14, -3, 14, 12, -5),
    "e": Posture(9, 0, 5, 12, -4, 10, 5, -2.5),
    "E": Posture(11, 0, 6, 10, 0, 6, 9, 3),
    "@": Posture(9, 0, 5, 10, -2, 9, 9, 0),
    "Z": Posture(8, 0, 2, 3.5, 2, 9, 8, 0),
    "R": Posture(8, 0.2, 2, 3.5, -6, 8, 9, -1),
}
REST = Posture(5, 0.1, 3, 7, -1, 7, 7, 1)

# The segments of finals whose pronunciation differs from their spelling. N is the velar nasal.
_FINAL_SEGMENTS = {
    "iii": "R", "ii": "Z", "er": "@R", "ian": "iEn", "van": "vEn", "ie": "iE", "ve": "vE",
    "ei": "Ei", "eng": "@N", "en": "@n", "iong": "vuN", "ong": "uN", "ng": "N",
}  # fmt: skip

# A closure has a virtual target beyond the contact point, so that contact is made in time.
_BILABIAL = {"lip_gap": -2.0, "jaw_gap": 3.0}
_ALVEOLAR = {"tip_gap": -2.0, "tip_shift": 1.0, "jaw_gap": 3.0}
_VELAR = {"back_gap": -2.0, "body_shift": 1.0}
_DENTAL = {"tip_gap": 0.5, "tip_shift": 3.0, "jaw_gap": 1.0}
_RETROFLEX = {"tip_gap": 0.5, "tip_shift": -7.0, "mid_gap": 7.0, "jaw_gap": 1.0, "rounding": 0.4}
_PALATAL = {"mid_gap": 0.8, "tip_gap": 4.0, "body_shift": 5.0, "jaw_gap": 1.5}

# A closure has weak excitation, which marks its onset after a pause.
_VOICE_BAR = Excitation(nose=0.06)
_CLOSURE_NOISE = Excitation(friction=0.03, breath=0.03)
_NASAL = Excitation(voice=0.1, nose=1.0)
_CONSONANT_DOMINANCE = 8.0


def _build_consonant(targets: dict[str, float], *phases: tuple[float, Excitation]) -> list[Gesture]:
    return [Gesture(seconds, source, targets, _CONSONANT_DOMINANCE) for seconds, source in phases]


def _build_stops(names: str, targets: dict[str, float]) -> dict[str, list[Gesture]]:
    plain, aspirated = names.split()
    burst = Gesture(0.014, Excitation(friction=1.0), {})
    return {
        plain: [*_build_consonant(targets, (0.062, _VOICE_BAR)), burst],
        aspirated: [
            *_build_consonant(targets, (0.05, _CLOSURE_NOISE)),
            burst,
            Gesture(0.055, Excitation(0, 1), {}),
        ],
    }


def _build_sibilants(names: str, targets: dict[str, float]) -> dict[str, list[Gesture]]:
    plain, aspirated, fricative = names.split()
    frication = Excitation(friction=1.0)
    return {
        plain: _build_consonant(targets, (0.04, _VOICE_BAR), (0.045, frication)),
        aspirated: _build_consonant(
            targets, (0.04, _CLOSURE_NOISE), (0.045, frication), (0.04, Excitation(0, 1, 0.5))
        ),
        fricative: _build_consonant(targets, (0.115, frication)),
    }


_INITIALS = {
    **_build_stops("b p", _BILABIAL),
    **_build_stops("d t", _ALVEOLAR),
    **_build_stops("g k", _VELAR),
    **_build_sibilants("z c s", _DENTAL),
    **_build_sibilants("zh ch sh", _RETROFLEX),
    **_build_sibilants("j q x", _PALATAL),
    "f": _build_consonant({"lip_gap": 0.5, "rounding": -0.3}, (0.095, Excitation(friction=0.3))),
    "h": _build_consonant({"back_gap": 2.0}, (0.095, Excitation(breath=0.6, friction=0.2))),
    "m": _build_consonant(_BILABIAL, (0.08, _NASAL)),
    "n": _build_consonant(_ALVEOLAR, (0.075, _NASAL)),
    "l": _build_consonant(
        {"tip_gap": 1.0, "tip_shift": 0.0}, (0.075, Excitation(voice=0.3, nose=0.3))
    ),
    "r": _build_consonant(
        {**_RETROFLEX, "tip_gap": 2.0}, (0.08, Excitation(voice=0.3, friction=0.2))
    ),
}
PAUSE = Gesture(0.22, Excitation(), REST._asdict(), dominance=0.3)
# A syllable without an initial starts with a glottal stop.
GLOTTAL_ONSET = Gesture(0.02, Excitation(voice=0.1, breath=0.2), {})


def get_gestures(phone: str) -> list[Gesture]:
    """Return the gestures of `phone`, an initial or a final, at an average speaking rate."""
    if phone in _INITIALS:
        return _INITIALS[phone]
    segments = re.sub("|".join(_FINAL_SEGMENTS), lambda match: _FINAL_SEGMENTS[match[0]], phone)
    seconds = (0.115 + 0.03 * len(segments)) / len(segments)
    vowel = Excitation(voice=1.0, breath=0.04, nose=0.25 if segments[-1] in "nN" else 0.0)
    return [
        Gesture(seconds, vowel, VOWELS[segment]._asdict())
        if segment in VOWELS
        else Gesture(
            seconds, Excitation(0.3, nose=0.6), _ALVEOLAR if segment == "n" else _VELAR, 2.0
        )
        for segment in segments
    ]
