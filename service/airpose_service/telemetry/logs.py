"""The log: one JSON object a line on standard error, without secrets."""

import json
import logging
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from typing import override
from urllib.parse import quote, quote_plus

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_MAX_WAITING_LINES = 10_000
_LAST_LINES_S = 2


class _JsonLines(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__()
        self._secrets = {spell(secret) for secret in secrets for spell in (str, quote, quote_plus)}

    @override
    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        for secret in self._secrets:
            message = message.replace(secret, "[secret]")
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": message,
            "request_id": request_id.get(),
        }
        return json.dumps(entry | getattr(record, "fields", {}))


class _Dropping(QueueHandler):
    """A reader that stalls costs lines, and never holds up a request."""

    @override
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            super().enqueue(record)


class _Writer(QueueListener):
    @override
    def handle(self, record: logging.LogRecord) -> None:
        sys.stderr.write(record.msg + "\n")  # by no handler, since Python waits for their locks when it exits


@contextmanager
def json_log(secrets: Sequence[str]) -> Iterator[None]:
    handler = _Dropping(queue.Queue(_MAX_WAITING_LINES))
    handler.setFormatter(_JsonLines(secrets))
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    writer = _Writer(handler.queue)
    writer.start()
    try:
        yield
    finally:
        stopping = threading.Thread(target=writer.stop, daemon=True)  # it waits for the reader
        stopping.start()
        stopping.join(_LAST_LINES_S)
