"""Traffic in, and notices and the state of things out."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from airpose.options import ImageOptions, Place
from airpose.results import Identity, Notice
from airpose.world.feed import check_document_size
from airpose.world.flights import flight_at
from airpose_service.http.schemas import EventStream, events_of
from airpose_service.http.uploads import read_body
from airpose_service.inference.admission import Admission
from airpose_service.live.notices import Notices
from airpose_service.live.streams import Stream, Streams
from airpose_service.live.traffic import Feed

_SHOWN_RANGE_M, _MAX_SHOWN = 15_000, 100
_ANY_OBJECT = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


class NoticesQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    stream: str | None = Field(None, description="Only this stream's notices.")
    after: int | None = Field(None, ge=0, description="As the header `Last-Event-ID`. 0 gives all that are kept.")
    ticket: str | None = None


class StatusQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    stream: str | None = Field(None, description="Add the traffic around this stream's camera.")
    notices_after: int | None = Field(None, ge=0, description="Add the notices after this id.")


class Taken(BaseModel):
    aircraft: int = Field(description="Those that could be read.")


class Nearby(BaseModel):
    identity: Identity
    north_m: float
    east_m: float
    north_m_s: float
    east_m_s: float


class StreamState(BaseModel):
    name: str
    is_camera: bool = Field(description="The service pulls it. Otherwise a client sends its frames.")
    is_up: bool
    since: datetime
    cause: str | None = Field(description="Why a camera is down.")
    options: ImageOptions


class FeedState(BaseModel):
    is_up: bool
    heard_at: datetime | None


class Status(BaseModel):
    streams: list[StreamState]
    feed: FeedState | None = Field(description="Null if the service has never had or asked for traffic.")
    traffic: list[Nearby] = Field(description="Within 15 km of the camera of `stream`.")
    notices: list[Notice] = Field(description="The last 50 at most of those after `notices_after`, the oldest first.")
    last_notice_id: int


def world_routes(streams: Streams, feed: Feed, notices: Notices, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/traffic", openapi_extra=_ANY_OBJECT)
    async def take_traffic(request: Request) -> Taken:
        """One `aircraft.json` document of readsb, dump1090 or tar1090."""
        check_document_size(int(request.headers.get("content-length", 0)))
        with admission.request() as hold:
            return Taken(aircraft=len((await feed.take(await read_body(request, hold))).aircraft))

    @router.get("/notices", response_class=EventStream, responses=events_of(Notice))
    async def listen_to_notices(
        query: Annotated[NoticesQuery, Query()], last_event_id: Annotated[int | None, Header(ge=0)] = None
    ) -> EventStream:
        """Server-sent events: tracks that start and end, alerts, and cameras that are lost and restored."""
        notices.check_room()
        return EventStream(notices.listen(query.stream, query.after if last_event_id is None else last_event_id))

    @router.get("/status")
    async def status(query: Annotated[StatusQuery, Query()]) -> Status:
        """The state of each stream and of the feed, and the traffic around one stream's camera."""
        heard_at = None if feed.heard_at is None else datetime.fromtimestamp(feed.heard_at, UTC)
        place = streams.by_name[query.stream].options.place if query.stream in streams.by_name else None
        traffic = await asyncio.to_thread(_nearby, feed, place) if place else []
        return Status(
            streams=[_state(own) for _, own in sorted(streams.by_name.items())],
            feed=FeedState(is_up=feed.is_up, heard_at=heard_at) if feed.is_expected else None,
            traffic=traffic,
            notices=[] if query.notices_after is None else notices.latest_after(query.notices_after),
            last_notice_id=notices.last_id,
        )

    return router


def _state(stream: Stream) -> StreamState:
    fields = {"name": stream.name, "is_camera": stream.is_camera, "is_up": stream.is_up, "since": stream.since}
    return StreamState.model_validate(fields | {"cause": stream.lost_for or None, "options": stream.options})


def _nearby(feed: Feed, place: Place) -> list[Nearby]:
    now, nearby = time.time(), []
    for heard in feed.traffic.near(place, now, _SHOWN_RANGE_M)[:_MAX_SHOWN]:
        if flight := flight_at(heard.reports, now, place):
            north, east, north_m_s, east_m_s = (round(own, 1) for own in (*flight.place[:2], *flight.velocity[:2]))
            nearby.append(
                Nearby(identity=heard.identity, north_m=north, east_m=east, north_m_s=north_m_s, east_m_s=east_m_s)
            )
    return nearby
