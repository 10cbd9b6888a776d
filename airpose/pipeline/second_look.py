"""The third step: where the attitude is in doubt, the pose network looks again, in a mirror and with it upright."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from airpose.attitude.bins import heaviest, weight_near
from airpose.backends.interface import Backend
from airpose.geometry import boxes, crops, rotations
from airpose.pipeline.estimate import Finds
from airpose.pipeline.job import Job, Origin
from airpose.pipeline.sightings import Bins, Look, Sightings, look_at, sight

_SURE_WEIGHT = 0.75  # around the first peak
_MIN_SIDE_PX = 64  # a smaller aircraft is in doubt for want of pixels, which no second look adds
_SAME_PLACE = 0.08  # of the box's long side
_RING = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 16)])


def look_again(backend: Backend, jobs: Sequence[Job], finds: Finds, input_size: crops.Size) -> Finds:
    """Merges each doubtful find with its second look, in place. A followed aircraft has other frames for that."""
    if (bins := finds.seen.bins) is None or not len(finds.job):
        return finds
    first = heaviest(bins.quaternions, bins.weights)
    rows = [
        row
        for row, weight in enumerate(weight_near(bins.quaternions, bins.weights, first).tolist())
        if weight < _SURE_WEIGHT
        and finds.is_aircraft[row] > 0.5
        and finds.origin[row] != Origin.FOLLOWED
        and boxes.long_side(finds.box[row]) >= _MIN_SIDE_PX
    ]
    if rows:
        looks = [_mirrored_and_upright(jobs[finds.job[row]], finds[row], first[row]) for row in rows]
        finds.seen[rows] = _merged(finds.seen[rows], sight(backend, looks, input_size), finds.box[rows])
    return finds


def _mirrored_and_upright(job: Job, find: Finds, attitude: np.ndarray) -> Look:
    box, (right, down) = find.box, rotations.to_matrix(attitude)[1:, 2]
    body = boxes.centre(box) + 0.22 * (box[2:] - box[:2]).min() * _RING
    outline = np.vstack([find.seen.points[find.seen.present > 0.5].clip(box[:2], box[2:]), body])
    return look_at(job, box)._replace(outline=outline, mirror=True, turn=-math.atan2(right, down))


def _merged(one: Sightings, other: Sightings, box: np.ndarray) -> Sightings:
    """The heaviest bins of both; and the points of whichever agrees with the attitude that those favour."""
    assert one.bins and other.bins
    both = one.bins, other.bins
    peaks = [heaviest(own.quaternions, own.weights) for own in both]
    support = np.array(
        [[weight_near(own.quaternions, own.weights, peak) for own in both] for peak in peaks]
    )  # [peak, look, row]
    agreement = np.where(support[0].sum(0) >= support[1].sum(0), support[0], support[1])
    votes = agreement[..., None] * [one.trust, other.trust] + 1e-9
    share = votes[1] / votes.sum(0)
    apart = np.linalg.norm(one.points - other.points, axis=-1) > _SAME_PLACE * boxes.long_side(box)[:, None]
    share = np.where(apart, share.round(), share)
    return replace(
        one,
        points=one.points + share[..., None] * (other.points - one.points),
        trust=one.trust + share * (other.trust - one.trust),
        visible=one.visible + share * (other.visible - one.visible),
        beyond_crop=np.where(share > 0.5, other.beyond_crop, one.beyond_crop),
        size=None if one.size is None or other.size is None else (one.size + other.size) / 2,
        bins=_heavier_halves(*both),
    )


def _heavier_halves(one: Bins, other: Bins) -> Bins:
    """They make up for what is left out, so that the total weight stays that of one look."""
    half = np.s_[:, : one.weights.shape[1] // 2]
    weights, total = np.hstack([one.weights[half], other.weights[half]]), (one.weights + other.weights).sum(-1) / 2
    quaternions = np.hstack([one.quaternions[half], other.quaternions[half]])
    return Bins(quaternions, weights * (total / weights.sum(-1))[:, None])
