"""The true paths that a tower's video is drawn along: smoothed from a recorded feed, or made up with a feed to match.

Places are metres north, east and down from the camera.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from airpose.geometry import rotations
from airpose.options import Place
from airpose.world.feed import Recording
from airpose.world.flights import GROUND_BELOW_CAMERA_M, distinct_places, is_wild, offsets_of, place_of
from airpose.world.traffic import FOOT_M, KNOT_M_S, Report, Traffic

_STEP_S, _SMOOTHING_S, _MARGIN_S = 0.25, 3.5, 120.0
_GRAVITY = 9.81
_WHEELS_M = 3.0  # from the ground to the middle of the body
_ANGLE_OF_ATTACK = math.radians(5)
_MAX_RANGE_M = 25_000


@dataclass(frozen=True)
class FlightPath:
    address: str | None  # None if it sends nothing
    times: np.ndarray  # (N,) Unix times
    places: np.ndarray  # (N, 3)
    kind: str | None = None  # of a generated airframe
    crab_deg: float = 0.0

    def at(self, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its place, its velocity and its attitude in the world. It banks as its turn needs, and rocks a little."""
        before, now, after = np.array(
            [np.interp(time + np.array([-2, 0, 2]), self.times, own) for own in self.places.T]
        ).T
        velocity, acceleration = (after - before) / 4, (after + before - 2 * now) / 4
        speed, track = math.hypot(*velocity[:2]), math.atan2(velocity[1], velocity[0])
        flying = min(max((GROUND_BELOW_CAMERA_M - _WHEELS_M - now[2]) / 6, 0), 1)
        pitch = math.atan2(-velocity[2], speed + 1) + _ANGLE_OF_ATTACK
        roll = math.atan(acceleration[:2] @ [-math.sin(track), math.cos(track)] / _GRAVITY) + 0.04 * math.sin(
            0.9 * time
        )
        angles = [track + flying * math.radians(self.crab_deg), flying * pitch, flying * roll]
        return now, velocity, rotations.from_euler(angles)


def recorded_paths(
    recording: Recording, start: float, end: float, camera: Place, rng: np.random.Generator
) -> Iterator[FlightPath]:
    traffic, reports = Traffic(), dict[str, dict[float, Report]]()
    for document in recording.between(start - _MARGIN_S, end + _MARGIN_S):
        traffic.add(document)
    for time in np.arange(start - _MARGIN_S, end + _MARGIN_S + 20, 20).tolist():
        for heard in traffic.near(camera, time, _MAX_RANGE_M):
            reports.setdefault(heard.address, {}).update((report.at, report) for report in heard.reports)
    for address, by_time in sorted(reports.items()):
        if len(fixes := distinct_places(own := [by_time[time] for time in sorted(by_time)])) >= 4:
            times = np.arange(fixes[0].placed_at, fixes[-1].placed_at, _STEP_S)
            latitudes, longitudes = np.array([fix[2:4] for fix in fixes]).T
            level = offsets_of(latitudes, longitudes, camera.altitude_m, camera)
            places = _smoothed(np.array([fix.placed_at for fix in fixes]), level, times)
            places[:, 2] += GROUND_BELOW_CAMERA_M - _WHEELS_M - _heights(own, times, places, camera)
            yield FlightPath(address, times, places, crab_deg=rng.uniform(-8, 8))


def _smoothed(heard_at: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A straight line through the values (N, K) around each time."""
    ages = heard_at - times[:, None]
    weights = (1 + (ages / _SMOOTHING_S) ** 2 / 4) ** -4
    weights /= weights.sum(1, keepdims=True)
    middle = np.vecdot(weights, ages, keepdims=True)
    slopes = (weights * (ages - middle)) @ values / (np.vecdot(weights, (ages - middle) ** 2, keepdims=True) + 1e-6)
    return weights @ values - slopes * middle


def _heights(reports: list[Report], times: np.ndarray, places: np.ndarray, camera: Place) -> np.ndarray:
    """Above the ground, which is where the aircraft's lowest altitude was if it also reported being there."""
    speeds = np.interp([own.at for own in reports], times, np.linalg.norm(np.gradient(places, _STEP_S, axis=0), axis=1))
    usable = [
        own
        for own, speed in zip(reports, speeds, strict=True)
        if own.on_ground or (own.altitude_m is not None and not is_wild(own, speed, camera))
    ]
    altitudes = np.array([np.nan if own.on_ground else own.altitude_m for own in usable], float)
    if np.isnan(altitudes).all():
        return np.zeros(len(times))
    ground_m = np.nanmin(altitudes) if np.isnan(altitudes).any() else camera.altitude_m - GROUND_BELOW_CAMERA_M
    heights = np.median(
        np.lib.stride_tricks.sliding_window_view(np.pad(np.nan_to_num(altitudes - ground_m), 3, "edge"), 7), 1
    )
    return np.maximum(_smoothed(np.array([own.at for own in usable]), heights[:, None], times)[:, 0], 0)


def made_up_paths(start: float, seconds: float, heading_deg: float) -> list[FlightPath]:
    """For about 20 s an airliner comes in to land, and a light aircraft that sends nothing turns across the view."""
    elapsed = np.arange(-30, seconds + 10, _STEP_S)
    final = np.array([1900, -450, -105]) + np.outer(elapsed, [-58, 39, 3.66])
    final[:, 2] = np.minimum(final[:, 2], GROUND_BELOW_CAMERA_M - _WHEELS_M)
    turned = (elapsed - 11) * 42 / 310
    circuit = np.column_stack([760 - 310 * np.cos(turned), -310 * np.sin(turned), np.full_like(turned, -62)])
    to_world = rotations.to_matrix(rotations.from_euler([math.radians(heading_deg), 0, 0])).T
    return [
        FlightPath("f00001", start + elapsed, final @ to_world, "airliner", crab_deg=-6),
        FlightPath(None, start + elapsed, circuit @ to_world, "light-high-wing"),
    ]


def feed_of(paths: list[FlightPath], camera: Place, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """A document a second, with the usual flaws: late places, and the air's pressure 150 feet off."""
    for now in np.arange(paths[0].times[0] + 5, paths[0].times[-1] - 2).tolist():
        aircraft = []
        for path in (path for path in paths if path.address):
            age_s = round(rng.uniform(0, 1.2), 1)
            offset, velocity, _ = path.at(now - age_s)
            place = place_of(offset + rng.normal(0, 3, 3), camera)
            own = {"hex": path.address, "flight": "DEMO1   ", "t": "A320", "seen_pos": age_s}
            own |= {"lat": round(place.latitude_deg, 6), "lon": round(place.longitude_deg, 6)}
            own |= {
                "alt_baro": 25 * round((place.altitude_m / FOOT_M + 150) / 25),
                "baro_rate": round(-60 * velocity[2] / FOOT_M),
            }
            track_deg = math.degrees(math.atan2(velocity[1], velocity[0])) % 360
            aircraft.append(own | {"gs": round(math.hypot(*velocity[:2]) / KNOT_M_S, 1), "track": round(track_deg, 1)})
        yield {"now": now, "aircraft": aircraft}
