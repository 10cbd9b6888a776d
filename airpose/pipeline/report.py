"""The last step: from solved poses to results, with their frames, names and rounding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from airpose.attitude.uncertainty import Calibration
from airpose.geometry import boxes, camera
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES
from airpose.pipeline.attitudes import Reading, attitude_fields
from airpose.pipeline.estimate import Finds
from airpose.pipeline.job import Job, Origin
from airpose.pipeline.sightings import Sightings
from airpose.pipeline.solve import Poses
from airpose.results import ModelInfo, Result


def report(jobs: Sequence[Job], finds: Finds, poses: Poses, calibration: Calibration, model: ModelInfo) -> list[Result]:
    """A result for each job."""
    owners = [jobs[index] for index in finds.job.tolist()]
    frames = [_frames(job, box) for job, box in zip(owners, finds.box, strict=True)]
    doubts = (
        calibration.uncertainty_deg(poses.doubts, finds.is_aircraft),
        calibration.axis_uncertainty_deg(poses.doubts),
    )
    readings = list(map(Reading, *(own.tolist() for own in (*doubts, poses.alternative_probability))))
    in_sight = np.concatenate([poses.attitude, poses.alternative], axis=1).reshape(-1, 2, 4)
    attitudes = attitude_fields(in_sight, readings, frames)
    keypoints = _keypoints(finds.seen, poses.points, np.array([job.frame.size for job in owners]).reshape(-1, 1, 2))
    scores, sizes = np.array([finds.score, finds.detector_score]).T.round(3).tolist(), _sizes(finds.seen)
    corners, extents = finds.box.round(2).tolist(), poses.extent_px.round(2).tolist()

    aircraft: list[list[dict[str, Any]]] = [[] for _ in jobs]
    for row, index in enumerate(finds.job.tolist()):
        fields = {
            "score": scores[row][0],
            "detector_score": None if finds.origin[row] == Origin.GIVEN else scores[row][1],
            "box": dict(zip(("x1", "y1", "x2", "y2"), corners[row], strict=True)),
            "extent_px": extents[row],
            "size": sizes[row],
            "keypoints": keypoints[row],
        }
        aircraft[index].append(fields | attitudes[row])
    sent = ({"width": job.frame.size[0], "height": job.frame.size[1], "hfov_deg": job.options.hfov_deg} for job in jobs)
    return [
        Result.model_validate({"image": image, "model": model, "aircraft": own})
        for image, own in zip(sent, aircraft, strict=True)
    ]


def _frames(job: Job, box: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    lens = camera.Lens.of(job.options, job.frame.size)
    return lens.camera_from_sight(boxes.centre(box)) if lens else None, camera.world_from_camera(job.options)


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
