"""One aircraft over time."""

import math

import numpy as np

from airpose.geometry import boxes, camera, rotations
from airpose.geometry.crops import Size
from airpose.keypoints import KEYPOINTS, MIRROR_ORDER
from airpose.options import Options
from airpose.pipeline.report import rotation_fields, world_fields
from airpose.results import Aircraft, Attitude, Keypoint, TrackedAircraft
from airpose.tracking.attitude_filter import AttitudeFilter, Filtered

_VELOCITY_S, _EXTENT_S, _UNCERTAINTY_S = 0.15, 0.06, 0.3  # the time constants of their smoothing
_JITTER_SHARE = 0.3  # of a frame's uncertainty; the rest is an error that the next frame repeats
_JITTER_DEG = (2.0, 25.0)
_CLEAR_DEG = 15.0
_MAX_TURN_DEG = 60.0  # while it is unseen, beyond the uncertainties of both readings


class Track:
    def __init__(self, aircraft: Aircraft, time_s: float) -> None:
        box = np.array(aircraft.box.xyxy)
        self.id: int | None = None  # until it is confirmed
        self.seen_at, self.sightings, self.evidence = time_s, 0, 0.0
        self.centre, self._extent, self._velocity = boxes.centre(box), box[2:] - box[:2], np.zeros(2)
        self.filter, self.detector_score = AttitudeFilter(), 0.0
        self._uncertainty_deg = aircraft.attitude.uncertainty_deg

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
        apart = math.degrees(self.filter.angle_to_nearest(_readings(aircraft.attitude)[0]))
        return apart < _MAX_TURN_DEG + min(self._uncertainty_deg, 30) + aircraft.attitude.uncertainty_deg

    def see(self, aircraft: Aircraft, time_s: float) -> Filtered:
        box, elapsed, attitude = np.array(aircraft.box.xyxy), time_s - self.seen_at, aircraft.attitude
        self.sightings, self.detector_score = self.sightings + 1, aircraft.detector_score or 0.0

        def gain(time_constant_s: float) -> float:
            return 1 - math.exp(-elapsed / time_constant_s)

        if elapsed > 0:
            velocity = (boxes.centre(box) - self.centre) / elapsed
            self._velocity += (velocity - self._velocity) * max(gain(_VELOCITY_S), 1 / self.sightings)
        self._extent += (box[2:] - box[:2] - self._extent) * max(gain(_EXTENT_S), 0.3)
        self._uncertainty_deg += (attitude.uncertainty_deg - self._uncertainty_deg) * gain(_UNCERTAINTY_S)
        self.centre, self.seen_at = boxes.centre(box), time_s

        readings, weights = _readings(attitude)
        jitter = np.radians(np.clip(_JITTER_SHARE * attitude.uncertainty_deg, *_JITTER_DEG))
        # One clear frame says more of which reading is right than many vague ones.
        clarity = min(1.0, _CLEAR_DEG / max(attitude.uncertainty_deg, 1)) ** 2
        return self.filter.update(elapsed, readings, clarity * weights, jitter)

    def report(self, aircraft: Aircraft, filtered: Filtered, image_size: Size, options: Options) -> TrackedAircraft:
        rival, probability = filtered.alternative or (filtered.attitude, 0.0)
        best, second = rotation_fields(np.array([filtered.attitude, rival]))
        alternative = second | {"probability": round(probability, 3)} if probability else None
        # With a strong rival, nine times in ten must reach as far as it does.
        apart = math.degrees(rotations.angle_between(filtered.attitude, rival)) if probability > 0.25 else 0.0
        roll, pitch, yaw = np.degrees(filtered.rates).round(2).tolist()
        direction = camera.bearing_and_elevation_deg(np.array(aircraft.box.xyxy), image_size, options)
        changes = {
            "track_id": self.id,
            "keypoints": _on_the_right_sides(aircraft, filtered.attitude),
            "attitude": best
            | {"uncertainty_deg": round(max(self._uncertainty_deg, apart), 1), "alternative": alternative},
            "world_attitude": world_fields(filtered.attitude, camera.world_from_camera(options)),
            "rates": {"yaw_deg_s": yaw, "pitch_deg_s": pitch, "roll_deg_s": roll},
            "bearing_deg": direction and round(direction[0], 3),
            "elevation_deg": direction and round(direction[1], 3),
        }
        return TrackedAircraft.model_validate(vars(aircraft) | changes)


def _readings(attitude: Attitude) -> tuple[np.ndarray, np.ndarray]:
    """Quaternions (R, 4), likeliest first, and their probabilities (R,)."""
    if rival := attitude.alternative:
        return np.array([attitude.quaternion.wxyz, rival.quaternion.wxyz]), np.array(
            [1 - rival.probability, rival.probability]
        )
    return np.array([attitude.quaternion.wxyz]), np.ones(1)


def _on_the_right_sides(aircraft: Aircraft, attitude: np.ndarray) -> dict[str, Keypoint | None]:
    """With left and right swapped, if this frame read the silhouette the other way round than the filter does."""
    own_wing, wing = rotations.to_matrix(np.array([aircraft.attitude.quaternion.wxyz, attitude]))[:, 1:, 1]
    if own_wing @ wing > -0.05:
        return aircraft.keypoints
    return {name: aircraft.keypoints[KEYPOINTS[twin]] for name, twin in zip(KEYPOINTS, MIRROR_ORDER, strict=True)}
