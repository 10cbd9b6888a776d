"""The last step: from solved poses to results, with their frames, names and rounding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from airpose.attitude.uncertainty import Calibration
from airpose.geometry import camera, rotations
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES
from airpose.pipeline.estimate import Finds
from airpose.pipeline.job import Job, Origin
from airpose.pipeline.sightings import Sightings
from airpose.pipeline.solve import Poses
from airpose.results import ModelInfo, Result


def report(jobs: Sequence[Job], finds: Finds, poses: Poses, calibration: Calibration, model: ModelInfo) -> list[Result]:
    """A result for each job."""
    owners = [jobs[index] for index in finds.job.tolist()]
    readings = np.concatenate([poses.attitude, poses.alternative], axis=1).reshape(-1, 2, 4)
    for row, job in enumerate(owners):
        if job.options.hfov_deg is not None:
            correction = camera.camera_from_sight(finds.box[row], job.frame.size, job.options.hfov_deg)
            readings[row] = rotations.compose(correction, readings[row])
    rotation = iter(rotation_fields(readings.reshape(-1, 4)))
    keypoints = _keypoints(finds.seen, poses.points, np.array([job.frame.size for job in owners]).reshape(-1, 1, 2))
    shares = np.array([finds.score, finds.detector_score, poses.alternative_probability]).T.round(3).tolist()
    uncertainties = calibration.uncertainty_deg(poses.doubts, finds.is_aircraft).round(1).tolist()
    corners, sizes = finds.box.round(2).tolist(), _sizes(finds.seen)

    aircraft: list[list[dict[str, Any]]] = [[] for _ in jobs]
    for row, index in enumerate(finds.job.tolist()):
        (score, detector_score, probability), best, rival = shares[row], next(rotation), next(rotation)
        alternative = rival | {"probability": probability} if probability else None
        aircraft[index].append(
            {
                "score": score,
                "detector_score": None if finds.origin[row] == Origin.GIVEN else detector_score,
                "box": dict(zip(("x1", "y1", "x2", "y2"), corners[row], strict=True)),
                "size": sizes[row],
                "keypoints": keypoints[row],
                "attitude": best | {"uncertainty_deg": uncertainties[row], "alternative": alternative},
                "world_attitude": world_fields(readings[row, 0], camera.world_from_camera(owners[row].options)),
            }
        )
    sent = ({"width": job.frame.size[0], "height": job.frame.size[1], "hfov_deg": job.options.hfov_deg} for job in jobs)
    return [
        Result.model_validate({"image": image, "model": model, "aircraft": own})
        for image, own in zip(sent, aircraft, strict=True)
    ]


def _sizes(seen: Sightings) -> Sequence[dict[str, Any] | None]:
    if seen.size is None:
        return [None] * len(seen.points)
    return [{"label": SIZE_CLASSES[own.index(max(own))], "score": round(max(own), 3)} for own in seen.size.tolist()]


def _keypoints(seen: Sightings, points: np.ndarray, image_sizes: np.ndarray) -> list[dict[str, Any]]:
    visible = (seen.visible > 0.5) & ((points >= 0) & (points <= image_sizes)).all(-1) & ~seen.beyond_crop
    columns = (points.round(2), seen.trust.astype(float).round(3), visible, seen.present > 0.5)
    return [
        {
            name: {"x": x, "y": y, "score": score, "visible": seen} if present else None
            for name, (x, y), score, seen, present in zip(KEYPOINTS, *row, strict=True)
        }
        for row in zip(*(column.tolist() for column in columns), strict=True)
    ]


def rotation_fields(quaternions: np.ndarray) -> list[dict[str, Any]]:
    """The fields of a `Rotation`, for each of (N, 4)."""
    angles = np.degrees(rotations.to_euler(quaternions)).round(3).tolist()
    return [
        {"quaternion": dict(zip("wxyz", wxyz, strict=True)), "yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}
        for wxyz, (yaw, pitch, roll) in zip(rotations.canonical(quaternions).round(7).tolist(), angles, strict=True)
    ]


def world_fields(camera_from_body: np.ndarray, world_from_camera: np.ndarray | None) -> dict[str, Any] | None:
    """The fields of a `WorldAttitude`."""
    if world_from_camera is None:
        return None
    [fields] = rotation_fields(rotations.compose(world_from_camera, camera_from_body)[None])
    return {"heading_deg": round(fields.pop("yaw_deg") % 360, 3)} | fields
