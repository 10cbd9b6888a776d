"""Says which aircraft of the feed a track is, by its last few seconds.

The direction alone cannot: the camera's heading may be 2 degrees off, and aircraft follow one another on one path. So a
match must also be at the right range, which shows in its size, and in how fast it grows and crosses the view.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from airpose.geometry import camera
from airpose.options import Place
from airpose.tracking.trend import Line, Trend
from airpose.world.flights import Flight, flight_at, offsets_of
from airpose.world.sizes import SizeVotes
from airpose.world.traffic import Heard

_WINDOW_S, _MIN_WINDOW_S, _LONG_S = 7.0, 0.4, 3.0
_HEADING_SIGMA, _PITCH_SIGMA, _ROLL_SIGMA = np.radians([1.8, 0.8, 1.0])
_CLOCK_SIGMA_S, _PLACE_SIGMA_M, _CLIMB_SIGMA = 1.5, 25.0, 2.0
_SPEED_SIGMA = 0.1  # as a share
_SURE_COST, _KEPT_COST, _POSSIBLE_COST = 5.0, 12.0, 16.0  # halves of sums of squared deviations
_HELD_MOTION_COST = 3.0
_MARGIN = 2.5  # of cost, over the next best
_SURE_RANGE, _KEPT_RANGE = 0.36, 0.6  # the log of the range that the picture shows, over the feed's
_SURE_RANGE_SIGMA, _SURE_AFTER_LONG = 0.22, 0.36
_ROUNDS_TO_BE_SURE, _GAIN = 2, 0.25


class Match(NamedTuple):
    heard: Heard
    flight: Flight
    time: float  # Unix time of `flight`


class Sighted:
    """One track, as the matching sees it."""

    def __init__(self) -> None:
        self.trend, self.size_votes = Trend(_WINDOW_S), SizeVotes()
        self.match: Match | None = None
        self.is_unlisted = False  # nothing in the feed could be it
        self.angle = self.error = self._bearing = 0.0
        self._favourite, self._rounds, self._last = "", 0, dict[str, np.ndarray]()

    def add(self, time: float, bearing: float, elevation: float, extent: float, diagonal: float, error: float) -> None:
        """Radians. `error` is that of the diagonal's log in one frame."""
        self._bearing += math.remainder(bearing - self._bearing, math.tau)
        self.error = error
        self.trend.add(time, (self._bearing, elevation, math.log(diagonal), math.log(extent)))

    def steadied(self, pairings: Sequence["_Pairing"]) -> list["_Pairing"]:
        """Blended with the last rounds', so that one lucky or unlucky moment decides nothing."""
        steadied = []
        for pairing in pairings:
            now = np.array([min(pairing.cost, 2 * _POSSIBLE_COST), pairing.log_range])
            last = self._last.get(pairing.match.heard.address, now)
            cost, log_range = (last + _GAIN * (now - last)).tolist()
            steadied.append(pairing._replace(cost=cost, log_range=log_range))
        self._last = {own.match.heard.address: np.array([own.cost, own.log_range]) for own in steadied}
        return steadied

    def favour(self, address: str) -> bool:
        """Whether it has been the favourite for long enough."""
        self._favourite, self._rounds = address, self._rounds + 1 if address == self._favourite else 1
        return bool(address) and self._rounds >= _ROUNDS_TO_BE_SURE


class _Pairing(NamedTuple):
    cost: float
    track: int
    match: Match
    log_range: float
    is_range_known: bool


def match_tracks(tracks: Mapping[int, Sighted], nearby: Sequence[Heard], place: Place) -> None:
    """Sets each track's `match` and `is_unlisted`."""
    latest = np.array([heard.reports[-1][2:4] for heard in nearby]).reshape(-1, 2)
    offsets, pairings = offsets_of(latest[:, 0], latest[:, 1], place.altitude_m, place), list[_Pairing]()
    for number, track in tracks.items():
        line, own = track.trend.line(), []
        if line and line.span_s >= _MIN_WINDOW_S:
            for index in _roughly_there(line, offsets, nearby):
                if flight := flight_at(nearby[index].reports, line.time_s, place):
                    own.append(_paired(number, track, line, Match(nearby[index], flight, line.time_s)))
        pairings += (possible := [pairing for pairing in track.steadied(own) if pairing.cost < _POSSIBLE_COST])
        track.is_unlisted = bool(line) and all(abs(pairing.log_range) > _KEPT_RANGE for pairing in possible)
    held = {track.match.heard.address: number for number, track in tracks.items() if track.match}
    for number, track in tracks.items():
        track.match = _chosen(number, track, pairings, held)


def _chosen(number: int, track: Sighted, pairings: Sequence[_Pairing], held: Mapping[str, int]) -> Match | None:
    """It takes a clear lead to gain an identity, and a rival's clear lead to lose one."""

    def lead(pairing: _Pairing) -> float:
        rivals = (
            other.cost + (2 * _MARGIN if held.get(other.match.heard.address, other.track) != other.track else 0)
            for other in pairings
            if (other.track == number) != (other.match.heard.address == pairing.match.heard.address)
            and abs(other.log_range) < 1.5 * _KEPT_RANGE
        )
        return min(rivals, default=math.inf) - pairing.cost

    own = sorted((pairing for pairing in pairings if pairing.track == number), key=lambda pairing: pairing.cost)
    for pairing in own:
        if held.get(pairing.match.heard.address) == number:
            fits = pairing.cost < _KEPT_COST and abs(pairing.log_range) < _KEPT_RANGE
            return pairing.match if fits and lead(pairing) > -_MARGIN / 2 else None
    best = next((pairing for pairing in own[:1] if pairing.match.heard.address not in held), None)
    sure = best and best.cost < _SURE_COST and best.is_range_known and abs(best.log_range) < _SURE_RANGE
    favourite = best.match.heard.address if best and sure and lead(best) > _MARGIN else ""
    return best.match if track.favour(favourite) and best else None


