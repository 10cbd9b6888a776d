"""Finds a camera's orientation and lens from aircraft that flew by, and the feed's reports of them.

Nobody says which track is which aircraft. So each pair is tried, and the camera that explains the most tracks wins.
The clock's error, the ground's height and each aircraft's pressure altitude are unknowns too.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from airpose.errors import InvalidRequestError
from airpose.geometry import boxes, camera
from airpose.geometry.crops import Size
from airpose.options import Place
from airpose.results import TrackedResult
from airpose.tracking.track import extent_of
from airpose.tracking.tracker import is_whole
from airpose.world.fitting import UNKNOWNS, CameraFit, Solution, decided, distortion_prior, least_squares, projected
from airpose.world.flights import PRESSURE_SIGMA_M, Flight, flight_at
from airpose.world.replay import Replay
from airpose.world.sizes import SizeVotes

_SAMPLE_S, _MIN_SAMPLES, _MAX_SAMPLES, _MAX_TRACKS = 1.0, 5, 60, 24
_ROUGH_HEADING, _ROLL_SIGMA, _PITCH_SIGMA = np.radians([10, 1.5, 20])
_GIVEN_LENS_SIGMA = 0.1
_MAX_OFF_AXIS = math.radians(75)
_CLOCK_SIGMA_S, _LATENCY_SIGMA_S, _GROUND_SIGMA_M = 1.0, 0.3, 15.0
_ALONG_S, _ACROSS_M = 0.5, 9.0  # a sample's errors, which its neighbours share in part
_MAX_COST = 10.0  # that a track may add, beyond 2 for each of its samples
_ADVICE = "Record more aircraft, near and far, that cross the picture both ways, or use landmarks"


class _Sample(NamedTuple):
    pixel: np.ndarray
    extent_px: float
    flights: dict[str, tuple[Flight, str | None]]  # what the feed had then, with its category, by the address


class _Pair(NamedTuple):
    """A track, and an aircraft that it may be. Arrays have a row for each sample."""

    track: int
    address: str
    pixels: np.ndarray
    places: np.ndarray
    velocities: np.ndarray
    on_ground: np.ndarray
    log_focal: tuple[float, float]  # by its size: the mean and the deviation


class _Problem(NamedTuple):
    size: Size
    heading: float  # the rough one, in radians
    log_focal: float | None  # if the lens is roughly known

    def solve(self, pairs: Sequence[_Pair], start: np.ndarray | None = None) -> Solution:
        """After the camera's unknowns come the clock, the ground, and each pair's latency and altitude, in sigmas."""
        values = np.zeros(UNKNOWNS + 2 + 2 * len(pairs))
        start = self._aimed(pairs[0]) if start is None else start
        values[: len(start)] = start
        return least_squares(lambda own: self._residuals(pairs, own), values)

    def misses(self, pairs: Sequence[_Pair], values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each pair: the pixels (N, 2) by which its samples miss, and the same in units of their errors."""
        (clock, ground), own, misses = values[UNKNOWNS : UNKNOWNS + 2], values[UNKNOWNS + 2 :].reshape(-1, 2), []
        for pair, (latency, pressure) in zip(pairs, own, strict=True):
            places = pair.places + pair.velocities * (clock * _CLOCK_SIGMA_S + latency * _LATENCY_SIGMA_S)
            places[:, 2] += np.where(pair.on_ground, ground * _GROUND_SIGMA_M, pressure * PRESSURE_SIGMA_M)
            expected, later = projected(values, np.array([places, places + pair.velocities * _ALONG_S]), self.size)
            off, along = expected - pair.pixels, later - expected
            across = 2 + math.exp(min(values[3], 14)) * _ACROSS_M / np.linalg.norm(places, axis=1, keepdims=True)
            squared = np.vecdot(along, along, keepdims=True) + 1e-9
            eased = along * np.vecdot(off, along, keepdims=True) / squared * (1 - across / np.sqrt(across**2 + squared))
            misses.append((off, (off - eased) / across))
        return misses

    def _residuals(self, pairs: Sequence[_Pair], values: np.ndarray) -> np.ndarray:
        scaled = np.concatenate([own for _, own in self.misses(pairs, values)]).ravel()
        focals = [pair.log_focal for pair in pairs] + ([(self.log_focal, _GIVEN_LENS_SIGMA)] if self.log_focal else [])
        priors = [
            math.remainder(values[0] - self.heading, math.tau) / _ROUGH_HEADING,
            values[1] / _PITCH_SIGMA,
            values[2] / _ROLL_SIGMA,
            distortion_prior(values, self.size),
            *((values[3] - mean) / sigma for mean, sigma in focals),
        ]
        return np.concatenate([scaled / (1 + (scaled / 3) ** 2) ** 0.25, priors, values[UNKNOWNS:]])

    def _aimed(self, pair: _Pair) -> np.ndarray:
        log_focal = self.log_focal or pair.log_focal[0]
        rays = camera.Lens(self.size, math.exp(log_focal)).rays(pair.pixels)
        heading, pitch = camera.bearing_and_elevation(pair.places.mean(0)) - camera.bearing_and_elevation(rays.mean(0))
        return np.array([heading, pitch, 0, log_focal, 0])


