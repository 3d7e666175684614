"""The vocal tract model: from postures to sensor positions, and from those to an area function.

Positions are in mm from the upper incisors; x is forward, y left and z up.
"""

import numpy as np

from pyaai.utils.arrays import Matrix, Vector

CHANNELS = (
    "upper_lip_x", "upper_lip_z", "lower_lip_x", "lower_lip_z", "right_corner_y", "jaw_x", "jaw_z",
    "tongue_tip_x", "tongue_tip_z", "tongue_mid_x", "tongue_mid_z",
    "tongue_back_x", "tongue_back_z",
)  # fmt: skip

_CLOSED_LIP_DISTANCE = 16.0  # The lip sensors' distance when the lips touch.
_JAW_HEIGHT = -18.0
_TIP_X, _BACK_X, _CORNER_Y = -12.0, -48.0, -26.0


def compute_palate_height(x: Vector) -> Vector:
    """Return the z of the parabolic palate at each `x`, both in mm."""
    return 15.0 - 0.011 * (x + 36.0) ** 2


def compute_palate_outline() -> Matrix:
    """Return the (points, 2) x and z of the midline palate in mm, at 1 mm spacing."""
    x = -np.arange(1.0, 66.0)
    return np.column_stack([x, compute_palate_height(x)])


def compute_sensor_positions(postures: Matrix) -> Matrix:
    """Map (frames, 8) `postures` to (frames, 13) channels in mm. Gaps are kept positive."""
    lip_gap, rounding, jaw_gap, tip_gap, tip_shift, mid_gap, back_gap, body_shift = postures.T
    lip_gap, tip_gap, mid_gap, back_gap = np.logaddexp(0, [lip_gap, tip_gap, mid_gap, back_gap])
    upper_lip_z = 3.0 + 0.35 * lip_gap - 0.3 * jaw_gap
    tip_x = _TIP_X + tip_shift + 0.3 * body_shift
    mid_x = -30.0 + 0.7 * body_shift + 0.3 * tip_shift
    back_x = _BACK_X + body_shift
    return np.column_stack(
        [
            *(11.0 + 3.5 * rounding, upper_lip_z),
            *(9.0 + 5.0 * rounding - 0.3 * jaw_gap, upper_lip_z - _CLOSED_LIP_DISTANCE - lip_gap),
            _CORNER_Y + 5.0 * rounding,
            *(-3.0 - 0.35 * jaw_gap + 0.8 * rounding, _JAW_HEIGHT - jaw_gap),
            *(tip_x, compute_palate_height(tip_x) - tip_gap),
            *(mid_x, compute_palate_height(mid_x) - mid_gap),
            *(back_x, compute_palate_height(back_x) - back_gap),
        ]
    )


def compute_area_function(sensors: Matrix, section_count: int) -> Matrix:
    """Map (frames, 13) `sensors` in mm to (frames, `section_count`) areas in cm², glottis first.

    The areas depend only on a few gaps, so different postures can have the same area function.
    """
    channels = dict(zip(CHANNELS, sensors.T, strict=True))
    tip, mid, back = (
        compute_palate_height(channels[f"tongue_{part}_x"]) - channels[f"tongue_{part}_z"]
        for part in ("tip", "mid", "back")
    )
    pharynx = np.maximum(9.5 + 1.35 * (channels["tongue_back_x"] - _BACK_X), 2.0)
    # A retracted tip moves its constriction back, and opens a cavity under the tongue.
    retraction = np.clip((_TIP_X + 2.0 - channels["tongue_tip_x"]) / 8.0, 0.0, 1.0)
    teeth = 4.0 + _JAW_HEIGHT - channels["jaw_z"]
    behind_tip = (1 - retraction) * (mid + tip) / 2 + retraction * tip
    at_tip = (1 - retraction) * tip + retraction * (teeth + 8.0)
    width = channels["right_corner_y"] / _CORNER_Y
    lips = (channels["upper_lip_z"] - channels["lower_lip_z"] - _CLOSED_LIP_DISTANCE) * width**2
    larynx = np.full_like(tip, 6.0)
    gaps = [larynx, pharynx, pharynx, back, back, mid, mid, behind_tip, at_tip, lips]
    gap_positions = [0.0, 0.14, 0.34, 0.5, 0.57, 0.66, 0.74, 0.83, 0.92, 1.0]
    section_positions = np.linspace(0, 1, section_count)
    weights = np.array(
        [np.interp(section_positions, gap_positions, row) for row in np.eye(len(gap_positions))]
    )
    return 0.02 + 0.15 * np.maximum(np.column_stack(gaps) @ weights, 0.0) ** 1.35
