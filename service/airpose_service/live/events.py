"""Hands each stream's results to its listeners as server-sent events. A slow listener misses the oldest."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from airpose.errors import OverloadedError
from airpose_service.telemetry.metrics import Metrics

MAX_LISTENERS = 256
_BACKLOG, _PICTURE_BACKLOG = 256, 4
KEEP_ALIVE_S = 15  # proxies close what is silent for long


@dataclass(eq=False)
class _Listener:
    stream: str | None  # None for all
    picture_side: int  # 0 for no pictures
    backlog: deque[bytes]
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Events:
    """For use from the event loop alone."""

    def __init__(self, metrics: Metrics) -> None:
        self._listeners: set[_Listener] = set()
        self._metrics, self._closed = metrics, False

    def picture_sides(self, stream: str) -> set[int]:
        """The sizes at which its pictures are wanted."""
        return {listener.picture_side for listener in self._listeners if listener.stream in (None, stream)} - {0}

    def publish(self, stream: str, result_json: str, url_by_side: Mapping[int, str]) -> None:
        plain = f"data: {result_json}\n\n".encode()
        pictured = {
            side: f'data: {result_json[:-1]},"picture":"{url}"}}\n\n'.encode() for side, url in url_by_side.items()
        }
        for listener in self._listeners:
            if listener.stream in (None, stream):
                self._metrics.dropped_events.inc(len(listener.backlog) == listener.backlog.maxlen)
                listener.backlog.append(pictured.get(listener.picture_side, plain))
                listener.woken.set()

    def check_room(self) -> None:
        if len(self._listeners) >= MAX_LISTENERS:
            raise OverloadedError(f"the service has {MAX_LISTENERS} listeners, which is all it takes")

    async def listen(self, stream: str | None, picture_side: int) -> AsyncIterator[bytes]:
        listener = _Listener(stream, picture_side, deque(maxlen=_PICTURE_BACKLOG if picture_side else _BACKLOG))
        self._listeners.add(listener)
        try:
            yield b": listening\n\n"
            while not self._closed:
                with suppress(TimeoutError):
                    await asyncio.wait_for(listener.woken.wait(), KEEP_ALIVE_S)
                listener.woken.clear()
                yield b"".join([listener.backlog.popleft() for _ in range(len(listener.backlog))]) or b":\n\n"
        finally:
            self._listeners.discard(listener)

    def close(self) -> None:
        self._closed = True
        for listener in self._listeners:
            listener.woken.set()
