"""One stream's whole story: its tracks, their places in the world, and notices of what happened."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from airpose.imaging.frames import Frame
from airpose.imaging.sources import ImageSource
from airpose.options import Options
from airpose.pipeline.job import Guidance
from airpose.results import Identity, Notice, Result, TrackedAircraft, TrackedResult
from airpose.tracking import Tracker
from airpose.world.locator import Locator
from airpose.world.rules import Rule
from airpose.world.summaries import Summary
from airpose.world.traffic import Traffic


class _Story:
    def __init__(self, time_s: float) -> None:
        self.summary = Summary(time_s)
        self.holding_since: dict[int, float] = {}  # by the rule's index; infinite once it has fired


class Observer:
    """For each frame in order: ask for `guidance`, run the estimator with it, and give `update` the result."""

    def __init__(self, stream: str, traffic: Traffic | None = None, rules: Sequence[Rule] = ()) -> None:
        self._stream, self._traffic, self._rules = stream, traffic, rules
        self._tracker = Tracker()
        self._locator, self._stories = Locator(self._tracker, traffic), dict[int, _Story]()
        self._at: datetime | None = None

    def guidance(self, time_s: float) -> Guidance:
        return self._tracker.guidance(time_s)

    def update(
        self, found: Result, image: ImageSource, options: Options, frame: int, time_s: float, unix_time: float | None
    ) -> tuple[TrackedResult, list[Notice]]:
        result = self._tracker.update(found, options, frame, time_s, image)
        self._at = None if unix_time is None else datetime.fromtimestamp(unix_time, UTC)
        self._locator.locate(result, options, time_s if unix_time is None else unix_time)
        notices, pictured = self._end(self._stories.keys() - self._tracker.tracks.keys()), None
        for aircraft in result.aircraft:
            if aircraft.track_id not in self._stories:
                self._stories[aircraft.track_id] = _Story(time_s)
                notices.append(self._about(aircraft, "track_started", "is in view"))
            story = self._stories[aircraft.track_id]
            story.summary.add(aircraft, time_s)
            if story.summary.wants_picture(aircraft, (result.image.width, result.image.height)):
                story.summary.take_picture(aircraft, pictured := pictured or Frame(image))
            notices += self._alerts(story, aircraft, options, time_s)
        return result, notices

    def finish(self) -> list[Notice]:
        """Ends every track, as when the video ends or the camera is lost."""
        self._tracker.forget()
        return self._end(set(self._stories))

    def _alerts(self, story: _Story, aircraft: TrackedAircraft, options: Options, time_s: float) -> Iterator[Notice]:
        for index, rule in enumerate(self._rules):
            if story.holding_since.get(index) == math.inf:
                continue
            if not rule.holds(aircraft, self._locator.is_unlisted(aircraft.track_id), options.place):
                story.holding_since.pop(index, None)
            elif time_s - story.holding_since.setdefault(index, time_s) >= rule.for_s:
                story.holding_since[index] = math.inf
                yield self._about(aircraft, "alert", f"set off the alert “{rule.name}”", rule=rule.name)

    def _end(self, track_ids: set[int]) -> list[Notice]:
        notices = []
        for number in sorted(track_ids):
            summary = self._stories.pop(number).summary.finished()
            message = f"{_name(number, summary.identity)} has gone after {summary.duration_s:.0f} s"
            notices.append(self._notice("track_ended", message, track_id=number, summary=summary))
        return notices

    def _about(self, aircraft: TrackedAircraft, kind: str, happening: str, **fields: Any) -> Notice:
        message = f"{_name(aircraft.track_id, aircraft.identity)} {happening}"
        return self._notice(kind, message, track_id=aircraft.track_id, aircraft=aircraft, **fields)

    def _notice(self, kind: Any, message: str, **fields: Any) -> Notice:
        return Notice(kind=kind, stream=self._stream, at=self._at, message=message, **fields)


def _name(track_id: int, identity: Identity | None) -> str:
    return identity.name if identity else f"Aircraft {track_id}"
