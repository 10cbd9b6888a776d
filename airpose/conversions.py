"""Results in other tools' forms: `supervision` objects, COCO keypoint JSON, and flat rows."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from airpose.keypoints import KEYPOINTS, SKELETON
from airpose.results import Aircraft, Result, TrackedResult
from airpose.tables import to_rows

if TYPE_CHECKING:
    import supervision

__all__ = ["EDGES", "to_coco", "to_detections", "to_key_points", "to_rows"]

_CLASS = "aircraft"
# Both count keypoints from 1.
EDGES = [(KEYPOINTS.index(start) + 1, KEYPOINTS.index(end) + 1) for start, end in SKELETON]


def to_detections(result: Result) -> "supervision.Detections":
    """`data` holds `class_name`, `size`, and `yaw_deg`, `pitch_deg` and `roll_deg`."""
    import supervision

    found = result.aircraft
    data: dict[str, Any] = {
        "class_name": np.full(len(found), _CLASS),
        "size": np.array([aircraft.size.label if aircraft.size else "" for aircraft in found], str),
    }
    for angle in ("yaw_deg", "pitch_deg", "roll_deg"):
        data[angle] = np.array([getattr(aircraft.attitude, angle) for aircraft in found])
    return supervision.Detections(
        xyxy=np.array([aircraft.box.xyxy for aircraft in found]).reshape(-1, 4),
        confidence=np.array([aircraft.score for aircraft in found]),
        class_id=np.zeros(len(found), int),
        tracker_id=np.array([a.track_id for a in result.aircraft], int) if isinstance(result, TrackedResult) else None,
        data=data,
    )


def to_key_points(result: Result) -> "supervision.KeyPoints":
    """A part that the aircraft lacks is at (0, 0), which its annotators skip. `EDGES` suits its `EdgeAnnotator`."""
    import supervision

    rows = [
        [(p.x, p.y, p.score) if p else (0, 0, 0) for p in aircraft.keypoints.values()] for aircraft in result.aircraft
    ]
    points = np.array(rows, np.float32).reshape(-1, len(KEYPOINTS), 3)
    return supervision.KeyPoints(points[..., :2], np.zeros(len(points), int), points[..., 2])


def to_coco(results: Iterable[tuple[str, Result]]) -> dict[str, Any]:
    """A COCO keypoint data set, from pairs of a file's name and its result."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (file, result) in enumerate(results, 1):
        images.append({"id": number, "file_name": file} | result.image.model_dump(include={"width", "height"}))
        for aircraft in result.aircraft:
            annotations.append({"id": len(annotations) + 1, "image_id": number} | _annotation(aircraft))
    category = {"id": 1, "name": _CLASS, "supercategory": "", "keypoints": list(KEYPOINTS), "skeleton": EDGES}
    return {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": [category]}


def _annotation(aircraft: Aircraft) -> dict[str, Any]:
    x1, y1, x2, y2 = aircraft.box.xyxy
    points = [(p.x, p.y, 2 if p.visible else 1) if p else (0, 0, 0) for p in aircraft.keypoints.values()]
    return {
        "category_id": 1,
        "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
        "area": round((x2 - x1) * (y2 - y1), 2),
        "iscrowd": 0,
        "segmentation": [],
        "keypoints": [value for point in points for value in point],
        "num_keypoints": sum(flag > 0 for _, _, flag in points),
        "score": aircraft.score,
    }
