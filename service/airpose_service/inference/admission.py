"""Bounds what the service holds at once: requests, uploaded bytes and decoded pixels."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from airpose.errors import OverloadedError
from airpose.imaging.images import MAX_BYTES, MAX_PIXELS

_MAX_HELD_BYTES = 4 * MAX_BYTES


class Admission:
    """For use from the event loop alone."""

    def __init__(self, max_requests: int) -> None:
        self._free_requests, self._free_bytes, self._free_pixels = max_requests, _MAX_HELD_BYTES, MAX_PIXELS
        self._turn, self._pixels_freed = asyncio.Lock(), asyncio.Event()

    @contextmanager
    def request(self) -> Iterator[Callable[[int], None]]:
        """Admit a request or refuse it. The function that it gives accounts for each piece of the upload."""
        if self._free_requests == 0:
            raise OverloadedError("the service has as many requests as it may hold; try again shortly")
        held = 0

        def hold(count: int) -> None:
            nonlocal held
            if count > self._free_bytes:
                raise OverloadedError("the service holds as many uploaded bytes as it may; try again shortly")
            held += count
            self._free_bytes -= count

        self._free_requests -= 1
        try:
            yield hold
        finally:
            self._free_requests += 1
            self._free_bytes += held

    @asynccontextmanager
    async def pixels(self, count: int) -> AsyncIterator[None]:
        """Wait, in order of arrival, for room to decode an image. A small file can hold a great many pixels."""
        async with self._turn:
            while count > self._free_pixels:
                self._pixels_freed.clear()
                await self._pixels_freed.wait()
            self._free_pixels -= count
        try:
            yield
        finally:
            self._free_pixels += count
            self._pixels_freed.set()
