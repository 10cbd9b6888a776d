"""Keeps the latest notices, and hands them to listeners as server-sent events. Each listener reads at its own pace."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice

from airpose.errors import OverloadedError
from airpose.results import Notice
from airpose_service.live.events import KEEP_ALIVE_S, MAX_LISTENERS
from airpose_service.telemetry.metrics import Metrics

KEPT_NOTICES = 10_000
_AT_ONCE = _LATEST = 50
_log = logging.getLogger("airpose")


class Notices:
    """For use from the event loop alone."""

    def __init__(self, metrics: Metrics) -> None:
        self._kept: deque[tuple[str, bytes]] = deque(maxlen=KEPT_NOTICES)  # each with its stream
        self._latest: deque[Notice] = deque(maxlen=_LATEST)
        # Ids count on from the time in microseconds, so those of an earlier run of the service are all lower.
        self.last_id = time.time_ns() // 1000
        self._metrics, self._news, self._listeners, self._closed = metrics, asyncio.Event(), 0, False

    def publish(self, notice: Notice) -> None:
        self.last_id += 1
        self._kept.append((notice.stream, f"id: {self.last_id}\ndata: {notice.model_dump_json()}\n\n".encode()))
        self._latest.append(notice)
        self._metrics.notices.labels(notice.kind).inc()
        if notice.rule:  # only the cameras file names rules and their streams
            self._metrics.alerts.labels(notice.stream, notice.rule).inc()
        level = logging.WARNING if notice.kind in ("alert", "camera_lost") else logging.INFO
        fields = notice.model_dump(include={"kind", "stream", "track_id", "rule"}, exclude_none=True)
        _log.log(level, "%s", notice.message, extra={"fields": fields})
        self._wake()

    def latest_after(self, notice_id: int) -> list[Notice]:
        return list(self._latest)[notice_id - self.last_id :] if notice_id < self.last_id else []

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def check_room(self) -> None:
        if self._listeners >= MAX_LISTENERS:
            raise OverloadedError(f"the service has {MAX_LISTENERS} listeners to notices, which is all it takes")

    async def listen(self, stream: str | None, after: int | None) -> AsyncIterator[bytes]:
        """Those after the id `after`; without it, those from now on."""
        seen = self.last_id if after is None else min(after, self.last_id)
        self._listeners += 1
        try:
            yield f"id: {seen}\n\n".encode()  # so that a listener that has had none yet can come back to this place
            while seen < self.last_id or not self._closed:
                if not (unseen := min(self.last_id - seen, len(self._kept))):
                    seen = self.last_id
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._news.wait(), KEEP_ALIVE_S)
                    yield b":\n\n"
                    continue
                events = list(islice(self._kept, len(self._kept) - unseen, len(self._kept) - unseen + _AT_ONCE))
                seen = self.last_id - unseen + len(events)
                yield b"".join(event for name, event in events if stream in (None, name)) or b":\n\n"
        finally:
            self._listeners -= 1

    def close(self) -> None:
        self._closed = True
        self._wake()
