"""What the feed has said of each aircraft lately. Streams in several threads may share it."""

import math
import threading
from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from airpose.options import Place
from airpose.results import Identity
from airpose.world.feed import Document, FeedAircraft

FOOT_M, KNOT_M_S = 0.3048, 1852 / 3600
LOOK_BACK_S, LOOK_AHEAD_S = 30.0, 6.0
RANGE_M = 40_000  # no camera makes out an aircraft further away
_MAX_REPORTS = 200_000  # about 70 MB, and over six minutes of 500 aircraft
_SILENT_S = 10
_METRES_PER_DEGREE = 111_000
_at = attrgetter("at")


class Report(NamedTuple):
    """One aircraft in one document, in metres and seconds."""

    at: float  # Unix time of the document
    placed_at: float  # of the place, which a feed repeats until it hears another
    latitude_deg: float
    longitude_deg: float
    on_ground: bool
    altitude_m: float | None
    by_satellite: bool  # the altitude is geometric, and not from the air's pressure
    velocity: tuple[float, float] | None  # north and east
    climb: float | None


@dataclass(eq=False)
class _History:
    address: str
    callsign: str | None = None
    type: str | None = None
    category: str | None = None
    reports: list[Report] = field(default_factory=list)  # by time


class Heard(NamedTuple):
    address: str
    callsign: str | None
    type: str | None
    category: str | None
    reports: list[Report]

    @property
    def identity(self) -> Identity:
        return Identity(icao24=self.address, callsign=self.callsign, type=self.type)


class Traffic:
    def __init__(self) -> None:
        self._lock, self._histories = threading.Lock(), dict[str, _History]()
        self._arrivals: deque[_History] = deque()  # one for each report, so that the oldest go first
        self._seconds: dict[int, None] = {}  # in which a document was made, by arrival

    def add(self, document: Document) -> None:
        with self._lock:
            self._seconds[int(document.now)] = None
            for aircraft in document.aircraft:
                self._note(document.now, aircraft)
            while len(self._arrivals) > _MAX_REPORTS:
                history = self._arrivals.popleft()
                del history.reports[0]
                if not history.reports:
                    del self._histories[history.address]
            if len(self._seconds) > 3600:
                del self._seconds[next(iter(self._seconds))]

    def _note(self, now: float, aircraft: FeedAircraft) -> None:
        if aircraft.lat is None or aircraft.lon is None:
            return
        address = aircraft.hex.lower()
        history = self._histories.get(address) or self._histories.setdefault(address, _History(address))
        history.callsign = (aircraft.flight or "").strip() or history.callsign
        history.type, history.category = aircraft.t or history.type, aircraft.category or history.category
        feet = aircraft.alt_geom if aircraft.alt_geom is not None else aircraft.alt_baro
        velocity = None
        if aircraft.gs is not None and aircraft.track is not None:
            speed, track = aircraft.gs * KNOT_M_S, math.radians(aircraft.track)
            velocity = speed * math.cos(track), speed * math.sin(track)
        report = Report(
            now,
            now - (aircraft.seen_pos or 0),
            aircraft.lat,
            aircraft.lon,
            aircraft.alt_baro == "ground",
            feet * FOOT_M if isinstance(feet, float) else None,
            aircraft.alt_geom is not None,
            velocity,
            None if aircraft.baro_rate is None else aircraft.baro_rate * FOOT_M / 60,
        )
        insort(history.reports, report, key=_at)
        self._arrivals.append(history)

    def is_heard_at(self, time: float) -> bool:
        """Whether the feed was working at this Unix time."""
        return any(int(time) - age in self._seconds for age in range(-2, _SILENT_S))

    def near(self, place: Place, time: float, range_m: float = RANGE_M) -> list[Heard]:
        """The aircraft within about that range at a Unix time, with their reports from around then."""
        reach, narrowing, heard = range_m / _METRES_PER_DEGREE, math.cos(math.radians(place.latitude_deg)), []
        with self._lock:
            for history in self._histories.values():
                reports = history.reports
                end = len(reports) if reports[-1].at <= time else bisect_left(reports, time + LOOK_AHEAD_S, key=_at)
                if end and (last := reports[end - 1]).at > time - LOOK_BACK_S:
                    east = math.remainder(last.longitude_deg - place.longitude_deg, 360) * narrowing
                    if math.hypot(last.latitude_deg - place.latitude_deg, east) < reach:
                        start = bisect_left(reports, time - LOOK_BACK_S, key=_at)
                        heard.append(
                            Heard(history.address, history.callsign, history.type, history.category, reports[start:end])
                        )
        return heard
