"""The first stage: from images to boxes that may hold an aircraft."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from airpose import boxes, crops
from airpose.backends.batching import run_in_batches
from airpose.backends.interface import Backend
from airpose.images import size_of

_MAX_OVERLAP = 0.6
_SURE_SCORE = 0.5
_MIN_SCORE = 0.01  # below this, a peak is the ripple of an empty heatmap


class Proposal(NamedTuple):
    box: np.ndarray  # (4,) in image pixels
    score: float | None  # the detector's; None for a box that the caller gave


def propose(
    backend: Backend, images: Sequence[np.ndarray], min_scores: Sequence[float], input_size: crops.Size
) -> Iterator[list[Proposal]]:
    """Each image's proposals, best first."""
    transforms = [crops.canvas_from_image(size_of(image), input_size) for image in images]
    canvases = (
        (crops.warp(image, transform, input_size),) for image, transform in zip(images, transforms, strict=True)
    )
    outputs = run_in_batches(backend.detect, canvases, backend.max_batch)
    for image, transform, min_score, output in zip(images, transforms, min_scores, outputs, strict=True):
        likely = output["scores"] >= max(min_score, _MIN_SCORE)
        found = boxes.clipped(output["boxes"][likely] / np.tile(np.diag(transform)[:2], 2), size_of(image))
        in_image = boxes.area(found) >= 1
        found, scores = found[in_image], output["scores"][likely][in_image]
        yield [Proposal(found[i], float(scores[i])) for i in boxes.suppress_overlaps(found, scores, _MAX_OVERLAP)]


def beyond(known: Sequence[Proposal], finer: Sequence[Proposal]) -> list[Proposal]:
    """The proposals of a finer search that lie outside the sure known ones: up close, a wing passes for an aircraft."""
    sure = np.array([box for box, score in known if (score or 0) >= _SURE_SCORE]).reshape(-1, 4)
    return [new for new in finer if not (boxes.shared_area(sure, new.box) > 0.5 * boxes.area(new.box)).any()]
