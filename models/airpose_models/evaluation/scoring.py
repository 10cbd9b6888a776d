"""Matches results to labels and measures them. docs/evaluation.md defines each figure."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from airpose.geometry import boxes, rotations
from airpose.keypoints import KEYPOINTS
from airpose.results import Aircraft
from airpose_models.data.coarse_views import CoarseView
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState

_MIN_IOU = 0.5
_RESAMPLES = 1000

Measures = dict[str, list[float]]


@dataclass(frozen=True)
class Match:
    label: AircraftLabel
    found: Aircraft | None  # None if the aircraft was missed
    iou: float

    def attitude_error(self, truth: np.ndarray) -> float:
        """The full rotation angle, in degrees."""
        if self.found is None:
            return 180.0
        return math.degrees(rotations.angle_between(truth, rotations.canonical(self.found.attitude.quaternion.wxyz)))

    def point_offsets(self) -> np.ndarray:
        """(14, 2) pixels from each label to its result; infinite where there is no result."""
        points = (self.found and self.found.keypoints.get(name) for name in KEYPOINTS)
        return np.array([(point.x, point.y) if point else (np.inf, np.inf) for point in points]) - self.label.points

    def point_errors(self) -> np.ndarray:
        """(14,) in tenths of the box's width and height, as PCKh and NME count them."""
        return np.linalg.norm(10 * self.point_offsets() / (self.label.box[2:] - self.label.box[:2]), axis=1)


class Figure(NamedTuple):
    value: float
    low: float  # the 95% bootstrap interval, over images
    high: float
    samples: int


def match(image: LabelledImage, found: Sequence[Aircraft]) -> list[Match]:
    """Each label in turn takes the free result that overlaps it most."""
    free, matches = list(found), []
    for label in image.aircraft:
        overlaps = [_overlap(label, np.array(aircraft.box.xyxy)) for aircraft in free]
        best = max(overlaps, default=0.0)
        matches.append(
            Match(label, free.pop(overlaps.index(best)), best) if best >= _MIN_IOU else Match(label, None, 0.0)
        )
    return matches


def _overlap(label: AircraftLabel, box: np.ndarray) -> float:
    if not label.loose:
        return float(boxes.iou(label.box, box))
    centre, width_ratio = boxes.centre(box), (box[2] - box[0]) / (label.box[2] - label.box[0])
    return float(((label.box[:2] < centre) & (centre < label.box[2:])).all() and 0.25 < width_ratio < 2)


def measure(image: LabelledImage, found: Sequence[Aircraft], count_hidden: bool = False) -> Measures:
    """One image's contributions to each figure. Shares are 0 or 100."""
    matches = match(image, found)
    measures: Measures = defaultdict(list)
    if not image.aircraft:
        measures["false_alarm_images"] = [100.0 * bool(found)]
    elif not image.single:
        measures["extra_boxes_per_image"] = [len(found) - sum(pair.found is not None for pair in matches)]
    for pair in (pair for pair in matches if not pair.label.difficult):
        for name, values in (_whole_aircraft(pair) | _keypoints(pair, count_hidden)).items():
            measures[name] += values
    return measures


def _whole_aircraft(pair: Match) -> Measures:
    label, found = pair.label, pair.found
    values = {"found": 100.0 * (found is not None)}
    if label.truncated is False:
        values["found_whole"] = values["found"]
    if found and label.view and label.view != CoarseView():
        values["view_right"] = 100.0 * label.view.agrees_with(found.attitude.quaternion.wxyz)
    if not label.loose:
        values["iou"] = 100 * pair.iou
    if label.size:
        values["size_accuracy"] = 100.0 * bool(found and found.size and found.size.label == label.size)
    if label.coarse_attitude is not None:
        values["coarse_within_30"] = 100.0 * (pair.attitude_error(label.coarse_attitude) < 30)
    if label.attitude is not None:
        error = pair.attitude_error(label.attitude)
        values |= {"attitude_mean_deg": error, "attitude_median_deg": error, "attitude_within_10": 100.0 * (error < 10)}
        if found:
            bound = found.attitude.uncertainty_deg
            values |= {"uncertainty_coverage": 100.0 * (error <= bound), "uncertainty_mean_deg": bound}
    return {name: [value] for name, value in values.items()}


def _keypoints(pair: Match, count_hidden: bool) -> Measures:
    counted = pair.label.placed if count_hidden else pair.label.states == PointState.VISIBLE
    errors = pair.point_errors()[counted]
    measures = {"pckh": 100.0 * (errors < 0.5), "nme": np.minimum(errors, 10)}
    if (radius := apck_radius(pair.label)) is not None:
        measures["apck"] = 100.0 * (np.linalg.norm(pair.point_offsets()[counted], axis=1) <= radius)
    return {name: values.tolist() for name, values in measures.items()}


def apck_radius(label: AircraftLabel) -> float | None:
    """A twentieth of a weighted sum of length, span and height in the image; None without the points for them."""
    given = ~np.isin(label.states, (PointState.UNLABELLED, PointState.ABSENT))
    at = {KEYPOINTS[index]: label.points[index] for index in np.flatnonzero(given)}
    if not {"nose", "tail_cone", "left_wing_tip", "right_wing_tip", "fin_tip"} <= at.keys():
        return None
    tailplane = (at.get("left_stabilizer_tip", at["tail_cone"]) + at.get("right_stabilizer_tip", at["tail_cone"])) / 2
    length, span = math.dist(at["nose"], at["tail_cone"]), math.dist(at["left_wing_tip"], at["right_wing_tip"])
    return (length + 1.2 * span + 2.5 * math.dist(at["fin_tip"], tailplane)) / 20


def summarise(images: Sequence[Measures]) -> dict[str, Figure]:
    """Every figure that some image contributes to. Images are resampled whole, since their points err together."""
    figures = {}
    for name in sorted({name for measures in images for name, values in measures.items() if values}):
        groups = [measures[name] for measures in images if measures.get(name)]
        values, owners = np.concatenate(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        statistic: Callable[[np.ndarray], Any] = np.median if "median" in name else np.mean
        rng, evenly = np.random.default_rng(0), np.full(len(groups), 1 / len(groups))
        resampled = [
            statistic(np.repeat(values, rng.multinomial(len(groups), evenly)[owners])) for _ in range(_RESAMPLES)
        ]
        low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
        figures[name] = Figure(float(statistic(values)), low, high, len(values))
    return figures
