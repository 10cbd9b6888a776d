"""The first step: from frames to boxes that may hold an aircraft."""

from collections.abc import Iterator, Sequence

import numpy as np

from airpose.backends.batching import run_in_batches
from airpose.backends.interface import Backend
from airpose.geometry import boxes, crops
from airpose.pipeline.job import Job, Origin, Proposal
from airpose.pipeline.views import View, views_of

_MAX_OVERLAP = 0.6
_SURE_SCORE = 0.5
_CLEAR_SIDE = 64  # pixels of the whole view; a smaller find may be several aircraft run together
_MIN_SCORE = 0.01  # below this, a peak is the ripple of an empty heatmap
_KEPT_SCORE = 0.9  # the share of its last score that a followed aircraft keeps when the detector has a poor moment


def detect(backend: Backend, jobs: Sequence[Job], input_size: crops.Size) -> list[list[Proposal]]:
    """Each job's given boxes; or else what its search finds, and the followed boxes that it does not find."""
    searches = [(index, view) for index, job in enumerate(jobs) for view in _due_views(job, input_size)]
    inputs = ((jobs[index].frame.warp(view.transform, input_size),) for index, view in searches)
    outputs = run_in_batches(backend.detect, inputs, backend.max_batch)
    coarse: list[list[Proposal]] = [[] for _ in jobs]
    fine: list[list[Proposal]] = [[] for _ in jobs]
    for row, (index, view) in enumerate(searches):
        (fine if view.is_tile else coarse)[index] += _finds(
            jobs[index], view, outputs["scores"][row], outputs["boxes"][row]
        )
    return [_merged(*own, input_size) for own in zip(jobs, coarse, fine, strict=True)]


def _due_views(job: Job, input_size: crops.Size) -> list[View]:
    if job.options.boxes is not None:
        return []
    views, (start, stop) = views_of(job.frame.size, input_size, job.options.detector_scale or 1), job.guidance.sweep
    due = {number for number in range(len(views)) if start <= number / len(views) < stop}
    for point in job.guidance.watched:
        off_middle = [abs(crops.apply(view.transform, point) / input_size - 0.5).max() for view in views[1:]]
        due |= {0, 1 + int(np.argmin(off_middle))} if off_middle else {0}
    return [views[number] for number in sorted(due)]


def _finds(job: Job, view: View, scores: np.ndarray, found: np.ndarray) -> Iterator[Proposal]:
    """From the detector's `scores` (K,) and boxes (K, 4) for one view."""
    # The final score is the geometric mean of two, so nothing below the square of the limit can reach it.
    likely = scores >= max(job.options.min_score**2, _MIN_SCORE)
    (across, _, left), (_, down, top), _ = view.transform.tolist()
    (width, height), limits = job.frame.size, view.limits.tolist()
    for score, (x1, y1, x2, y2) in zip(scores[likely].tolist(), found[likely].tolist(), strict=True):
        if x1 > limits[0] and y1 > limits[1] and x2 < limits[2] and y2 < limits[3]:
            x1, y1 = max((x1 - left) / across, 0.0), max((y1 - top) / down, 0.0)
            x2, y2 = min((x2 - left) / across, width), min((y2 - top) / down, height)
            if x2 > x1 and (x2 - x1) * (y2 - y1) >= 1:
                yield Proposal(np.array([x1, y1, x2, y2]), Origin.DETECTED, score)


def _merged(job: Job, coarse: list[Proposal], fine: list[Proposal], input_size: crops.Size) -> list[Proposal]:
    if job.options.boxes is not None:
        return [Proposal(np.array(box), Origin.GIVEN) for box in job.options.boxes]
    clear_px = _CLEAR_SIDE * max(job.frame.size) / max(input_size)
    found = coarse + _beyond([*coarse, *job.guidance.followed], fine, clear_px)
    kept = boxes.suppress_overlaps(_boxes_of(found), np.array([own.score for own in found]), _MAX_OVERLAP)
    return _with_followed([found[index] for index in kept], job.guidance.followed)


def _beyond(known: Sequence[Proposal], fine: list[Proposal], clear_px: float) -> list[Proposal]:
    """The finds of the tiles that lie outside the sure known ones: up close, a wing passes for an aircraft."""
    if not fine:
        return fine
    sure = _boxes_of([own for own in known if own.score >= _SURE_SCORE and boxes.long_side(own.box) >= clear_px])
    return [new for new in fine if not (boxes.shared_area(sure, new.box) > 0.5 * boxes.area(new.box)).any()]


def _with_followed(detected: list[Proposal], followed: Sequence[Proposal]) -> list[Proposal]:
    """A detection takes the place of the followed box that it overlaps."""
    if not followed:
        return detected
    merged, detected_boxes = list(detected), _boxes_of(detected)
    for own in followed:
        overlaps = boxes.iou(own.box, detected_boxes)
        if overlaps.max(initial=0) > _MAX_OVERLAP:
            match = detected[index := int(overlaps.argmax())]
            merged[index] = Proposal(match.box, Origin.FOLLOWED, max(match.score, _KEPT_SCORE * own.score))
        else:
            merged.append(own)
    return merged


def _boxes_of(proposals: Sequence[Proposal]) -> np.ndarray:
    return np.array([own.box for own in proposals]).reshape(-1, 4)
