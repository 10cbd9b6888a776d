"""From a solved pose to the aircraft of a result: frames, names and rounding."""

from typing import Any

import numpy as np

from airpose import camera, rotations
from airpose.crops import Size
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES
from airpose.options import Options
from airpose.poses import Pose
from airpose.results import Aircraft
from airpose.uncertainty import Calibration


def report(pose: Pose, image_size: Size, options: Options, calibration: Calibration) -> Aircraft:
    sighting, outputs = pose.sighting, pose.sighting.outputs

    def in_camera_frame(attitude: np.ndarray) -> np.ndarray:
        if options.hfov_deg is None:
            return attitude
        return rotations.compose(camera.camera_from_sight(sighting.box, image_size, options.hfov_deg), attitude)

    attitude, rival = in_camera_frame(pose.attitude), pose.alternative
    alternative = rival and _rotation(in_camera_frame(rival.quaternion)) | {"probability": round(rival.probability, 3)}
    uncertainty = round(calibration.uncertainty_deg(pose.doubts, float(outputs["score"])), 1)
    return Aircraft.model_validate(
        {
            "score": round(sighting.score, 3),
            "box": dict(zip(("x1", "y1", "x2", "y2"), sighting.box.round(2).tolist(), strict=True)),
            "size": {"label": SIZE_CLASSES[outputs["size"].argmax()], "score": round(float(outputs["size"].max()), 3)},
            "keypoints": _keypoints(pose, image_size),
            "attitude": _rotation(attitude) | {"uncertainty_deg": uncertainty, "alternative": alternative},
            "world_attitude": _world_attitude(attitude, options),
        }
    )


def _keypoints(pose: Pose, image_size: Size) -> dict[str, Any]:
    sighting = pose.sighting
    in_image = ((pose.points >= 0) & (pose.points <= image_size)).all(1)
    visible = (sighting.outputs["keypoints"][:, 3] > 0.5) & in_image & ~sighting.beyond_crop
    columns = (pose.points.round(2), sighting.trust.astype(float).round(3), visible, sighting.present)
    return {
        name: {"x": x, "y": y, "score": score, "visible": seen} if present else None
        for name, (x, y), score, seen, present in zip(KEYPOINTS, *(column.tolist() for column in columns), strict=True)
    }


def _rotation(quaternion: np.ndarray) -> dict[str, Any]:
    yaw, pitch, roll = np.degrees(rotations.to_euler(quaternion)).round(3).tolist()
    wxyz = dict(zip("wxyz", rotations.canonical(quaternion).round(7).tolist(), strict=True))
    return {"quaternion": wxyz, "yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}


def _world_attitude(camera_from_body: np.ndarray, options: Options) -> dict[str, Any] | None:
    if (world_from_camera := camera.world_from_camera(options)) is None:
        return None
    fields = _rotation(rotations.compose(world_from_camera, camera_from_body))
    return {"heading_deg": round(fields.pop("yaw_deg") % 360, 3)} | fields
