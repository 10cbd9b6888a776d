"""Where the orientation bins are in doubt, the pose network looks again: in a mirror, with the aircraft upright."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from airpose.attitude.bins import PEAK_RADIUS, closeness, heaviest
from airpose.backends.batching import run_in_batches
from airpose.backends.interface import Backend
from airpose.geometry import boxes, crops, rotations
from airpose.keypoints import MIRROR_ORDER
from airpose.pipeline.estimate import Sightings, point_fields
from airpose.pipeline.job import Job

_SURE_WEIGHT = 0.75  # around the first peak
_MIN_SIDE_PX = 64  # a smaller aircraft is in doubt for want of pixels, which no second look adds
_SAME_PLACE = 0.08  # of the box's long side
_RING = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 16)])


def look_again(backend: Backend, jobs: Sequence[Job], seen: Sightings, input_size: crops.Size) -> Sightings:
    """The sightings, with each doubtful one merged with its second look. A tracker has other frames for that."""
    if not seen.bins.size:
        return seen
    tracked = np.array([bool(job.guidance.followed) for job in jobs])[seen.job]
    first = heaviest(seen.bins, seen.bin_weights)
    doubtful = (_weight_near(seen, first) < _SURE_WEIGHT) & (boxes.long_side(seen.box) >= _MIN_SIDE_PX)
    rows = np.flatnonzero(doubtful & (seen.is_aircraft > 0.5) & ~tracked)
    if not len(rows):
        return seen
    in_doubt = seen[rows]
    merged = _merged(in_doubt, _mirrored(backend, jobs, in_doubt, first[rows], input_size))
    for name, values in vars(merged).items():
        getattr(seen, name)[rows] = values
    return seen


def _weight_near(seen: Sightings, attitude: np.ndarray) -> np.ndarray:
    return (seen.bin_weights * (closeness(seen.bins, attitude) > np.cos(PEAK_RADIUS / 2))).sum(-1)


def _mirrored(
    backend: Backend, jobs: Sequence[Job], seen: Sightings, attitudes: np.ndarray, input_size: crops.Size
) -> Sightings:
    """The second look, brought back to the image."""
    down = rotations.to_matrix(attitudes)[:, 1:, 2]
    turns, transforms = -np.arctan2(down[:, 0], down[:, 1]), []
    for box, points, present, turn in zip(seen.box, seen.points, seen.present, turns, strict=True):
        body = boxes.centre(box) + 0.22 * (box[2:] - box[:2]).min() * _RING
        view, outline = (
            crops.mirror_and_turn(True, turn),
            np.vstack([points[present > 0.5].clip(box[:2], box[2:]), body]),
        )
        transforms.append((crops.crop_from_image(boxes.bounding(crops.apply(view, outline)), input_size), view))
    inputs = (
        (jobs[index].frame.warp(crop @ view, input_size), np.array(crops.log_stretch(crop), np.float32))
        for index, (crop, view) in zip(seen.job, transforms, strict=True)
    )
    outputs = run_in_batches(backend.estimate, inputs, backend.max_batch)
    outputs["keypoints"] = outputs["keypoints"][:, MIRROR_ORDER]
    places = zip(transforms, outputs["keypoints"][..., :2], strict=True)
    fields = point_fields(outputs, input_size)
    unturn = rotations.from_vector(np.outer(-turns, [1, 0, 0]))[:, None]
    fields["bins"] = rotations.mirrored(rotations.compose(unturn, fields["bins"]))
    return replace(seen, points=np.array([crops.apply(np.linalg.inv(c @ v), own) for (c, v), own in places]), **fields)


def _merged(one: Sightings, other: Sightings) -> Sightings:
    """The heaviest bins of both; and the points of whichever agrees with the attitude that those favour."""
    bins, weights = np.hstack([one.bins, other.bins]), np.hstack([one.bin_weights, other.bin_weights]) / 2
    peaks = [heaviest(look.bins, look.bin_weights) for look in (one, other)]
    support = np.array([[_weight_near(look, peak) for look in (one, other)] for peak in peaks])  # [peak, look, row]
    agreement = np.where(support[0].sum(0) >= support[1].sum(0), support[0], support[1])
    votes = agreement[..., None] * [one.trust, other.trust] + 1e-9
    share = votes[1] / votes.sum(0)
    apart = np.linalg.norm(one.points - other.points, axis=-1) > _SAME_PLACE * boxes.long_side(one.box)[:, None]
    share = np.where(apart, share.round(), share)
    # Half of each, at full weight for what is left out, so that the total stays that of one look.
    half = one.bins.shape[1] // 2
    kept = np.r_[:half, 2 * half : 3 * half]
    weights = weights[:, kept] * (weights.sum(-1) / weights[:, kept].sum(-1))[:, None]
    return replace(
        one,
        points=one.points + share[..., None] * (other.points - one.points),
        trust=one.trust + share * (other.trust - one.trust),
        visible=one.visible + share * (other.visible - one.visible),
        beyond_crop=np.where(share > 0.5, other.beyond_crop, one.beyond_crop),
        size=(one.size + other.size) / 2,
        bins=bins[:, kept],
        bin_weights=weights,
    )
