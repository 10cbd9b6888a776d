"""From proposed boxes to attitudes: the pose network, its orientation bins, and the airframe fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from airpose.attitude.airframe_fit import ShapeModel, fit_airframe
from airpose.attitude.bins import decode_bins
from airpose.attitude.search import search_attitudes
from airpose.attitude.uncertainty import doubts
from airpose.backends.interface import Backend
from airpose.geometry import boxes, crops
from airpose.keypoints import SIZE_CLASSES
from airpose.pipeline.estimate import Sightings, distinct, sight
from airpose.pipeline.job import Job, Proposal
from airpose.pipeline.second_look import look_again

_USUAL_SIZE = SIZE_CLASSES.index("medium")


@dataclass(frozen=True)
class Poses(Sightings):
    """Attitudes are quaternions relative to the line of sight."""

    repaired_points: np.ndarray  # (N, 14, 2): with stray ones moved onto the fitted airframe
    attitude: np.ndarray  # (N, 4)
    alternative: np.ndarray  # (N, 4)
    alternative_probability: np.ndarray  # (N,): 0 where there is none
    doubts: np.ndarray  # (N, 5): see `airpose.attitude.uncertainty.doubts`


def look(
    backend: Backend, jobs: Sequence[Job], proposals: Sequence[Sequence[Proposal]], input_size: crops.Size
) -> Sightings:
    """All that the pose network does for a batch."""
    return look_again(backend, jobs, distinct(sight(backend, jobs, proposals, input_size), jobs), input_size)


def solve(seen: Sightings, shapes: ShapeModel) -> Poses:
    shapes, has_bins = shapes[np.where(seen.size.any(-1), seen.size.argmax(-1), _USUAL_SIZE)], seen.bins.shape[1] > 0
    if not has_bins:
        bins, weights = search_attitudes(shapes.mean, seen.points, seen.trust, seen.box)
        seen = replace(seen, bins=bins, bin_weights=weights)
    peaks, probabilities = decode_bins(seen.bins, seen.bin_weights)
    fit = fit_airframe(shapes, seen.points, seen.trust, seen.box, peaks[:, 0], attitude_is_evidence=has_bins)
    return Poses(
        **vars(seen),
        repaired_points=np.where((seen.beyond_crop | fit.disputed)[..., None], fit.points, seen.points),
        attitude=fit.attitude,
        alternative=peaks[:, 1],
        alternative_probability=probabilities[:, 1],
        doubts=doubts(fit.attitude, seen.bins, seen.bin_weights, seen.trust, boxes.long_side(seen.box)),
    )
