"""The asynchronous client. Its methods are those of `Client`."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, Self

import httpx
from websockets.asyncio.client import ClientConnection, connect

from airpose import AirPoseError, Result
from airpose.imaging.sources import ImageSource
from airpose.results import LiveResult, Notice
from airpose_client import protocol


class AsyncClient:
    """>>> result = await AsyncClient("http://localhost:8000").predict("photo.jpg")"""

    def __init__(
        self, url: str = protocol.DEFAULT_URL, api_key: str | None = None, timeout_s: float = 60, retries: int = 3
    ) -> None:
        self._headers, self._timeout_s, self._retries = protocol.headers(api_key), timeout_s, retries
        self._http = httpx.AsyncClient(base_url=url, headers=httpx.Headers(self._headers, "latin-1"), timeout=timeout_s)

    async def predict(self, image: ImageSource, **options: Any) -> Result:
        call = await asyncio.to_thread(protocol.predict_call, image, options)
        return Result.model_validate_json((await self._send(call)).content)

    async def predict_batch(self, images: Iterable[ImageSource], **options: Any) -> list[Result | AirPoseError]:
        return protocol.batch_outcomes(await self._send(await asyncio.to_thread(protocol.batch_call, images, options)))

    async def events(self, stream: str | None = None) -> AsyncIterator[LiveResult]:
        async with self._http.stream(**protocol.events_call(stream, self._http.timeout)) as response:
            if response.is_error:
                await response.aread()
            async for line in protocol.checked(response).aiter_lines():
                if result := protocol.event_result(line):
                    yield result

    async def notices(self, stream: str | None = None, after: int | None = None) -> AsyncIterator[Notice]:
        reader = protocol.NoticeReader(stream, after, self._http.timeout)
        while True:
            with suppress(httpx.TransportError):
                async with self._http.stream(**reader.call) as response:
                    if not response.is_success:
                        await response.aread()
                        reader.check(response)
                    async for line in response.aiter_lines():
                        if notice := reader.read(line):
                            yield notice
            await asyncio.sleep(protocol.RECONNECT_S)

    async def send_traffic(self, document: bytes | dict[str, Any]) -> None:
        await self._send(protocol.traffic_call(document))

    @asynccontextmanager
    async def stream(self, name: str, fps: float | None = None, **options: Any) -> AsyncIterator[AsyncStream]:
        url = protocol.stream_url(self._http.base_url, name, fps, options)
        with protocol.explaining_refusal():
            socket = await connect(url, additional_headers=self._headers, open_timeout=self._timeout_s)
        async with socket:
            yield AsyncStream(socket, self._timeout_s)

    async def _send(self, call: protocol.Call) -> httpx.Response:
        for attempt in range(self._retries):
            try:
                response = await self._http.request(**call)
            except protocol.RETRIED_ERRORS:
                response = None
            if (wait_s := protocol.retry_wait_s(response, attempt)) is None and response is not None:
                return protocol.checked(response)
            await asyncio.sleep(wait_s or 0)
        return protocol.checked(await self._http.request(**call))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncStream:
    def __init__(self, socket: ClientConnection, timeout_s: float) -> None:
        self._socket, self._timeout_s = socket, timeout_s

    async def track(
        self, image: ImageSource, captured_at: datetime | None = None, **camera: float | None
    ) -> LiveResult:
        messages = await asyncio.to_thread(protocol.frame_messages, image, captured_at, camera)
        replies: list[dict[str, Any]] = []
        try:
            for message in messages:
                await self._socket.send(message)
            while not (replies and protocol.ends_frame(replies[-1])):
                replies.append(json.loads(await asyncio.wait_for(self._socket.recv(), self._timeout_s)))
        except BaseException:
            await self._socket.close()  # or the late answer would pass for the next frame's
            raise
        return protocol.frame_result(replies)
