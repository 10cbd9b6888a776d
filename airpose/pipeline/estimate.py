"""What the pose network says of each proposed box."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from airpose.attitude.bins import bin_quaternions
from airpose.backends.batching import run_in_batches
from airpose.backends.interface import EMPTY_ESTIMATE, Backend, Outputs
from airpose.geometry import boxes, crops
from airpose.keypoints import SIZE_CLASSES
from airpose.pipeline.job import Job, Proposal

_MAX_OVERLAP = 0.55
_CROP_EDGE = 1 / 32  # of the width: a peak this near the crop's edge stands for a point beyond it


@dataclass(frozen=True)
class Sightings:
    """A row for each box, of all the jobs of a batch. Places are in image pixels."""

    job: np.ndarray  # (N,) indices, in rising order
    score: np.ndarray  # (N,)
    is_aircraft: np.ndarray  # (N,) the pose network's own probability, if it has that head
    box: np.ndarray  # (N, 4)
    size: np.ndarray  # (N, 3) the probability of each class; all 0 from a model without that head
    points: np.ndarray  # (N, 14, 2)
    trust: np.ndarray  # (N, 14) how far each point may be relied on, 0 to 1
    visible: np.ndarray  # (N, 14) probabilities
    present: np.ndarray  # (N, 14) probabilities that the aircraft has the part
    beyond_crop: np.ndarray  # (N, 14) bool: the place only gives the direction
    bins: np.ndarray  # (N, K, 4) the quaternions of the heaviest orientation bins; K is 0 without that head
    bin_weights: np.ndarray  # (N, K)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


def sight(
    backend: Backend, jobs: Sequence[Job], proposals: Sequence[Sequence[Proposal]], input_size: crops.Size
) -> Sightings:
    """Run the pose network on each job's proposals."""
    owners = np.repeat(np.arange(len(jobs)), [len(own) for own in proposals])
    proposed = np.array([box for own in proposals for box, _ in own], float).reshape(-1, 4)
    detector_scores = np.array([score for own in proposals for _, score in own])
    scales = crops.crop_scales(proposed, input_size)

    def inputs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index, job in enumerate(jobs):
            job.frame.sharpen(scales[owners == index].max(initial=0))
            for box, _ in proposals[index]:
                transform = crops.crop_from_image(box, input_size)
                yield job.frame.warp(transform, input_size), np.array(crops.log_stretch(transform), np.float32)

    def in_image(places: np.ndarray) -> np.ndarray:
        return (places - np.divide(input_size, 2)) / scales[:, None] + boxes.centre(proposed)[:, None]

    outputs = run_in_batches(backend.estimate, inputs(), backend.max_batch) or EMPTY_ESTIMATE
    given = np.isnan(detector_scores)
    box = proposed
    if "box" in outputs:  # the crop shows the aircraft's edges far more finely than the detector saw them
        limits = np.array([job.frame.size * 2 for job in jobs])[owners]
        refined = np.clip(in_image(outputs["box"].reshape(-1, 2, 2)).reshape(-1, 4), 0, limits)
        box = np.where((given | (boxes.area(refined) < 1))[:, None], proposed, refined)
    is_aircraft = outputs["score"] if "score" in outputs else np.where(given, 1, detector_scores)
    return Sightings(
        job=owners,
        score=np.where(given, is_aircraft, np.sqrt(is_aircraft * detector_scores)),
        is_aircraft=is_aircraft,
        box=box,
        points=in_image(outputs["keypoints"][..., :2]),
        **point_fields(outputs, input_size),
    )


def point_fields(outputs: Outputs, input_size: crops.Size) -> dict[str, np.ndarray]:
    """The fields of `Sightings` that do not depend on where the crop lay."""
    places, (sureness, visible, present) = outputs["keypoints"][..., :2], outputs["keypoints"].transpose(2, 0, 1)[2:]
    beyond_crop = np.minimum(places, input_size - places).min(-1) < _CROP_EDGE * input_size[0]
    no_bins = np.zeros((len(places), 0), int)
    return {
        "size": outputs.get("size", np.zeros((len(places), len(SIZE_CLASSES)))),
        "trust": sureness * (present > 0.5) * ~beyond_crop,
        "visible": visible,
        "present": present,
        "beyond_crop": beyond_crop,
        "bins": bin_quaternions()[outputs.get("bin_indices", no_bins)],
        "bin_weights": outputs.get("bin_weights", no_bins).astype(float),
    }


def distinct(seen: Sightings, jobs: Sequence[Job]) -> Sightings:
    """For each job, best first: all its given boxes; or else what scores enough, and each aircraft once."""
    kept: list[int] = []
    for index, job in enumerate(jobs):
        detected = job.options.boxes is None
        rows = np.flatnonzero((seen.job == index) & (seen.score >= job.options.min_score * detected))
        order = boxes.suppress_overlaps(seen.box[rows], seen.score[rows], _MAX_OVERLAP if detected else np.inf)
        kept += rows[order].tolist()
    return seen[kept]
