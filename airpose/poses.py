"""From proposed boxes to attitudes: the pose network, its orientation bins, and the airframe fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from airpose import boxes, crops
from airpose.airframe_fit import ShapeModel, fit_airframe
from airpose.backends.interface import Backend
from airpose.jobs import Job, Proposal
from airpose.orientation import decode_bins
from airpose.second_look import look_again
from airpose.sightings import Sightings, distinct, sight
from airpose.uncertainty import doubts


@dataclass(frozen=True)
class Poses(Sightings):
    """Attitudes are quaternions relative to the line of sight."""

    repaired_points: np.ndarray  # (N, 14, 2): with stray ones moved onto the fitted airframe
    attitude: np.ndarray  # (N, 4)
    alternative: np.ndarray  # (N, 4)
    alternative_probability: np.ndarray  # (N,): 0 where there is none
    doubts: np.ndarray  # (N, 5): see `airpose.uncertainty.doubts`


def look(
    backend: Backend, jobs: Sequence[Job], proposals: Sequence[Sequence[Proposal]], input_size: crops.Size
) -> Sightings:
    """All that the pose network does for a batch."""
    return look_again(backend, jobs, distinct(sight(backend, jobs, proposals, input_size), jobs), input_size)


def solve(seen: Sightings, shapes: ShapeModel) -> Poses:
    peaks, probabilities = decode_bins(seen.bins, seen.bin_weights)
    fit = fit_airframe(shapes[seen.size.argmax(-1)], seen.points, seen.trust, seen.box, peaks[:, 0])
    return Poses(
        **vars(seen),
        repaired_points=np.where((seen.beyond_crop | fit.disputed)[..., None], fit.points, seen.points),
        attitude=fit.attitude,
        alternative=peaks[:, 1],
        alternative_probability=probabilities[:, 1],
        doubts=doubts(fit.attitude, seen.bins, seen.bin_weights, seen.trust, boxes.long_side(seen.box)),
    )
