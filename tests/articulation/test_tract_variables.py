from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from pyaai.articulation.palate import compute_upper_hull
from pyaai.articulation.tract_variables import (
    REQUIRED_SENSORS,
    TractReference,
    compute_tract_variables,
    find_missing_variables,
    fit_reference,
)
from pyaai.errors import InputError
from pyaai.formats.ema import read_track
from pyaai.formats.sensors import build_sensor_track
from pyaai.models.serialization import load_dataclass, save_dataclass

REST_POSITIONS = {
    "upper_lip": (10, 0, 5),
    "lower_lip": (9, 0, -15),
    "jaw": (0, 0, -25),
    "tongue_tip": (-12, 0, -5),
    "tongue_mid": (-30, 0, 0),
    "tongue_back": (-48, 0, -3),
}
PALATE = np.column_stack([-np.arange(60.0), 12 * np.sin(np.arange(60) / 20)])


def make_track(seed, frame_count=50):
    noise = np.random.default_rng(seed).normal(0, 2, (frame_count, len(REST_POSITIONS), 3))
    return build_sensor_track(
        np.arange(frame_count) / 100, noise + list(REST_POSITIONS.values()), REST_POSITIONS
    )


def get_midsagittal(track, sensor):
    return track.select([f"{sensor}_x", f"{sensor}_z"]).values


def test_variables_match_their_definitions():
    tracks = [make_track(0), make_track(1, 500), make_track(2)]
    track = tracks[0]
    result = compute_tract_variables(track, fit_reference(tracks, PALATE))
    assert result.channels == tuple(REQUIRED_SENSORS)

    def get_centred_x(sensor):
        return track[f"{sensor}_x"] - np.median([np.median(t[f"{sensor}_x"]) for t in tracks])

    expected = {"LP": get_centred_x("lower_lip")}
    for name, sensor in (("LA", "lower_lip"), ("JA", "jaw")):
        expected[name] = cdist(
            get_midsagittal(track, "upper_lip"), get_midsagittal(track, sensor)
        ).diagonal()
    for name, sensor in (("TT", "tongue_tip"), ("TM", "tongue_mid"), ("TB", "tongue_back")):
        expected[f"{name}CL"] = -get_centred_x(sensor)
        expected[f"{name}CD"] = cdist(get_midsagittal(track, sensor), PALATE).min(axis=1)
    for name in REQUIRED_SENSORS:
        np.testing.assert_allclose(result[name], expected[name], err_msg=name)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_upper_hull_matches_qhull(seed):
    points = np.random.default_rng(seed).normal(0, 9, (80, 2)).round()
    outline, faces = compute_upper_hull(points), ConvexHull(points).equations
    faces = faces[faces[:, 1] > 1e-9]
    np.testing.assert_allclose((outline @ faces[:, :2].T + faces[:, 2]).max(axis=1), 0, atol=1e-9)
    assert np.ptp(outline[:, 0]) == pytest.approx(np.ptp(points[:, 0]))
    assert np.hypot(*np.diff(outline, axis=0).T).max() < 0.251


def test_a_mistracked_frame_does_not_raise_the_palate():
    track = make_track(0)
    track.values[20, track.channels.index("tongue_mid_z")] = 90
    assert fit_reference([track]).palate[:, 1].max() < 6


def test_reference_has_the_median_posture_and_the_closed_lip_distance():
    track = make_track(0, 2000)
    reference = fit_reference([track])
    np.testing.assert_allclose(reference.median_positions["jaw"], [0, -25], atol=0.2)
    apertures = compute_tract_variables(track, reference, ["LA"]).values
    assert (apertures < reference.closed_lip_distance).mean() == pytest.approx(0.02, abs=1e-3)
    assert fit_reference([track.select(["jaw_x", "jaw_z"])]).closed_lip_distance is None


def test_missing_samples_and_sensors():
    track = make_track(0)
    track.values[4, track.channels.index("tongue_tip_z")] = np.nan
    track = track.select([name for name in track.channels if not name.startswith("jaw")])
    result = compute_tract_variables(track, fit_reference([track]))
    assert find_missing_variables(track.channels) == {"JA": ["jaw_x", "jaw_z"]}
    assert np.argwhere(np.isnan(result.values)).tolist() == [[4, result.channels.index("TTCD")]]
    with pytest.raises(InputError, match="no tract variable"):
        compute_tract_variables(track.select(["upper_lip_x"]), fit_reference([track]))


def test_deviations_agree_with_sampling():
    rng, single_frame = np.random.default_rng(0), make_track(0, 1)
    reference, deviations = (
        fit_reference([single_frame], PALATE),
        rng.uniform(0.01, 0.1, single_frame.values.shape),
    )
    sampled = replace(
        single_frame,
        times=np.arange(4000.0),
        values=rng.normal(single_frame.values, deviations, (4000, 18)),
    )
    propagated = compute_tract_variables(
        replace(single_frame, deviations=deviations), reference
    ).deviations[0]
    np.testing.assert_allclose(
        propagated, compute_tract_variables(sampled, reference).values.std(0), rtol=0.05
    )


def test_a_palate_in_another_frame_is_rejected():
    with pytest.raises(InputError, match="sensors' frame"):
        fit_reference([make_track(0)], PALATE + 100)


def test_reference_survives_serialization(tmp_path):
    save_dataclass(tmp_path / "r", reference := fit_reference([make_track(0)]))
    loaded = load_dataclass(tmp_path / "r", TractReference)
    assert loaded.centres == reference.centres
    np.testing.assert_array_equal(loaded.palate, reference.palate)


def test_published_definitions_on_hprc(shared):
    track = read_track(shared / "samples/hprc/F01_B01_S01_R01_N.mat")
    result = compute_tract_variables(track, fit_reference([track])).select(
        ["LA", "JA", "LP", "TTCL"]
    )
    np.testing.assert_allclose(result.values[100], [25.1702, 27.2389, 0.0615, 0.1121], atol=1e-4)
