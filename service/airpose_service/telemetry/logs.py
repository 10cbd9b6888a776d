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
from urllib.parse import quote, quote_plus

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_MAX_WAITING_LINES = 10_000


class _JsonLines(logging.Handler):
    """Another thread writes them, so a reader that stalls costs lines and never holds up a request."""

    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__()
        self._secrets = {spell(secret) for secret in secrets for spell in (str, quote, quote_plus)}
        self.lines: queue.Queue[str | None] = queue.Queue(_MAX_WAITING_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        for secret in self._secrets:
            message = message.replace(secret, "[secret]")
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": message,
            "request_id": request_id.get(),
        }
        with suppress(queue.Full):
            self.lines.put_nowait(json.dumps(entry | getattr(record, "fields", {})))

    def write_all(self) -> None:
        for line in iter(self.lines.get, None):
            sys.stderr.write(line + "\n")


@contextmanager
def json_log(secrets: Sequence[str]) -> Iterator[None]:
    handler = _JsonLines(secrets)
    logging.basicConfig(handlers=[handler], level=logging.INFO, format="%(message)s", force=True)
    logging.captureWarnings(True)
    writer = threading.Thread(target=handler.write_all, name="log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        with suppress(queue.Full):
            handler.lines.put_nowait(None)
        writer.join(2)