def from_traffic(
    results: Iterable[TrackedResult],
    replay: Replay,
    start: float,
    place: Place,
    heading_deg: float,
    hfov_deg: float | None,
) -> CameraFit:
    """`start` is the Unix time of the first result, and `heading_deg` is good to about 10 degrees."""
    size, pairs = _pairs(results, replay, start, place, math.radians(heading_deg))
    problem = _Problem(size, math.radians(heading_deg), hfov_deg and math.log(camera.focal_length_px(size, hfov_deg)))
    alone = ((pair, problem.solve([pair])) for pair in pairs)
    seeds = sorted(
        (own for own in alone if own[1].cost < _allowance(own[0])), key=lambda own: own[1].cost - _allowance(own[0])
    )
    possible, stories = [pair for pair, _ in seeds], list[tuple[float, list[_Pair], Solution]]()
    for seed, solution in seeds:
        if not any(seed is pair for _, taken, _ in stories for pair in taken) and len(stories) < 6:
            taken, solution = _grown(problem, seed, solution, possible)
            stories.append((solution.cost - sum(map(_allowance, taken)), taken, solution))
    if not stories:
        raise InvalidRequestError(
            "the data cannot decide: no track fits the feed. Check the start time, the place and the heading"
        )
    (score, taken, solution), *others = sorted(stories, key=lambda story: story[0])
    for other_score, _, other in others:
        if other_score < score + _MAX_COST / 2 and _differ(solution, other):
            raise InvalidRequestError(f"the data cannot decide which aircraft the tracks are. {_ADVICE}")
    off = np.concatenate([own for own, _ in problem.misses(taken, solution.values)])
    return decided(solution, size, math.sqrt(np.vecdot(off, off).mean()), _ADVICE)


def _differ(one: Solution, other: Solution) -> bool:
    apart = (one.values[:2] - other.values[:2] + math.pi) % math.tau - math.pi
    return bool((abs(apart) > np.maximum(2 * one.sigmas[:2], math.radians(0.5))).any())


def _allowance(pair: _Pair) -> float:
    return _MAX_COST + 2 * len(pair.pixels)


def _grown(
    problem: _Problem, seed: _Pair, solution: Solution, possible: Sequence[_Pair]
) -> tuple[list[_Pair], Solution]:
    """Takes in, for each other track, the aircraft that fits with those so far."""
    taken = [seed]
    for track in dict.fromkeys(pair.track for pair in possible if pair.track != seed.track):
        tried = [(pair, problem.solve([*taken, pair], solution.values)) for pair in possible if pair.track == track]
        pair, joined = min(tried, key=lambda own: own[1].cost - _allowance(own[0]))
        if joined.cost - solution.cost < _allowance(pair):
            taken, solution = [*taken, pair], joined
    return taken, solution


def _pairs(
    results: Iterable[TrackedResult], replay: Replay, start: float, place: Place, heading: float
) -> tuple[Size, list[_Pair]]:
    samples, votes, due_s, size = (
        defaultdict[int, list[_Sample]](list),
        defaultdict[int, SizeVotes](SizeVotes),
        0.0,
        (0, 0),
    )
    for result in results:
        size, time = (result.image.width, result.image.height), start + result.time_s
        if result.time_s >= due_s and (whole := [own for own in result.aircraft if is_whole(own, size)]):
            due_s = result.time_s + _SAMPLE_S
            replay.advance(time)
            flights = _ahead(replay, time, place, heading)
            for aircraft in whole:
                sample = _Sample(boxes.centre(np.array(aircraft.box.xyxy)), extent_of(aircraft), flights)
                samples[aircraft.track_id].append(sample)
                votes[aircraft.track_id].add(aircraft)
    pairs = []
    for track in sorted(samples, key=lambda track: -len(samples[track]))[:_MAX_TRACKS]:
        own = samples[track][:: math.ceil(len(samples[track]) / _MAX_SAMPLES)]
        for address, count in Counter(address for sample in own for address in sample.flights).items():
            if count >= max(_MIN_SAMPLES, len(own) / 2):
                pairs.append(
                    _pair(track, address, [sample for sample in own if address in sample.flights], votes[track])
                )
    return size, pairs


def _ahead(replay: Replay, time: float, place: Place, heading: float) -> dict[str, tuple[Flight, str | None]]:
    flights, forward = {}, camera.direction_of(heading, 0)
    for heard in replay.near(place, time, range_m=20_000):
        flight = flight_at(heard.reports, time, place)
        is_fresh = flight and flight.age_s < 3 and flight.height_sigma_m < 2 * PRESSURE_SIGMA_M
        if flight and is_fresh and flight.place @ forward > math.cos(_MAX_OFF_AXIS) * math.hypot(*flight.place[:2]):
            flights[heard.address] = flight, heard.category
    return flights


def _pair(track: int, address: str, samples: Sequence[_Sample], votes: SizeVotes) -> _Pair:
    flights = [sample.flights[address][0] for sample in samples]
    places, velocities, on_ground = (np.array([own[column] for own in flights]) for column in range(3))
    log_metres, sigma = votes.log_extent(samples[-1].flights[address][1])
    sizes = np.log(np.linalg.norm(places, axis=1) * [sample.extent_px for sample in samples])
    pixels = np.array([sample.pixel for sample in samples])
    return _Pair(track, address, pixels, places, velocities, on_ground, (float(np.median(sizes)) - log_metres, sigma))
