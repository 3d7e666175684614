"""Gesture landmarks as TextGrid tiers, for checking them in Praat."""

import numpy as np

from pyaai.articulation.gestures import LANDMARK_COLUMNS
from pyaai.articulation.token_tables import Table
from pyaai.formats.labels import Interval, Tier

# MVIEW's abbreviations of `LANDMARK_COLUMNS`.
LANDMARK_LABELS = ("GONS", "PVEL", "NONS", "MAXC", "NOFFS", "PVEL2", "GOFFS")


def build_gesture_tiers(table: Table, channel: str) -> list[Tier]:
    """Convert one recording's `table` from `find_gestures` to tiers named after `channel`.

    The interval tiers `gestures` and `nuclei` have the tokens' labels, and `landmarks` is a point
    tier. Tokens that share a gesture share an interval, and an interval that would overlap the
    previous one goes to a further tier.
    """
    token_labels: dict[tuple[float, ...], list[str]] = {}
    rows = np.column_stack([table[name] for name in LANDMARK_COLUMNS]).round(6).tolist()
    for label, row in zip(table["label"], rows, strict=True):
        if not np.isnan(row[0]):
            token_labels.setdefault(tuple(row), []).append(label)
    gestures = [(times, " ".join(labels)) for times, labels in sorted(token_labels.items())]
    # Praat allows one point at a time in a tier.
    point_labels: dict[float, list[str]] = {}
    for landmarks, _ in gestures:
        for time, label in zip(landmarks, LANDMARK_LABELS, strict=True):
            point_labels.setdefault(time, []).append(label)
    points = (Interval(t, t, " ".join(labels)) for t, labels in sorted(point_labels.items()))
    return [
        *_split_overlapping(
            f"{channel} gestures", [Interval(t[0], t[6], text) for t, text in gestures]
        ),
        *_split_overlapping(
            f"{channel} nuclei", [Interval(t[2], t[4], text) for t, text in gestures]
        ),
        Tier(f"{channel} landmarks", tuple(points), points=True),
    ]


def _split_overlapping(name: str, intervals: list[Interval]) -> list[Tier]:
    """Put each of `intervals` in the first tier in which it overlaps no other."""
    rows: list[list[Interval]] = [[]]
    for interval in intervals:
        if rows[-1] and all(row[-1].end > interval.start for row in rows):
            rows.append([])
        next(row for row in rows if not row or row[-1].end <= interval.start).append(interval)
    return [Tier(f"{name} {i + 1}" if i else name, tuple(row)) for i, row in enumerate(rows)]
