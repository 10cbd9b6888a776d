"""Where an aircraft of the feed is and how it moves, from reports that are late, stale and at times wild.

Vectors are metres north, east and down from the camera.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import median
from typing import NamedTuple

import numpy as np
import pymap3d
from numpy.typing import ArrayLike

from airpose.options import Place
from airpose.world.traffic import Report

GROUND_BELOW_CAMERA_M, _GROUND_SIGMA_M = (
    20.0,
    25.0,
)  # the field's height is unknown, but a camera is on a mast or a tower
PRESSURE_SIGMA_M, SATELLITE_SIGMA_M = 85.0, 45.0  # the day's weather; the ellipsoid's distance from sea level
_UNKNOWN_SIGMA_M = 1500.0
_WINDOW_S = 4.0
_MAX_AGE_S, _MAX_PARKED_AGE_S = 15.0, 60.0
_TIMING_S = 0.5  # by which a place's time is off
_SPREAD_AS_GOOD = 60.0  # square seconds
_TAXI_M_S = 40.0


class Flight(NamedTuple):
    place: np.ndarray  # (3,)
    velocity: np.ndarray  # (3,) a second
    on_ground: bool
    height_sigma_m: float
    age_s: float  # of the nearest place that was heard
    velocity_sigma: float  # across its path; along it, a tenth of its speed is added


def offsets_of(latitude_deg: ArrayLike, longitude_deg: ArrayLike, altitude_m: ArrayLike, camera: Place) -> np.ndarray:
    """(..., 3), with the Earth's curve."""
    return np.stack(pymap3d.geodetic2ned(*np.broadcast_arrays(latitude_deg, longitude_deg, altitude_m), *camera), -1)


def place_of(offset: np.ndarray, camera: Place) -> Place:
    return Place(*map(float, pymap3d.ned2geodetic(*offset.tolist(), *camera)))


def distinct_places(reports: Sequence[Report]) -> list[Report]:
    """Each place once, from when it was first heard. Not every feed says that a repeated one is old."""
    pairs = zip(reports, [None, *reports], strict=False)
    return [own for own, last in pairs if last is None or own[2:4] != last[2:4]]


def flight_at(reports: Sequence[Report], time: float, camera: Place) -> Flight | None:
    """None if its places are too old to say."""
    fixes = distinct_places(reports)
    ages = np.array([own.placed_at for own in fixes]) - time
    level = offsets_of([own.latitude_deg for own in fixes], [own.longitude_deg for own in fixes], camera[2], camera)
    age_s = float(abs(ages).min())
    weights = np.exp(-(abs(ages) - age_s) / _WINDOW_S)
    middle, mean = weights @ ages / weights.sum(), weights @ level / weights.sum()
    spread = weights @ (ages - middle) ** 2
    velocity = (weights * (ages - middle)) @ (level - mean) / (spread + 0.05)
    nearest = min(reports, key=lambda own: abs(own.at - time))
    velocity_sigma = 0.7 + 6 / math.sqrt(spread + 0.05) + 0.15 * age_s
    # On the ground, many feeds go on repeating the last speed in the air.
    if nearest.velocity and not nearest.on_ground:
        told, timing_sigma = (
            np.array(nearest.velocity),
            _TIMING_S * math.hypot(*velocity[:2]) / math.sqrt(spread + 0.05),
        )
        if spread < 2 or math.dist(told, velocity[:2]) < 3 * timing_sigma + 0.15 * math.hypot(*told):
            # The places give the better direction once there are enough of them, and never the better speed.
            direction = told + velocity[:2] * spread / _SPREAD_AS_GOOD
            velocity[:2] = direction * math.hypot(*told) / (math.hypot(*direction) + 1e-9)
            velocity_sigma = 1.6 + 0.15 * age_s
    speed = math.hypot(*velocity[:2])
    if age_s > (_MAX_AGE_S if speed > 5 else _MAX_PARKED_AGE_S):
        return None
    altitude_m, climb, sigma_m, on_ground = _height(reports, time, speed, camera)
    place = mean - velocity * middle
    place[2] -= altitude_m - camera.altitude_m
    velocity[2] = -climb
    return Flight(place, velocity, on_ground, sigma_m, age_s, velocity_sigma)


def is_wild(report: Report, speed: float, camera: Place) -> bool:
    """Whether it claims an altitude at which nothing flies so slowly, or one far under the ground."""
    height_m = (report.altitude_m or 0) - camera.altitude_m
    return not -2500 < height_m < 1500 + 90 * max(speed - _TAXI_M_S, 0)


def _height(reports: Sequence[Report], time: float, speed: float, camera: Place) -> tuple[float, float, float, bool]:
    """The altitude, the climb, the altitude's error, and whether it is on the ground."""
    usable = (
        own for own in reports if own.on_ground or (own.altitude_m is not None and not is_wild(own, speed, camera))
    )
    nearest, ground_m = (
        sorted(usable, key=lambda own: abs(own.at - time))[:7],
        camera.altitude_m - GROUND_BELOW_CAMERA_M,
    )
    if not nearest and speed > _TAXI_M_S:
        return ground_m, 0, _UNKNOWN_SIGMA_M, False
    if not nearest or 2 * sum(own.on_ground for own in nearest[:3]) > len(nearest[:3]):
        # A feed may call it "ground" some seconds before it lands, and after it has lifted off.
        return ground_m, 0, _GROUND_SIGMA_M + 0.3 * speed, True
    flying = [own for own in nearest if not own.on_ground]
    climb = median([own.climb for own in flying if own.climb is not None] or _slopes(flying))
    altitudes = [(own.altitude_m or 0) + climb * (time - own.at) for own in flying]
    altitude_m = median(altitudes)
    scatter_m = median(abs(own - altitude_m) for own in altitudes)
    return (
        altitude_m,
        climb,
        math.hypot(SATELLITE_SIGMA_M if flying[0].by_satellite else PRESSURE_SIGMA_M, 2 * scatter_m),
        False,
    )


def _slopes(flying: Sequence[Report]) -> list[float]:
    pairs = (pair for pair in combinations(flying, 2) if abs(pair[0].at - pair[1].at) > 1.5)
    return [((one.altitude_m or 0) - (other.altitude_m or 0)) / (one.at - other.at) for one, other in pairs] or [0]
