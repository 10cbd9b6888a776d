"""Who may call: the API key, the tickets that stand in for it in a browser's URLs, and the allowed origins."""

import re
import secrets
import time

from starlette.requests import HTTPConnection

from airpose.errors import ForbiddenOriginError, UnauthorizedError
from airpose_service.settings import Settings

TICKET_SECONDS = 30
_MAX_TICKETS = 4096
_PUBLIC_NAME = re.compile(r"(?![\d.]+(:\d+)?$)[^\[.]*\..*")  # has a dot, and is no IP address


class Access:
    """For use from the event loop alone."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._expiry_by_ticket: dict[str, float] = {}

    def issue_ticket(self) -> str:
        """Good for one stream or listener, soon."""
        if len(self._expiry_by_ticket) >= _MAX_TICKETS:
            del self._expiry_by_ticket[next(iter(self._expiry_by_ticket))]
        ticket = secrets.token_urlsafe(24)
        self._expiry_by_ticket[ticket] = time.monotonic() + TICKET_SECONDS
        return ticket

    async def check_key(self, connection: HTTPConnection) -> None:
        if self._settings.key is None:
            return
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        # Headers arrive decoded as Latin-1, so this gives back the bytes that were sent.
        same = secrets.compare_digest(given.strip().encode("latin-1"), self._settings.key.encode())
        if not (same and scheme.lower() == "bearer"):
            raise UnauthorizedError("send the API key as 'Authorization: Bearer KEY'")

    async def check_stream(self, connection: HTTPConnection) -> None:
        """For what shows other people's streams, or stays open. Browsers apply no CORS to a WebSocket."""
        settings, origin, host = self._settings, connection.headers.get("origin"), connection.headers.get("host", "")
        if origin is not None and origin not in settings.allow_origin and origin.partition("://")[2] != host:
            raise ForbiddenOriginError("this page's origin is not allowed; add it with --allow-origin")
        # A site can point its own name at 127.0.0.1, and its pages then pass for the service's own.
        listed = any(allowed.partition("://")[2] == host for allowed in settings.allow_origin)
        if _PUBLIC_NAME.fullmatch(host) and not (settings.key or listed):
            raise ForbiddenOriginError(
                "without an API key, use the service's address or list this name in --allow-origin"
            )
        if self._expiry_by_ticket.pop(connection.query_params.get("ticket", ""), 0) < time.monotonic():
            await self.check_key(connection)
