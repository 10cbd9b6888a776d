"""The fourth step: from orientation bins and keypoints to an attitude, by fitting an airframe."""

from dataclasses import dataclass

import numpy as np

from airpose.attitude.airframe_fit import ShapeModel, fit_airframe
from airpose.attitude.bins import decode_bins
from airpose.attitude.search import search_attitudes
from airpose.attitude.uncertainty import doubts
from airpose.geometry import boxes
from airpose.keypoints import SIZE_CLASSES
from airpose.pipeline.sightings import Bins, Rows, Sightings

USUAL_SIZE = SIZE_CLASSES.index("medium")


@dataclass(frozen=True)
class Poses(Rows):
    """Attitudes are quaternions relative to the line of sight."""

    points: np.ndarray  # (N, 14, 2): with stray ones moved onto the fitted airframe
    extent_px: np.ndarray  # (N,)
    attitude: np.ndarray  # (N, 4)
    alternative: np.ndarray  # (N, 4)
    alternative_probability: np.ndarray  # (N,): 0 where there is none
    doubts: np.ndarray  # (N, 8): see `airpose.attitude.uncertainty.doubts`


def solve(seen: Sightings, box: np.ndarray, shapes_by_size: ShapeModel) -> Poses:
    """For aircraft in the boxes (N, 4)."""
    shapes = shapes_by_size[np.full(len(box), USUAL_SIZE) if seen.size is None else seen.size.argmax(-1)]
    bins = seen.bins or Bins(*search_attitudes(shapes.mean, seen.points, seen.trust, box))
    peaks, probabilities = decode_bins(bins.quaternions, bins.weights)
    points = seen.points if seen.unstretching is None else seen.points @ seen.unstretching
    unstretched = box if seen.unstretching is None else box * np.tile(seen.unstretching.diagonal(0, 1, 2), 2)
    fit = fit_airframe(shapes, points, seen.trust, unstretched, peaks[:, 0], attitude_is_evidence=seen.bins is not None)
    fitted = fit.points if seen.unstretching is None else fit.points @ np.linalg.inv(seen.unstretching)
    return Poses(
        points=np.where((seen.beyond_crop | fit.disputed)[..., None], fitted, seen.points),
        extent_px=fit.extent_px,
        attitude=fit.attitude,
        alternative=peaks[:, 1],
        alternative_probability=probabilities[:, 1],
        doubts=doubts(fit.attitude, bins.quaternions, bins.weights, seen.trust, boxes.long_side(box)),
    )
