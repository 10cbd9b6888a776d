"""One aircraft over time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airpose.attitude import priors
from airpose.geometry import boxes, camera, rotations
from airpose.geometry.crops import Size
from airpose.keypoints import KEYPOINTS, MIRROR_ORDER
from airpose.pipeline.attitudes import Reading, attitude_fields
from airpose.results import Aircraft, Keypoint, TrackedAircraft
from airpose.tracking.attitude_filter import AttitudeFilter, Filtered
from airpose.tracking.motion import Motion
from airpose.tracking.trend import diagonal_of

_VELOCITY_S, _EXTENT_S, _UNCERTAINTY_S = 0.15, 0.06, 0.3  # the time constants of their smoothing
_JITTER_SHARE = 0.3  # of a frame's uncertainty; the rest is an error that the next frame repeats
_JITTER_DEG = (2.0, 25.0)
_CLEAR_DEG = 15.0
_FAR_PX, _END_ON = 150, 0.6
_UNTURNED = np.array([1.0, 0, 0, 0])
_MAX_TURN_DEG = 60.0  # while it is unseen, beyond the uncertainties of both readings


class Viewpoint(NamedTuple):
    """What is known of the camera at one frame."""

    lens: camera.Lens | None = None
    world_from_camera: np.ndarray | None = None


class Track:
    def __init__(self, aircraft: Aircraft, time_s: float) -> None:
        box = np.array(aircraft.box.xyxy)
        self.id: int | None = None  # until it is confirmed
        self.seen_at, self.sightings, self.missed_frames, self.evidence = time_s, 0, 0, 0.0
        self.centre, self._extent, self._velocity = boxes.centre(box), box[2:] - box[:2], np.zeros(2)
        self.filter, self.detector_score = AttitudeFilter(), 0.0
        self._uncertainties_deg = _uncertainties_deg(aircraft)
        self.motion = Motion(self.centre, diagonal_of(aircraft.box))
        self._camera_from_sight, self._world_from_sight = _UNTURNED, np.eye(3)
        self.is_far_and_end_on = False  # then only its growth tells whether it comes or goes
        self.course: np.ndarray | None = None  # (3,) north, east and down: its direction of flight, if that is known

    def expected_box(self, time_s: float) -> np.ndarray:
        centre = self.centre + self._velocity * (time_s - self.seen_at)
        return np.concatenate([centre - self._extent / 2, centre + self._extent / 2])

    def slack_px(self, time_s: float) -> float:
        """How far from the expected place the aircraft may be."""
        unseen_s = time_s - self.seen_at
        return max(self._extent.max(), 16) * (0.8 + min(unseen_s, 1)) + 0.5 * math.hypot(*self._velocity) * unseen_s

    def is_leaving(self, time_s: float, image_size: Size) -> bool:
        """Whether its motion takes part of it over an edge of the picture."""
        box = self.expected_box(time_s)
        return bool(
            (
                ((box[:2] < 1) & (self._velocity < 0)) | ((box[2:] > np.subtract(image_size, 1)) & (self._velocity > 0))
            ).any()
        )

    def could_have_turned_to(self, aircraft: Aircraft) -> bool:
        readings = [own.quaternion.wxyz for own in (aircraft.attitude, aircraft.attitude.alternative) if own]
        apart = math.degrees(self.filter.angle_to_nearest(np.array(readings)))
        return apart < _MAX_TURN_DEG + min(self._uncertainties_deg[0], 30) + aircraft.attitude.uncertainty_deg

    def see(self, aircraft: Aircraft, time_s: float, viewpoint: Viewpoint) -> Filtered:
        box, elapsed, attitude = np.array(aircraft.box.xyxy), time_s - self.seen_at, aircraft.attitude
        self.sightings, self.detector_score = self.sightings + 1, aircraft.detector_score or 0.0

        def gain(time_constant_s: float) -> float:
            return 1 - math.exp(-elapsed / time_constant_s)

        if elapsed > 0:
            velocity = (boxes.centre(box) - self.centre) / elapsed
            self._velocity += (velocity - self._velocity) * max(gain(_VELOCITY_S), 1 / self.sightings)
        self._extent += (box[2:] - box[:2] - self._extent) * max(gain(_EXTENT_S), 0.3)
        self._uncertainties_deg += (_uncertainties_deg(aircraft) - self._uncertainties_deg) * gain(_UNCERTAINTY_S)
        self.centre, self.seen_at = boxes.centre(box), time_s

        self._camera_from_sight = viewpoint.lens.camera_from_sight(self.centre) if viewpoint.lens else _UNTURNED
        rival = attitude.alternative
        best, second = self._in_sight([attitude.quaternion.wxyz, (rival or attitude).quaternion.wxyz])
        readings, weights = priors.readings_of(best, second, rival.probability if rival else 0, extent_of(aircraft))
        jitter = math.radians(min(max(_JITTER_SHARE * attitude.uncertainty_deg, _JITTER_DEG[0]), _JITTER_DEG[1]))
        # One clear frame says more of which reading is right than many vague ones.
        clarity = min(1.0, _CLEAR_DEG / max(attitude.uncertainty_deg, 1)) ** 2
        known = self._known(viewpoint.world_from_camera)
        filtered = self.filter.update(
            elapsed,
            rotations.compose(self._camera_from_sight, readings),
            clarity * weights,
            jitter,
            lambda hypotheses: priors.plausibility(self._in_sight(hypotheses), known),
        )
        along_sight = rotations.to_matrix(filtered.attitude)[:, 0] @ rotations.to_matrix(self._camera_from_sight)[:, 0]
        self.is_far_and_end_on = extent_of(aircraft) < _FAR_PX and abs(along_sight) > _END_ON
        return filtered

    def _in_sight(self, camera_from_body: ArrayLike) -> np.ndarray:
        return rotations.compose(rotations.inverse(self._camera_from_sight), camera_from_body)

    def _known(self, world_from_camera: np.ndarray | None) -> priors.Known:
        if world_from_camera is None:
            return priors.Known(None, self.motion.drift, self.motion.growth)
        self._world_from_sight = axes = rotations.to_matrix(
            rotations.compose(world_from_camera, self._camera_from_sight)
        )
        return priors.Known(
            axes[2], self.motion.drift, self.motion.growth, None if self.course is None else self.course @ axes
        )

    def report(self, aircraft: Aircraft, filtered: Filtered, viewpoint: Viewpoint) -> TrackedAircraft:
        """Of the frame that it saw last."""
        rival, probability = filtered.alternative or (filtered.attitude, 0.0)
        in_sight, (whole, *by_axis) = self._in_sight([filtered.attitude, rival]), self._uncertainties_deg.tolist()
        # With a strong rival, nine times in ten must reach as far as it does.
        apart = math.degrees(rotations.angle_between(filtered.attitude, rival)) if probability > 0.25 else 0.0
        reading = Reading(max(whole, apart), by_axis, float(probability))
        [fields] = attitude_fields(in_sight[None], [reading], [(self._camera_from_sight, viewpoint.world_from_camera)])
        roll, pitch, yaw = np.degrees(filtered.rates).round(2).tolist()
        bearing = elevation = None
        if viewpoint.world_from_camera is not None:
            bearing, elevation = np.degrees(camera.bearing_and_elevation(self._world_from_sight[:, 0])).tolist()
            bearing, elevation = round(bearing % 360, 3) % 360, round(elevation, 3)
        changes = {
            "track_id": self.id,
            "keypoints": _on_the_right_sides(aircraft, filtered.attitude),
            "rates": {"yaw_deg_s": yaw, "pitch_deg_s": pitch, "roll_deg_s": roll},
            "bearing_deg": bearing,
            "elevation_deg": elevation,
        }
        return TrackedAircraft.model_validate(vars(aircraft) | fields | changes)


def extent_of(aircraft: Aircraft) -> float:
    """`extent_px`; or the box's long side, for a result that lacks it."""
    box = aircraft.box
    return max(aircraft.extent_px or max(box.x2 - box.x1, box.y2 - box.y1), 1)


def _uncertainties_deg(aircraft: Aircraft) -> np.ndarray:
    """(4,): of the whole attitude, and about each of the body's axes."""
    whole = aircraft.attitude.uncertainty_deg
    return np.array([whole, *(aircraft.attitude.axis_uncertainty_deg or [whole] * 3)], float)


def _on_the_right_sides(aircraft: Aircraft, attitude: np.ndarray) -> dict[str, Keypoint | None]:
    """With left and right swapped, if this frame read the silhouette the other way round than the filter does."""
    if not priors.swaps_sides(np.array(aircraft.attitude.quaternion.wxyz), attitude):
        return aircraft.keypoints
    return {name: aircraft.keypoints[KEYPOINTS[twin]] for name, twin in zip(KEYPOINTS, MIRROR_ORDER, strict=True)}
