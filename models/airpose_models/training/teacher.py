"""A slow, careful labeller: a bundle's answers over several views of a photo, checked against the airframe fit."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from airpose import Estimator, Options, boxes, crops, detection, rotations
from airpose.airframe_fit import fit_airframe
from airpose.keypoints import MIRROR_ORDER
from airpose.poses import Pose
from airpose_models.data.labels import AircraftLabel, PointState, mirror_and_turn

_TURNS = np.radians([-7, 0, 7])
_MIN_SIDE_PX = 160  # below this, every view tends to make the same mistake, and their agreement proves nothing
_AGREEMENT = math.radians(15)
_COARSE_AGREEMENT = math.radians(40)
_MAX_REPAIRS = 3
_SURE_SCORE, _DOUBTFUL_SCORE, _LOOKALIKE_SCORE = 0.7, 0.5, 0.15
_MAX_LOOKALIKES = 8  # from one search of one photo
_SHAPELESS_TRUST = 0.3


class Teacher:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def find_boxes(self, photo: np.ndarray) -> list[AircraftLabel]:
        """Every aircraft of the photo; or none if one is in doubt, since a missed one would be taught as background."""
        found = self._estimator.predict(photo, min_score=_DOUBTFUL_SCORE).aircraft
        sure = all(aircraft.score >= _SURE_SCORE for aircraft in found)
        return [AircraftLabel(np.array(aircraft.box.xyxy)) for aircraft in found] if sure else []

    def find_lookalikes(self, photo: np.ndarray, aircraft: tuple[AircraftLabel, ...]) -> list[AircraftLabel]:
        """The detector's wrong proposals: all of them in a photo without aircraft, and otherwise shapeless clutter."""
        width, height = self._estimator.bundle.manifest.detector_input
        wrong = []
        for scale in (1,) if aircraft else (1, 2):
            [proposals] = detection.propose(
                self._estimator.backend, [photo], [_LOOKALIKE_SCORE], (scale * width, scale * height)
            )
            wrong += [
                box
                for box, _ in proposals[:_MAX_LOOKALIKES]
                if not aircraft or self._is_no_aircraft(photo, box, aircraft)
            ]
        return [AircraftLabel(box) for box in wrong]

    def _is_no_aircraft(self, photo: np.ndarray, box: np.ndarray, aircraft: tuple[AircraftLabel, ...]) -> bool:
        labelled = np.array([label.box for label in aircraft])
        inside = boxes.shared_area(labelled, box) > 0.8 * boxes.area(box)
        if boxes.iou(labelled, box).max() > 0.2 or (inside & [label.loose for label in aircraft]).any():
            return False
        # Aircraft in the background often go unlabelled, so only what shows no keypoints is taken.
        [[pose]] = self._estimator.find_poses([photo], [Options.checked(boxes=[box.tolist()])])
        return bool(pose.sighting.trust.mean() < _SHAPELESS_TRUST)

    def add_pose(self, photo: np.ndarray, label: AircraftLabel) -> AircraftLabel | None:
        """The label with keypoints and an attitude, or None if the views disagree or no airframe has that shape."""
        side = (label.box[2:] - label.box[:2]).max()
        if side < _MIN_SIDE_PX:
            return None
        views, all_flags, poses = zip(*self._views(photo, label), strict=True)
        attitudes = np.array([view.attitude for view in views])
        agreeing = rotations.angle_between(attitudes[:, None], attitudes) < _AGREEMENT
        typical = int(agreeing.sum(1).argmax())
        if agreeing[typical].sum() < len(views) - 1:
            return None
        points = np.median([view.points for view in views], axis=0)
        trust, visible, present = np.mean(all_flags, axis=0).T
        shape = self._estimator.bundle.shapes[poses[typical].sighting.outputs["size"].argmax()]
        fit = fit_airframe(shape, points, trust, label.box, attitudes[typical])
        misfits = fit.disputed & (present > 0.5)
        given = label.any_attitude
        if misfits.sum() > _MAX_REPAIRS or (
            given is not None and rotations.angle_between(given, fit.attitude) > _COARSE_AGREEMENT
        ):
            return None
        points[misfits] = fit.points[misfits]
        conditions = [present < 0.1, present < 0.9, visible > 0.5]
        states = np.select(
            conditions, [PointState.ABSENT, PointState.UNLABELLED, PointState.VISIBLE], PointState.HIDDEN
        )
        return replace(
            label, points=points, states=states, attitude=fit.attitude if label.attitude is None else label.attitude
        )

    def _views(self, photo: np.ndarray, label: AircraftLabel) -> list[tuple[AircraftLabel, np.ndarray, Pose]]:
        """From each mirror and turn, brought back to the photo: the label, and (14, 3) trust, visible and present."""
        extent = label.box[2:] - label.box[:2]
        scale = min(1.0, 400 / extent.max())
        size = (math.ceil(1.7 * scale * extent.max()),) * 2
        centring = crops.scaling(scale, (label.box[:2] + label.box[2:]) / 2)
        found = []
        for mirror, turn in product((False, True), _TURNS):
            view_from_photo = crops.scaling(1, target=np.divide(size, 2)) @ mirror_and_turn(mirror, turn) @ centring
            box = label.moved(view_from_photo, label.rough_outline()).box
            view = crops.warp(photo, view_from_photo, size)
            [[pose]] = self._estimator.find_poses([view], [Options.checked(boxes=[box.tolist()])])
            seen = AircraftLabel(box, pose.sighting.points, attitude=pose.attitude)
            flags = np.column_stack([pose.sighting.trust, pose.sighting.outputs["keypoints"][:, 3:]])
            found.append(
                (
                    seen.moved(np.linalg.inv(view_from_photo), box.reshape(2, 2)),
                    flags[MIRROR_ORDER] if mirror else flags,
                    pose,
                )
            )
        return found
