"""The second step: the pose network looks at each proposed box, judges it and tightens it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from airpose.backends.interface import Backend
from airpose.bundle import Manifest
from airpose.geometry import boxes
from airpose.pipeline.job import Job, Origin, Proposal
from airpose.pipeline.open_sky import speck_in_sky, with_added_logits
from airpose.pipeline.sightings import Rows, Sightings, look_at, sight

_MAX_OVERLAP = 0.55
_FAR_PX, _NESTED_SHARE = 80, 0.6
_MIN_TO_TIGHTEN = 0.25  # the pose network cannot find the edges of what it takes for no aircraft


@dataclass(frozen=True)
class Finds(Rows):
    """A row for each aircraft of a batch: by job, and then best first."""

    job: np.ndarray  # (N,) indices
    origin: np.ndarray  # (N,) of `Origin`
    detector_score: np.ndarray  # (N,)
    is_aircraft: np.ndarray  # (N,) the pose network's probability; the detector's, if it has no such head
    score: np.ndarray  # (N,)
    box: np.ndarray  # (N, 4) in image pixels
    seen: Sightings


def estimate(
    backend: Backend, jobs: Sequence[Job], proposals: Sequence[Sequence[Proposal]], manifest: Manifest
) -> Finds:
    owners = np.array([index for index, own in enumerate(proposals) for _ in own], int)
    flat = [proposal for own in proposals for proposal in own]
    box = np.array([own.box for own in flat], float).reshape(-1, 4)
    origin, detector_score = np.array([own.origin for own in flat]), np.array([own.score for own in flat])
    looks = [look_at(jobs[index], own) for index, own in zip(owners.tolist(), box, strict=True)]
    seen, given = sight(backend, looks, manifest.pose_input), origin == Origin.GIVEN
    is_aircraft = detector_score if seen.is_aircraft is None else seen.is_aircraft
    if seen.tight_box is not None:
        tight = seen.tight_box.clip(0, np.array([look.frame.size * 2 for look in looks]))
        box = np.where((given | (is_aircraft < _MIN_TO_TIGHTEN) | (boxes.area(tight) < 1))[:, None], box, tight)
    verdict = is_aircraft
    if manifest.sky_offset:
        specks = np.array([speck_in_sky(look.frame, own) for look, own in zip(looks, box, strict=True)])
        verdict = with_added_logits(is_aircraft, manifest.sky_offset * specks)
    floored = manifest.least_verdict + (1 - manifest.least_verdict) * verdict
    score = np.where(given, verdict, np.sqrt(floored * detector_score))
    return _distinct(Finds(owners, origin, detector_score, is_aircraft, score, box, seen), jobs)


def _distinct(finds: Finds, jobs: Sequence[Job]) -> Finds:
    """For each job, best first: all its given boxes; or else what scores enough, and each aircraft once."""
    kept: list[int] = []
    for index, job in enumerate(jobs):
        min_score, max_overlap = (job.options.min_score, _MAX_OVERLAP) if job.options.boxes is None else (0, np.inf)
        rows = np.flatnonzero((finds.job == index) & (finds.score >= min_score))
        rows = rows[boxes.suppress_overlaps(finds.box[rows], finds.score[rows], max_overlap)]
        kept += (rows[~repeats(finds.box[rows])] if len(rows) > 1 and job.options.boxes is None else rows).tolist()
    return finds if kept == list(range(len(finds.job))) else finds[kept]


def repeats(found: np.ndarray) -> np.ndarray:
    """(N,) bool for boxes (N, 4), best first. A far aircraft may be found both with its thin wings and without."""
    sides, areas = boxes.long_side(found), boxes.area(found)
    nested = boxes.shared_area(found[:, None], found) > _NESTED_SHARE * np.minimum.outer(areas, areas)
    return np.tril(nested & (np.maximum.outer(sides, sides) < _FAR_PX), -1).any(1)
