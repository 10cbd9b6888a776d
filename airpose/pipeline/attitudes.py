"""The fields of a result that tell an attitude: its angles in each frame, their uncertainties, and plain words."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from airpose.geometry import rotations

_NOTABLE_DEG = 3


class Reading(NamedTuple):
    """All that is reported of one aircraft's attitude, apart from the quaternions."""

    uncertainty_deg: float
    axis_uncertainty_deg: Sequence[float]  # about the body's x, y and z
    rival_probability: float  # 0 without a rival


def attitude_fields(
    in_sight: np.ndarray, readings: Sequence[Reading], frames: Sequence[tuple[np.ndarray | None, np.ndarray | None]]
) -> list[dict[str, Any]]:
    """`attitude`, `world_attitude` and `view` of each aircraft.

    `in_sight` (N, 2, 4) holds its attitude and its rival's, and `frames` its camera from sight and world from camera.
    """
    turned = in_sight[:, None].repeat(2, axis=1)  # into the camera's frame, and into the world's
    for row, (camera_from_sight, world_from_camera) in enumerate(frames):
        if camera_from_sight is not None:
            turned[row] = rotations.compose(camera_from_sight, turned[row])
        if world_from_camera is not None:
            turned[row, 1] = rotations.compose(world_from_camera, turned[row, 1])
    quaternions, angles = (
        rotations.canonical(turned).round(7).tolist(),
        np.degrees(rotations.to_euler(turned)).round(3).tolist(),
    )
    fields = []
    for row, (reading, axes) in enumerate(zip(readings, rotations.to_matrix(in_sight[:, 0]).tolist(), strict=True)):
        (best, rival), (in_world, _) = quaternions[row]
        attitude = _rotation(best, angles[row][0][0], "yaw") | _uncertainties(angles[row][0], reading, "yaw")
        attitude["uncertainty_deg"] = round(reading.uncertainty_deg, 1)
        attitude["axis_uncertainty_deg"] = [round(own, 1) for own in reading.axis_uncertainty_deg]
        attitude["alternative"] = world = None
        if reading.rival_probability:
            probability = {"probability": round(reading.rival_probability, 3)}
            attitude["alternative"] = _rotation(rival, angles[row][0][1], "yaw") | probability
        if frames[row][1] is not None:
            world = _rotation(in_world, angles[row][1][0], "heading") | _uncertainties(
                angles[row][1], reading, "heading"
            )
            world["heading_deg"] = round(world["heading_deg"] % 360, 3) % 360
        fields.append({"attitude": attitude, "world_attitude": world, "view": _in_words(axes, world)})
    return fields


def _rotation(wxyz: Sequence[float], angles: Sequence[float], first: str) -> dict[str, Any]:
    (w, x, y, z), (yaw, pitch, roll) = wxyz, angles
    return {"quaternion": {"w": w, "x": x, "y": y, "z": z}, f"{first}_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}


def _uncertainties(both: Sequence[Sequence[float]], reading: Reading, first: str) -> dict[str, Any]:
    """A small turn about the body's axes moves the Euler angles by these amounts. A rival may lie further off."""
    angles, rivals = both
    (about_x, about_y, about_z), pitch, roll = (
        reading.axis_uncertainty_deg,
        math.radians(angles[1]),
        math.radians(angles[2]),
    )
    of_yaw = math.hypot(about_y * math.sin(roll), about_z * math.cos(roll)) / max(math.cos(pitch), 1e-3)
    of_pitch = math.hypot(about_y * math.cos(roll), about_z * math.sin(roll))
    spreads = [of_yaw, of_pitch, math.hypot(about_x, of_yaw * math.sin(pitch))]
    if reading.rival_probability:
        apart = (abs(math.remainder(own - other, 360)) for own, other in zip(angles, rivals, strict=True))
        spreads = list(map(math.hypot, spreads, apart))
    names = (f"{first}_uncertainty_deg", "pitch_uncertainty_deg", "roll_uncertainty_deg")
    return {name: round(min(spread, 180), 1) for name, spread in zip(names, spreads, strict=True)}


def _in_words(axes: Sequence[Sequence[float]], world: dict[str, Any] | None) -> str:
    """From the body's axes as the columns of a matrix, in the frame of the line of sight."""
    (away, _, belly_away), (right, _, _), (down, _, belly_down) = axes
    ways = [("right" if right > 0 else "left", abs(right)), ("away" if away > 0 else "toward you", abs(away))]
    level = math.hypot(away, right)
    named = [way for way, share in ways if share > 0.26 * level] if level > 0.5 else ["down" if down > 0 else "up"]
    parts = [f"Flying {' and '.join(named)}{'' if world or level > 0.5 else ' the picture'}"]
    if world:  # without the camera's orientation, its own tilt would pass for the aircraft's
        if abs(pitch := world["pitch_deg"]) >= _NOTABLE_DEG:
            parts.append(f"nose {'up' if pitch > 0 else 'down'} {abs(pitch):.0f}°")
        if abs(roll := world["roll_deg"]) >= _NOTABLE_DEG:
            parts.append(
                "inverted" if abs(roll) > 135 else f"banking {'right' if roll > 0 else 'left'} {abs(roll):.0f}°"
            )
    elif belly_down < -0.7:
        parts.append("upside down")
    if abs(belly_away) > 0.12:
        parts.append(f"seen from {'above' if belly_away > 0 else 'below'}")
    return ", ".join(parts)
