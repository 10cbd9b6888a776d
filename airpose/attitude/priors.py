"""Weighs the readings of a silhouette by all that is known besides the picture.

These weights only choose between readings, and never bend one, so a crab or a steep bank is reported as it is seen.
Each has a floor, which is what lets a clear picture win. Attitudes (R, 4) are relative to the line of sight.
"""

import math
from typing import NamedTuple

import numpy as np

from airpose.geometry import rotations

_TWIN_APART = math.cos(math.radians(50) / 2)  # a nearer twin is only a noisy copy of the reading
_TWIN_DOUBT, _TWIN_DOUBT_AT_PX, _MAX_TWIN_DOUBT = 0.3, 30, 0.35
_USUAL_PITCH = math.radians(3)
_STEADY, _MANOEUVRING = np.radians([(9, 11), (25, 35)])  # deviations of pitch and roll
_MANOEUVRING_SHARE, _ANY_ATTITUDE_SHARE = 0.12, 0.02
_ELEVATIONS = np.radians([-35, -12, 2, 12, 25, 42, 62])  # at which a level camera may look
_ELEVATION_SHARES = np.array([0.1, 0.45, 1, 1, 0.8, 0.6, 0.4])
_LEVEL_CAMERAS = np.column_stack([-np.sin(_ELEVATIONS), 0 * _ELEVATIONS, np.cos(_ELEVATIONS)])
_MAX_CRAB = math.radians(40)
_BACKWARDS_SHARE = 0.025
_MIN_SPEED = 0.15  # extents a second; anything slower may be a pushback
_CHANCE_GROWTH = 2.0  # standard errors: the first few sizes of a track often show this much either way
_END_ON = 0.35  # a direction with less than this along an axis says little about it


class Known(NamedTuple):
    """Vectors are in the frame of the line of sight: away, right and down."""

    down: np.ndarray | None = None  # (3,) gravity's direction; without it, the camera counts as roughly level
    drift: np.ndarray | None = None  # (2,) against the background, right and down, in extents a second
    growth: float = 0.0  # of its size, in standard errors
    course: np.ndarray | None = None  # (3,) the direction of flight, from the traffic


def twin_of(attitude: np.ndarray) -> np.ndarray:
    """The attitude (..., 4) with the same silhouette: mirrored in depth, and with left and right swapped."""
    return attitude[..., [3, 2, 1, 0]] * [1, -1, -1, 1]


def swaps_sides(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether what is the left wing in one reading (4,) is the right wing in the other."""
    own_wing, wing = rotations.to_matrix(np.array([one, other]))[:, 1:, 1]
    return bool(own_wing @ wing < -0.05)


def readings_of(
    best: np.ndarray, rival: np.ndarray, probability: float, extent_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """What a picture allows (R, 4), and the probabilities (R,). The fewer its pixels, the likelier the twin."""
    doubt, twin = min(_TWIN_DOUBT * (_TWIN_DOUBT_AT_PX / max(extent_px, 1)) ** 2, _MAX_TWIN_DOUBT), twin_of(best)
    readings, weights = ([best, rival], [1 - probability, probability]) if probability else ([best], [1.0])
    if probability and abs(twin @ rival) > _TWIN_APART:
        weights = [1 - max(probability, doubt), max(probability, doubt)]
    elif abs(twin @ best) < _TWIN_APART:
        readings, weights = [*readings, twin], [*(weight * (1 - doubt) for weight in weights), doubt]
    return np.array(readings), np.array(weights)


def plausibility(attitudes: np.ndarray, known: Known) -> np.ndarray:
    """(R,) weights."""
    axes = rotations.to_matrix(attitudes)
    return _upright(axes, known.down) * np.maximum(_nose_first(axes[..., 0], known), _BACKWARDS_SHARE)


def _upright(axes: np.ndarray, down: np.ndarray | None) -> np.ndarray:
    in_body = (_LEVEL_CAMERAS if down is None else down[None]) @ axes
    pitch = np.arcsin(-in_body[..., 0].clip(-1, 1)) - _USUAL_PITCH
    roll = np.arctan2(in_body[..., 1], in_body[..., 2])
    steady, manoeuvring = (
        np.exp(-((pitch / own[0]) ** 2 + (roll / own[1]) ** 2) / 2) for own in (_STEADY, _MANOEUVRING)
    )
    weights = steady + _MANOEUVRING_SHARE * manoeuvring
    return (weights * (_ELEVATION_SHARES if down is None else 1)).max(-1) + _ANY_ATTITUDE_SHARE


def _nose_first(noses: np.ndarray, known: Known) -> np.ndarray:
    if known.course is not None:
        return np.exp(-((np.arccos((noses @ known.course).clip(-1, 1)) / _MAX_CRAB) ** 4))
    sureness = math.erf(max(abs(known.growth) - _CHANCE_GROWTH, 0) / math.sqrt(2))
    # Seen from the side, it hardly grows by flying, and a zoom is the likelier cause.
    against_growth = (noses[:, 0] * math.copysign(1 / _END_ON, known.growth) - 1).clip(0, 1)
    weights = 1 - sureness * against_growth
    if known.drift is not None and (speed := math.hypot(*known.drift)) > _MIN_SPEED:
        against = -(noses[:, 1:] @ known.drift) / speed
        weights = weights * (1 - min(speed / _MIN_SPEED - 1, 1) * (against / _END_ON - 1).clip(0, 1))
    return weights
