"""The service's one feed of traffic, which it polls or is sent."""

import asyncio
import logging
import time

import httpx

from airpose import AirPoseError
from airpose.world.feed import Document, check_document_size, read_document
from airpose.world.traffic import Traffic
from airpose_service.telemetry.metrics import Metrics

_POLL_S, _TIMEOUT_S, _DOWN_AFTER_S = 1.0, 5.0, 10.0
_log = logging.getLogger("airpose")


class Feed:
    """For use from the event loop alone."""

    def __init__(self, metrics: Metrics) -> None:
        self.traffic, self._metrics = Traffic(), metrics
        self.is_expected = False  # it is polled, or has been sent
        self.heard_at: float | None = None  # when the last new document came
        self._now = 0.0
        metrics.traffic_up.set_function(lambda: self.is_up)

    @property
    def is_up(self) -> bool:
        return self.heard_at is not None and time.time() - self.heard_at < _DOWN_AFTER_S

    async def take(self, content: bytes) -> Document:
        document = await asyncio.to_thread(read_document, content)
        await asyncio.to_thread(self.traffic.add, document)
        self.note(document)
        return document

    def note(self, document: Document) -> None:
        self.is_expected = True
        if document.now != self._now:  # a web server goes on serving the last file of a receiver that has stopped
            self._now, self.heard_at = document.now, time.time()
            self._metrics.traffic_aircraft.set(len(document.aircraft))

    async def poll(self, url: str) -> None:
        """Runs until it is cancelled. The URL may hold a password, and is never shown."""
        self.is_expected, last_cause = True, None
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log the URL
        async with httpx.AsyncClient() as client:
            while True:
                started, cause = time.monotonic(), await self._fetch(client, url)
                if cause != last_cause:
                    _log.log(logging.WARNING if cause else logging.INFO, "The traffic feed %s", cause or "is back")
                last_cause = cause
                await asyncio.sleep(max(started + _POLL_S - time.monotonic(), 0.1))

    async def _fetch(self, client: httpx.AsyncClient, url: str) -> str | None:
        """What is wrong, if anything."""
        try:
            async with asyncio.timeout(_TIMEOUT_S), client.stream("GET", url) as response:
                if not response.is_success:
                    return f"answers with status {response.status_code}"
                content = bytearray()
                async for piece in response.aiter_bytes():
                    content += piece
                    check_document_size(len(content))
            document = await self.take(bytes(content))
        except AirPoseError as error:
            return f"cannot be read: {error}"
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL) as error:
            return f"does not answer ({type(error).__name__})"
        return (
            None if abs(document.now - time.time()) < _DOWN_AFTER_S else "has stopped, or its clock differs from ours"
        )
