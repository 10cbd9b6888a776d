"""Hands each stream's results to its listeners as server-sent events. A slow listener misses the oldest."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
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
    pictures: bool
    backlog: deque[bytes]
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Events:
    """For use from the event loop alone."""

    def __init__(self, metrics: Metrics) -> None:
        self._listeners: set[_Listener] = set()
        self._metrics, self._closed = metrics, False

    def wants_pictures(self, stream: str) -> bool:
        return any(listener.pictures and listener.stream in (None, stream) for listener in self._listeners)

    def publish(self, stream: str, result_json: str, picture_url: str | None = None) -> None:
        plain = f"data: {result_json}\n\n".encode()
        pictured = f'data: {result_json[:-1]},"picture":"{picture_url}"}}\n\n'.encode() if picture_url else plain
        for listener in self._listeners:
            if listener.stream in (None, stream):
                self._metrics.dropped_events.inc(len(listener.backlog) == listener.backlog.maxlen)
                listener.backlog.append(pictured if listener.pictures else plain)
                listener.woken.set()

    def check_room(self) -> None:
        if len(self._listeners) >= MAX_LISTENERS:
            raise OverloadedError(f"the service has {MAX_LISTENERS} listeners, which is all it takes")

    async def listen(self, stream: str | None, pictures: bool) -> AsyncIterator[bytes]:
        listener = _Listener(stream, pictures, deque(maxlen=_PICTURE_BACKLOG if pictures else _BACKLOG))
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