def _roughly_there(line: Line, offsets: np.ndarray, nearby: Sequence[Heard]) -> list[int]:
    """A quick look at the latest places, which leaves few aircraft to be worked out."""
    bearing, elevation, _, log_angle = line.values.tolist()
    along, across = (
        offsets[:, :2] @ [[math.cos(bearing), -math.sin(bearing)], [math.sin(bearing), math.cos(bearing)]]
    ).T
    moved = np.array([100 + 150 * (abs(heard.reports[-1].placed_at - line.time_s) + 3) for heard in nearby])
    nearest, furthest = (math.cos(elevation) * extent_m / math.exp(log_angle) for extent_m in (4, 130))
    return np.flatnonzero(
        (abs(across) < 0.12 * along + moved) & (along > nearest - moved) & (along < furthest + moved)
    ).tolist()


def _paired(number: int, track: Sighted, line: Line, match: Match) -> _Pairing:
    flight = match.flight
    range_m, speed = float(np.linalg.norm(flight.place)) + 1, float(np.linalg.norm(flight.velocity))
    angles = camera.bearing_and_elevation(flight.place + np.outer([0, -0.05, 0.05], flight.velocity))
    rates = (angles[2] - angles[1] + math.pi) % math.tau * 10 - 10 * math.pi
    level = max(math.cos(angles[0, 1]), 0.05)  # near the zenith, a bearing means little
    growth = -float(flight.place @ flight.velocity) / range_m**2

    late = math.hypot(_CLOCK_SIGMA_S, 0.25 * flight.age_s)
    beside = (_PLACE_SIGMA_M + flight.velocity_sigma * flight.age_s) / range_m
    sigmas = (
        math.hypot(_HEADING_SIGMA, beside / level, late * rates[0]),
        math.hypot(_PITCH_SIGMA, flight.height_sigma_m / range_m, beside, late * rates[1]),
    )
    off = (line.values[:2] - angles[0] + math.pi) % math.tau - math.pi
    cost = float(((off / sigmas) ** 2).sum()) / 2

    # Each of these rates is in inverse proportion to the range, and so is a measure of it.
    jitter, swing = track.error * line.slope_error, math.hypot(*rates)
    wrong_height = swing * flight.height_sigma_m / range_m * (1 - level) + abs(growth) * flight.height_sigma_m / range_m
    expected = np.array([*rates, growth])
    noise = np.array(
        [
            math.hypot(jitter * track.angle, flight.velocity_sigma / range_m) / level,
            math.hypot(jitter * track.angle, _CLIMB_SIGMA / range_m, _ROLL_SIGMA * swing, wrong_height),
            math.hypot(
                max(jitter, line.scatter[2] * line.slope_error), 0.4 * swing, flight.velocity_sigma / range_m
            ),  # a turning view changes its seeming size
        ]
    )
    information = float(((expected / noise) ** 2).sum())
    ratio = float(line.slopes[:3] @ (expected / noise**2)) / (information + 1e-9)
    motion_cost = sum(map(_forgiving, ((line.slopes[:3] - ratio * expected) / noise).tolist()))
    common = math.hypot(_SPEED_SIGMA, 2 * late * growth, flight.velocity_sigma / (speed + 0.1))
    rates_sigma = math.sqrt(1 / (information + 1e-9) + common**2)

    log_metres, size_sigma = track.size_votes.log_extent(match.heard.category)
    by_size = log_metres - line.values[3] - math.log(range_m)
    by_rates = 1 - ratio if rates_sigma > 0.3 else -math.log(max(ratio, 0.05))
    size_sigma = math.hypot(size_sigma, late * growth)
    motion_cost += (by_rates / rates_sigma) ** 2 / 2
    if track.match and track.match.heard.address == match.heard.address and motion_cost > _HELD_MOTION_COST:
        # It has fitted before, so the box is at fault, and only its direction and its size can still be trusted.
        motion_cost, by_rates = _HELD_MOTION_COST, 0
    cost += motion_cost + _forgiving(by_size / size_sigma)
    precision = size_sigma**-2 + rates_sigma**-2
    log_range = (by_size / size_sigma**2 + by_rates / rates_sigma**2) / precision
    is_range_known = precision > (_SURE_AFTER_LONG if line.span_s > _LONG_S else _SURE_RANGE_SIGMA) ** -2
    return _Pairing(cost, number, match, log_range, is_range_known)


def _forgiving(deviations: float) -> float:
    """The cost of what is at times far off, such as the box of an aircraft whose thin wings come and go."""
    return deviations**2 / 2 if abs(deviations) < 1.5 else 1.5 * abs(deviations) - 1.125
