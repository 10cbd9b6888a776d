"""A slow, careful labeller: a bundle's answers over several views of a photo, checked against the airframe fit."""

import math
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from airpose import Estimator, Options
from airpose.attitude.airframe_fit import fit_airframe
from airpose.attitude.bins import least_squares_quaternion
from airpose.geometry import boxes, rotations
from airpose.imaging.frames import Frame
from airpose.pipeline.detect import detect
from airpose.pipeline.sightings import Look, Sightings, sight
from airpose.pipeline.solve import USUAL_SIZE, solve
from airpose_models.data.labels import AircraftLabel, PointState

_TURN_STEP = math.radians(7)
_MIN_SIDE_PX = 112  # below this, every view tends to make the same mistake, and their agreement proves nothing
_AGREEMENT = math.radians(15)
_AGREEING_SHARE = 0.8
_COARSE_AGREEMENT = math.radians(40)
_MAX_MISFITS = 3
# On real photos, half of the points below this are misplaced, and a student would only grow surer of those mistakes.
_SURE_POINT = 0.93
_SURE_SCORE, _DOUBTFUL_SCORE, _LOOKALIKE_SCORE = 0.7, 0.5, 0.15
_MAX_LOOKALIKES = 12  # from one photo
_SHAPELESS_TRUST = 0.3
_MIN_CLUTTER_PX = 48


class Teacher:
    def __init__(self, bundle: Path | None = None, turns: int = 1) -> None:
        """Each aircraft is seen level and at `turns` angles to either side, each of them also mirrored."""
        self._estimator = Estimator(bundle)
        self._views = list(product((False, True), _TURN_STEP * np.arange(-turns, turns + 1)))

    def find_boxes(self, photo: np.ndarray) -> list[AircraftLabel]:
        """Every aircraft of the photo; or none if one is in doubt, since a missed one would be taught as background."""
        found = self._estimator.predict(photo, min_score=_DOUBTFUL_SCORE).aircraft
        sure = all(aircraft.score >= _SURE_SCORE for aircraft in found)
        return [AircraftLabel(np.array(aircraft.box.xyxy)) for aircraft in found] if sure else []

    def find_lookalikes(self, photo: np.ndarray, aircraft: tuple[AircraftLabel, ...]) -> list[AircraftLabel]:
        """The detector's wrong proposals: all of them in a photo without aircraft, and otherwise shapeless clutter."""
        options = Options(min_score=math.sqrt(_LOOKALIKE_SCORE), detector_scale=1 if aircraft else 2)
        job, size = self._estimator.prepare(photo, options), self._estimator.bundle.manifest.detector_input
        proposed = [own.box for own in detect(self._estimator.backend, [job], size)[0][:_MAX_LOOKALIKES]]
        return [AircraftLabel(box) for box in proposed if not aircraft or self._is_no_aircraft(photo, box, aircraft)]

    def _is_no_aircraft(self, photo: np.ndarray, box: np.ndarray, aircraft: tuple[AircraftLabel, ...]) -> bool:
        labelled = np.array([label.box for label in aircraft])
        inside = boxes.shared_area(labelled, box) > 0.8 * boxes.area(box)
        if boxes.iou(labelled, box).max() > 0.2 or (inside & [label.loose for label in aircraft]).any():
            return False
        # Aircraft in the background often go unlabelled, so only what is large and shows no keypoints is taken.
        if boxes.long_side(box) < _MIN_CLUTTER_PX:
            return False
        return bool(self._sight([Look(Frame(photo), box.reshape(2, 2))]).trust.mean() < _SHAPELESS_TRUST)

    def add_pose(self, photo: np.ndarray, label: AircraftLabel) -> AircraftLabel | None:
        """The label with keypoints and an attitude, or None if the views disagree or no airframe has that shape."""
        side = boxes.long_side(label.box)
        if side < _MIN_SIDE_PX or label.difficult:
            return None
        frame = Frame(photo)
        seen = self._sight([Look(frame, label.rough_outline(), *view) for view in self._views])
        attitudes = solve(seen, np.tile(label.box, (len(self._views), 1)), self._estimator.bundle.shapes).attitude
        agreeing = rotations.angle_between(attitudes[:, None], attitudes) < _AGREEMENT
        typical = int(agreeing.sum(1).argmax())
        if agreeing[typical].sum() < _AGREEING_SHARE * len(self._views):
            return None
        points = np.median(seen.points, axis=0)
        trust, visible, present = seen.trust.mean(0), seen.visible.mean(0), seen.present.mean(0)
        if trust.mean() < _SHAPELESS_TRUST:
            return None
        shape = self._estimator.bundle.shapes[[USUAL_SIZE if seen.size is None else seen.size.mean(0).argmax()]]
        start = least_squares_quaternion(attitudes[None], agreeing[[typical]])
        [attitude], _, [disputed], _ = fit_airframe(shape, points[None], trust[None], label.box[None], start)
        misfits, given = disputed & (present > 0.5), label.any_attitude
        if misfits.sum() > _MAX_MISFITS:
            return None
        if given is not None and rotations.angle_between(given, attitude) > _COARSE_AGREEMENT:
            return None
        if label.view and not label.view.agrees_with(attitude):
            return None
        conditions = [present < 0.1, (present < 0.9) | misfits | (trust < _SURE_POINT), visible > 0.5]
        states = np.select(
            conditions, [PointState.ABSENT, PointState.UNLABELLED, PointState.VISIBLE], PointState.HIDDEN
        )
        return replace(
            label, points=points, states=states, attitude=attitude if label.attitude is None else label.attitude
        )

    def _sight(self, looks: list[Look]) -> Sightings:
        return sight(self._estimator.backend, looks, self._estimator.bundle.manifest.pose_input)
