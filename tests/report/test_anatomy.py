from dataclasses import replace

import numpy as np
import pytest

from pyaai.articulation.tract_variables import compute_tract_variables, fit_reference
from pyaai.formats.tiers import Interval, Tier
from pyaai.formats.track import Track
from pyaai.report.anatomy import PALATE_X, add_posed_sensors, build_anatomy
from pyaai.simulator.vocal_tract import compute_palate_height, compute_palate_outline

LIP_CHANNELS = ("upper_lip_x", "upper_lip_z", "lower_lip_x", "lower_lip_z")


def build_lip_track(min_distance, max_distance, duration=1.0):
    times = np.arange(0, duration, 0.01)
    distances = np.interp(np.cos(10 * times), [-1, 1], [min_distance, max_distance])
    return Track(times, np.column_stack([0 * times] * 3 + [-distances]), LIP_CHANNELS)


def to_display_frame(anatomy, x, z):
    return (x + 1j * z) * np.exp(1j * anatomy.rotation) + anatomy.translation


@pytest.mark.parametrize("seed", range(3))
def test_display_positions_do_not_depend_on_the_origin_or_the_tilt(seed, utterances):
    sensors = ("upper_lip", "lower_lip", "tongue_tip")
    track = utterances[seed][0].track.select([f"{s}_{axis}" for s in sensors for axis in "xz"])
    angle, dx, dz = np.random.default_rng(seed).uniform(-1, 1, 3) * [3, 200, 200]
    rotation = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    moved = replace(
        track, values=(track.values.reshape(-1, 3, 2) @ rotation + [dx, dz]).reshape(-1, 6)
    )
    first, second = (
        to_display_frame(build_anatomy([t], None), t.values[:, ::2], t.values[:, 1::2])
        for t in (track, moved)
    )
    # The medians of x and z are only approximately equivariant under rotation.
    assert np.abs(first - second).max() < 1.5


def test_anatomy_comes_from_the_reference_and_not_from_the_clip():
    reference = fit_reference([build_lip_track(18, 32, 20)])
    vowel, sentence = build_lip_track(27, 30), build_lip_track(18, 32)
    anatomy = build_anatomy([vowel], reference)
    assert anatomy.closed_lip_distance == pytest.approx(18, abs=0.3)
    assert anatomy.serialize() == build_anatomy([sentence], reference).serialize()


@pytest.mark.parametrize(
    ("track", "label", "expected"),
    [
        (build_lip_track(27, 30), "a", 16),
        (build_lip_track(27, 30, 20), "a", 16),
        (build_lip_track(14, 24), "a", 12),
        (build_lip_track(21, 33), "M", 21),
        (build_lip_track(21, 33, 20), "a", 21),
    ],
    ids=["vowel", "long vowel", "thin lips", "bilabial label", "connected speech"],
)
def test_without_a_reference_the_lips_close_only_on_evidence(track, label, expected):
    anatomy = build_anatomy([track], None, [Tier("phones", (Interval(0.1, 0.5, label),))])
    assert anatomy.closed_lip_distance == pytest.approx(expected, abs=0.1)


def test_measured_palate_is_drawn_where_it_was_measured(utterances):
    track, palate = utterances[0][0].track, compute_palate_outline()
    anatomy = build_anatomy([track], fit_reference([track], palate))
    drawn = (PALATE_X + 1j * anatomy.palate_z - anatomy.translation) * np.exp(
        -1j * anatomy.rotation
    )
    inside = (drawn.real < palate[0, 0]) & (drawn.real > palate[-1, 0])
    assert inside.sum() >= 8
    assert drawn.imag[inside] == pytest.approx(compute_palate_height(drawn.real[inside]), abs=0.2)


def test_sensors_posed_from_tract_variables_have_the_same_distances(utterances):
    track = utterances[0][0].track
    variables = compute_tract_variables(track, fit_reference([track]))
    posed = compute_tract_variables(add_posed_sensors(variables), fit_reference([track]))
    for name in ("LA", "JA"):
        assert posed[name] == pytest.approx(variables[name], abs=0.6)
