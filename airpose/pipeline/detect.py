"""The first stage: from images to boxes that may hold an aircraft."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from airpose.backends.batching import run_in_batches
from airpose.backends.interface import Backend
from airpose.geometry import boxes, crops
from airpose.imaging.frames import Frame
from airpose.pipeline.job import Job, Proposal

_MAX_OVERLAP = 0.6
_SURE_SCORE = 0.5
_CLEAR_SIDE = 64  # pixels of the first search; a smaller find may be several aircraft run together
_MIN_SCORE = 0.01  # below this, a peak is the ripple of an empty heatmap


def propose_for(backend: Backend, jobs: Sequence[Job], input_sizes: Sequence[crops.Size]) -> list[list[Proposal]]:
    """Each job's given boxes; or else its followed ones, and what a search at each size adds."""
    proposals = [[Proposal(np.array(box), math.nan) for box in job.options.boxes or ()] for job in jobs]
    searched = [index for index, job in enumerate(jobs) if job.options.boxes is None and job.guidance.search]
    frames = [jobs[index].frame for index in searched]
    # The final score is the geometric mean of two, so nothing below the square of the limit can reach it.
    min_scores = [jobs[index].options.min_score ** 2 for index in searched]
    for size in input_sizes if searched else ():
        for index, found in zip(searched, propose(backend, frames, min_scores, size), strict=True):
            clear_px = _CLEAR_SIDE * max(jobs[index].frame.size) / max(input_sizes[0])
            proposals[index] += _beyond(proposals[index], found, clear_px)
    return [own + _unclaimed(job.guidance.followed, own) for job, own in zip(jobs, proposals, strict=True)]


def propose(
    backend: Backend, frames: Sequence[Frame], min_scores: Sequence[float], input_size: crops.Size
) -> Iterator[list[Proposal]]:
    """Each frame's proposals, best first."""
    transforms = [crops.canvas_from_image(frame.size, input_size) for frame in frames]
    canvases = ((frame.warp(transform, input_size),) for frame, transform in zip(frames, transforms, strict=True))
    outputs = run_in_batches(backend.detect, canvases, backend.max_batch)
    for frame, transform, min_score, all_scores, all_boxes in zip(
        frames, transforms, min_scores, outputs["scores"], outputs["boxes"], strict=True
    ):
        likely = all_scores >= max(min_score, _MIN_SCORE)
        found = boxes.clipped(all_boxes[likely] / transform.diagonal()[[0, 1, 0, 1]], frame.size)
        in_image = boxes.area(found) >= 1
        found, scores = found[in_image], all_scores[likely][in_image]
        yield [Proposal(found[i], float(scores[i])) for i in boxes.suppress_overlaps(found, scores, _MAX_OVERLAP)]


def _beyond(known: Sequence[Proposal], finer: list[Proposal], clear_px: float) -> list[Proposal]:
    """The proposals of a finer search that lie outside the sure known ones: up close, a wing passes for an aircraft."""
    if not known:
        return finer
    sure = np.array([box for box, score in known if score >= _SURE_SCORE and boxes.long_side(box) >= clear_px]).reshape(
        -1, 4
    )
    return [new for new in finer if not (boxes.shared_area(sure, new.box) > 0.5 * boxes.area(new.box)).any()]


def _unclaimed(followed: Sequence[Proposal], detected: Sequence[Proposal]) -> list[Proposal]:
    """The followed boxes that no detection stands in for."""
    return [own for own in followed if all(boxes.iou(own.box, box) <= _MAX_OVERLAP for box, _ in detected)]
