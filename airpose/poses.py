"""The second stage: from boxes to each aircraft's keypoints and attitude."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from airpose import boxes, crops
from airpose.airframe_fit import fit_airframe
from airpose.backends.batching import run_in_batches
from airpose.backends.interface import Backend, Outputs
from airpose.bundle import Bundle
from airpose.detection import Proposal
from airpose.images import size_of
from airpose.orientation import Peak, decode_bins
from airpose.uncertainty import doubts

_MAX_OVERLAP = 0.55
_CROP_EDGE = 1 / 32  # of the width: a peak this near the crop's edge stands for a point beyond it


@dataclass(frozen=True)
class Sighting:
    """What the pose network says of one box, in image pixels."""

    score: float
    box: np.ndarray  # (4,)
    points: np.ndarray  # (14, 2)
    beyond_crop: np.ndarray  # (14,) bool: the place in `points` only gives the direction
    outputs: Outputs  # as `Backend.estimate` gives them

    @property
    def present(self) -> np.ndarray:
        return self.outputs["keypoints"][:, 4] > 0.5

    @property
    def trust(self) -> np.ndarray:
        """(14,) how far the airframe fit may rely on each point."""
        return self.outputs["keypoints"][:, 2] * self.present * ~self.beyond_crop


@dataclass(frozen=True)
class Pose:
    """Attitudes are quaternions relative to the line of sight."""

    sighting: Sighting
    points: np.ndarray  # (14, 2) in image pixels
    attitude: np.ndarray
    alternative: Peak | None
    doubts: np.ndarray  # see `airpose.uncertainty.doubts`


def sight(backend: Backend, jobs: Sequence[tuple[np.ndarray, Proposal]], input_size: crops.Size) -> Iterator[Sighting]:
    """Run the pose network on each (image, proposal)."""
    transforms = [crops.crop_from_image(proposal.box, input_size) for _, proposal in jobs]
    inputs = (
        (crops.warp(image, transform, input_size), np.array(crops.log_stretch(transform), np.float32))
        for (image, _), transform in zip(jobs, transforms, strict=True)
    )
    all_outputs = run_in_batches(backend.estimate, inputs, backend.max_batch)
    for (image, proposal), transform, outputs in zip(jobs, transforms, all_outputs, strict=True):
        image_from_crop, places = np.linalg.inv(transform), outputs["keypoints"][:, :2]
        score, box = float(outputs["score"]), proposal.box
        if proposal.score is not None:
            score = math.sqrt(score * proposal.score)
            # The crop shows the aircraft's edges far more finely than the detector saw them.
            refined = boxes.clipped(crops.apply_to_box(image_from_crop, outputs["box"]), size_of(image))
            box = refined if boxes.area(refined) >= 1 else box
        beyond_crop = np.minimum(places, input_size - places).min(1) < _CROP_EDGE * input_size[0]
        yield Sighting(score, box, crops.apply(image_from_crop, places), beyond_crop, outputs)


def distinct(sightings: Sequence[Sighting], min_score: float) -> list[Sighting]:
    """The sightings that score enough, best first, and each aircraft once."""
    likely = [sighting for sighting in sightings if sighting.score >= min_score]
    found, scores = np.array([s.box for s in likely]), np.array([s.score for s in likely])
    return [likely[index] for index in boxes.suppress_overlaps(found, scores, _MAX_OVERLAP)]


def solve(sighting: Sighting, bundle: Bundle) -> Pose:
    """Decode the orientation bins, then fit an airframe to refine the attitude and repair stray keypoints."""
    outputs = sighting.outputs
    best, *rivals = decode_bins(outputs["bin_indices"], outputs["bin_weights"])
    fit = fit_airframe(
        bundle.shapes[outputs["size"].argmax()], sighting.points, sighting.trust, sighting.box, best.quaternion
    )
    points = np.where((sighting.beyond_crop | fit.disputed)[:, None], fit.points, sighting.points)
    side = (sighting.box[2:] - sighting.box[:2]).max()
    signs = doubts(fit.attitude, outputs["bin_indices"], outputs["bin_weights"], sighting.trust, side)
    return Pose(sighting, points, fit.attitude, rivals[0] if rivals else None, signs)
