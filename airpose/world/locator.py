"""Gives each tracked aircraft its identity, its position and its crab angle."""

import math

import numpy as np

from airpose.geometry import camera
from airpose.options import Options, Place
from airpose.results import Position, TrackedAircraft, TrackedResult
from airpose.tracking import Tracker
from airpose.tracking.track import extent_of
from airpose.tracking.tracker import is_whole
from airpose.tracking.trend import diagonal_error, diagonal_of
from airpose.world.flights import place_of
from airpose.world.matching import Match, Sighted, match_tracks
from airpose.world.traffic import Traffic

_MATCH_EVERY_S = 0.25
_ANGLE_GAIN = 0.3
_MIN_SPEED_M_S = 5.0  # anything slower has no steady track, and may be pushed backwards
_PITCH_SIGMA = math.radians(0.8)


class Locator:
    def __init__(self, tracker: Tracker, traffic: Traffic | None) -> None:
        self._tracker, self._traffic, self._matched_at = tracker, traffic, -math.inf
        self._tracks: dict[int, Sighted] = {}

    def is_unlisted(self, track_id: int) -> bool:
        """Whether a working feed has nothing that could be this track."""
        return track_id in self._tracks and self._tracks[track_id].is_unlisted

    def locate(self, result: TrackedResult, options: Options, time: float) -> None:
        """In place, for a frame of this Unix time."""
        size, alive = (result.image.width, result.image.height), self._tracker.tracks
        place, lens = options.place, camera.Lens.of(options, size)
        if place is None or lens is None or options.camera_heading_deg is None:
            self._tracks = {}
            return
        self._tracks = {number: self._tracks.get(number) or Sighted() for number in alive}
        for aircraft in result.aircraft:
            self._note(aircraft, lens, time)
        if self._traffic and not 0 <= time - self._matched_at < _MATCH_EVERY_S and self._tracks:
            self._matched_at, is_heard = time, self._traffic.is_heard_at(time)
            match_tracks(self._tracks, self._traffic.near(place, time) if is_heard else [], place)
            for number, track in self._tracks.items():
                track.is_unlisted &= is_heard
                alive[number].course = _course(track.match)
        for aircraft in result.aircraft:
            _fill_in(aircraft, self._tracks[aircraft.track_id], place, time)

    def _note(self, aircraft: TrackedAircraft, lens: camera.Lens, time: float) -> None:
        track, box = self._tracks[aircraft.track_id], aircraft.box
        per_pixel = lens.angle_of(1, ((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2))
        angle, diagonal = per_pixel * extent_of(aircraft), diagonal_of(box)
        track.angle += (angle - track.angle) * (_ANGLE_GAIN if track.angle else 1)
        if is_whole(aircraft, lens.size):
            track.add(time, *_direction(aircraft), angle, diagonal * per_pixel, diagonal_error(diagonal))
            track.size_votes.add(aircraft)


def _direction(aircraft: TrackedAircraft) -> tuple[float, float]:
    return math.radians(aircraft.bearing_deg or 0), math.radians(aircraft.elevation_deg or 0)


def _course(match: Match | None) -> np.ndarray | None:
    if match is None or (speed := np.linalg.norm(match.flight.velocity)) < _MIN_SPEED_M_S:
        return None
    return match.flight.velocity / speed


def _fill_in(aircraft: TrackedAircraft, track: Sighted, camera_place: Place, time: float) -> None:
    bearing, elevation = _direction(aircraft)
    if match := track.match:
        flight = match.flight
        offset = flight.place + flight.velocity * (time - match.time)
        # The picture gives the height of a near aircraft far better than the air's pressure does.
        distance = math.hypot(*offset[:2])
        pictured_sigma = _PITCH_SIGMA * distance + 0.05 * distance * abs(math.tan(elevation)) + 1
        share = 1 / (1 + (pictured_sigma / flight.height_sigma_m) ** 2)
        offset[2] += share * (-distance * math.tan(elevation) - offset[2])
        aircraft.identity = match.heard.identity
        if aircraft.world_attitude and _course(match) is not None:
            over_ground = math.degrees(math.atan2(flight.velocity[1], flight.velocity[0]))
            aircraft.crab_deg = round(math.remainder(aircraft.world_attitude.heading_deg - over_ground, 360), 1)
    else:
        offset = camera.direction_of(bearing, elevation) * math.exp(track.size_votes.log_extent()[0]) / track.angle
    place = place_of(offset, camera_place)
    aircraft.position = Position(
        latitude_deg=round(place.latitude_deg, 6),
        longitude_deg=round(place.longitude_deg, 6),
        altitude_m=round(place.altitude_m, 1),
        range_m=round(math.hypot(*offset), 1),
        source="traffic" if match else "size",
    )
