"""Calls that stay open: frames in over a WebSocket, and tracked results out."""

import asyncio
import json
import time
from contextlib import suppress
from itertools import count
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from airpose import Options
from airpose.errors import InvalidRequestError, OverloadedError, describe_invalid
from airpose.options import ImageOptions
from airpose.results import LiveResult
from airpose_service.http.schemas import EventsQuery, EventStream, StreamMessage, StreamQuery, events_of
from airpose_service.live.camera_file import StreamName
from airpose_service.live.events import Events
from airpose_service.live.streams import Arrival, Stream, Streams, refusal


def stream_routes(streams: Streams, events: Events) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/streams")
    async def list_streams() -> list[str]:
        """The names of the open streams, cameras among them."""
        return sorted(streams.by_name)

    @router.get("/events", response_class=EventStream, responses=events_of(LiveResult))
    async def listen(query: Annotated[EventsQuery, Query()]) -> EventStream:
        """Server-sent events: the tracked results of every stream, or of one."""
        events.check_room()
        return EventStream(events.listen(query.stream, query.picture_side if query.pictures else 0))

    @router.get("/streams/{name}")
    async def check_stream(name: StreamName, _: Annotated[StreamQuery, Query()]) -> dict[str, str]:
        """Fails as a WebSocket at this address would. A browser cannot read why that was refused."""
        streams.check_room(name)
        return {"status": "ok"}

    @router.websocket("/streams/{name}")
    async def stream_frames(socket: WebSocket, name: StreamName, query: Annotated[StreamQuery, Query()]) -> None:
        async with streams.open(name) as stream:
            await socket.accept()
            tasks = [asyncio.create_task(_receive(socket, stream, query)), asyncio.create_task(_reply(socket, stream))]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
            with suppress(WebSocketDisconnect):
                await asyncio.gather(*done)

    return router


async def _reply(socket: WebSocket, stream: Stream) -> None:
    async for reply in stream.replies():
        await socket.send_text(reply)


async def _receive(socket: WebSocket, stream: Stream, query: StreamQuery) -> None:
    options = Options(**query.model_dump(include=set(ImageOptions.model_fields)))
    numbers, stated, offset = count(), None, time.time() if query.fps else 0.0
    while (message := await socket.receive())["type"] == "websocket.receive":
        if (image := message.get("bytes")) is None:
            try:
                options, stated = _changed(options, message["text"], stated)
            except InvalidRequestError as error:
                await socket.send_text(refusal(None, error))
            continue
        number, now = next(numbers), time.time()
        elapsed = number / query.fps if query.fps else now
        if stated is not None:  # later frames without a time of their own run on from this one's
            offset, stated = stated - elapsed, None
        try:
            if query.live:
                stream.offer(Arrival(number, image, options, elapsed + offset, now))
            else:
                await stream.put(Arrival(number, image, options, elapsed + offset, now))
        except OverloadedError as error:
            await socket.send_text(refusal(number, error))
        del message, image  # the stream accounts for the frame from here on


def _changed(options: Options, text: str, captured_at: float | None) -> tuple[Options, float | None]:
    """Fields that the message leaves out stay as they were."""
    try:
        fields = options.model_dump(exclude={"boxes"}) | json.loads(text)
        message = StreamMessage.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequestError(describe_invalid(error.errors())) from None
    except ValueError, TypeError, RecursionError:
        raise InvalidRequestError("a text message is a JSON object; send images as binary messages") from None
    stated = message.captured_at.timestamp() if message.captured_at else captured_at
    return Options(**message.model_dump(exclude={"captured_at"})), stated
