"""Bounds what the service holds at once: requests, received bytes and decoded pixels."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from airpose.errors import OverloadedError
from airpose.imaging.sources import MAX_BYTES, MAX_PIXELS

MAX_HELD_BYTES = 4 * MAX_BYTES
_KEPT_FOR_STREAMS = MAX_BYTES // 2  # of those, so that uploads cannot starve them


@dataclass
class _Budget:
    free: int = MAX_HELD_BYTES


class Holding:
    """One request's or one stream's part of the byte budget."""

    def __init__(self, budget: _Budget, reserve: int) -> None:
        self._budget, self._reserve, self._held = budget, reserve, 0

    def add(self, count: int) -> None:
        if count > self._budget.free - self._reserve:
            raise OverloadedError("the service holds as many uploaded bytes as it may; try again shortly")
        self._held += count
        self._budget.free -= count

    def release(self, count: int) -> None:
        count = min(count, self._held)  # a stream's last frame may end after the stream has given all back
        self._held -= count
        self._budget.free += count

    def keep_at_most(self, count: int) -> None:
        self.release(max(self._held - count, 0))


class PixelRoom:
    """A small file can hold a great many pixels."""

    def __init__(self) -> None:
        self._free, self._turn, self._freed = MAX_PIXELS, asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def taken(self, count: int) -> AsyncIterator[None]:
        """Wait, in order of arrival, for room to decode an image."""
        async with self._turn:
            while count > self._free:
                self._freed.clear()
                await self._freed.wait()
            self._free -= count
        try:
            yield
        finally:
            self._free += count
            self._freed.set()


class Admission:
    """For use from the event loop alone."""

    def __init__(self, max_requests: int) -> None:
        self._free_requests, self._bytes = max_requests, _Budget()
        self.upload_pixels, self.stream_pixels = PixelRoom(), PixelRoom()  # so that a frame never waits for an upload

    def holding(self, for_stream: bool) -> Holding:
        return Holding(self._bytes, 0 if for_stream else _KEPT_FOR_STREAMS)

    @contextmanager
    def request(self) -> Iterator[Callable[[int], None]]:
        """Admit a request or refuse it. The function that it gives accounts for each piece of the upload."""
        if self._free_requests == 0:
            raise OverloadedError("the service has as many requests as it may hold; try again shortly")
        holding = self.holding(for_stream=False)
        self._free_requests -= 1
        try:
            yield holding.add
        finally:
            self._free_requests += 1
            holding.keep_at_most(0)
