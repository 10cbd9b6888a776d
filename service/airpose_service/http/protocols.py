"""uvicorn's connections, with the limits and the tolerance that it has no setting for."""

import asyncio
import sys
from typing import Any, override

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from airpose.errors import OverloadedError
from airpose_service.inference.admission import Admission

HEADER_SECONDS = 20
_PARTING_SECONDS = 2  # at a shutdown, for a peer to read what it has been sent
_TRY_AGAIN_LATER = 1013


class HttpProtocol(HttpToolsProtocol):
    _header_timer: asyncio.TimerHandle | None = None
    _last_received: bytes | memoryview = b""

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_header()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    @override
    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    @override
    def on_response_complete(self) -> None:
        if not (self.pipeline or self.transport.is_closing()):
            self._await_header()
        super().on_response_complete()

    def _await_header(self) -> None:
        self._stop_waiting()
        self._header_timer = self.loop.call_later(HEADER_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()

    @override
    def shutdown(self) -> None:
        """An answer that is under way ends at once, unless its listener does not read."""
        if self.cycle and self.cycle.response_started:
            self.loop.call_later(_PARTING_SECONDS, self.transport.abort)
        super().shutdown()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        self._last_received = data
        super().data_received(data)
        self._last_received = b""

    @override
    def _should_upgrade(self) -> bool:
        """Any upgrade, so that each comes to the next method."""
        return self._get_upgrade() is not None

    @override
    def handle_websocket_upgrade(self) -> None:
        """Java and `curl --http2` offer HTTP/2 with every request, and the parser skips the body of such a one.

        So the request is parsed again without the offer.
        """
        if super()._should_upgrade():
            super().handle_websocket_upgrade()
            return
        stopped: Any = sys.exception()  # the parser's, with the place at which the body starts
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.scope["http_version"].encode())]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([*lines, b"", self._last_received[stopped.args[0] :]]))


class WebSocketProtocol(WebSocketsSansIOProtocol):
    """Counts each byte against the service's budget, from its arrival until the app takes its message."""

    def __init__(self, admission: Admission, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._holding, self._heard_at, self._last_count = admission.holding(for_stream=True), 0.0, 0

    @override
    def data_received(self, data: bytes) -> None:
        self._heard_at, self._last_count = self.loop.time(), len(data)
        try:
            self._holding.add(len(data))
        except OverloadedError as error:
            self.conn.fail(_TRY_AGAIN_LATER, str(error))
            self.transport.write(b"".join(self.conn.data_to_send()))
            self.close_sent = True
            self.transport.close()
            return
        super().data_received(data)
        self._holding.keep_at_most(self.config.ws_max_size + len(data))  # pings are counted too, but are not kept

    @override
    async def receive(self) -> Any:
        message = await super().receive()
        if self.queue.empty():  # all that can be left is the start of a message, in the last piece that came
            self._holding.keep_at_most(self._last_count)
        return message

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._holding.keep_at_most(0)
        super().connection_lost(exc)

    @override
    def keepalive_timeout(self) -> None:
        """A pong waits behind the frames that were sent before it. A peer whose frames still come is alive."""
        if self.ping_timeout and (self.read_paused or self.loop.time() - self._heard_at < self.ping_timeout):
            self.pong_timer = self.loop.call_later(self.ping_timeout, self.keepalive_timeout)
        else:
            super().keepalive_timeout()

    @override
    def shutdown(self) -> None:
        self.loop.call_later(_PARTING_SECONDS, self.transport.abort)
        super().shutdown()
