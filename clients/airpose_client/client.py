"""The synchronous client. It returns the same typed results, and raises the same errors, as `airpose.Estimator`."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import Any, Self

import httpx
from websockets.sync.client import ClientConnection, connect

from airpose import AirPoseError, Result
from airpose.imaging.sources import ImageSource
from airpose.results import LiveResult, Notice
from airpose_client import protocol


class Client:
    """>>> result = Client("http://localhost:8000").predict("photo.jpg")"""

    def __init__(
        self, url: str = protocol.DEFAULT_URL, api_key: str | None = None, timeout_s: float = 60, retries: int = 3
    ) -> None:
        """A prediction is tried `retries` more times if the service is overloaded or out of reach."""
        self._headers, self._timeout_s, self._retries = protocol.headers(api_key), timeout_s, retries
        self._http = httpx.Client(base_url=url, headers=httpx.Headers(self._headers, "latin-1"), timeout=timeout_s)

    def predict(self, image: ImageSource, **options: Any) -> Result:
        """Takes what `Estimator.predict` takes. A refusal raises `AirPoseError`, with its `status` and `code`."""
        return Result.model_validate_json(self._send(protocol.predict_call(image, options)).content)

    def predict_batch(self, images: Iterable[ImageSource], **options: Any) -> list[Result | AirPoseError]:
        """In one request. An image that the service refuses gives its error in its place."""
        return protocol.batch_outcomes(self._send(protocol.batch_call(images, options)))

    def events(self, stream: str | None = None) -> Iterator[LiveResult]:
        """The tracked results of every stream, or of one, until the service stops."""
        with self._http.stream(**protocol.events_call(stream, self._http.timeout)) as response:
            if response.is_error:
                response.read()
            yield from filter(None, map(protocol.event_result, protocol.checked(response).iter_lines()))

    def notices(self, stream: str | None = None, after: int | None = None) -> Iterator[Notice]:
        """Without end: it reconnects by itself, and misses none. With `after=0`, it starts with all that are kept."""
        reader = protocol.NoticeReader(stream, after, self._http.timeout)
        while True:
            with suppress(httpx.TransportError), self._http.stream(**reader.call) as response:
                if not response.is_success:
                    response.read()
                    reader.check(response)
                yield from filter(None, map(reader.read, response.iter_lines()))
            time.sleep(protocol.RECONNECT_S)

    def send_traffic(self, document: bytes | dict[str, Any]) -> None:
        """One `aircraft.json` document."""
        self._send(protocol.traffic_call(document))

    @contextmanager
    def stream(self, name: str, fps: float | None = None, **options: Any) -> Iterator[Stream]:
        """Frames are timed by their `captured_at`, or else by `fps`, or else by their arrival."""
        url = protocol.stream_url(self._http.base_url, name, fps, options)
        with ExitStack() as stack:
            with protocol.explaining_refusal():
                socket = stack.enter_context(
                    connect(url, additional_headers=self._headers, open_timeout=self._timeout_s)
                )
            yield Stream(socket, self._timeout_s)

    def _send(self, call: protocol.Call) -> httpx.Response:
        for attempt in range(self._retries):
            try:
                response = self._http.request(**call)
            except protocol.RETRIED_ERRORS:
                response = None
            if (wait_s := protocol.retry_wait_s(response, attempt)) is None and response is not None:
                return protocol.checked(response)
            time.sleep(wait_s or 0)
        return protocol.checked(self._http.request(**call))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Stream:
    def __init__(self, socket: ClientConnection, timeout_s: float) -> None:
        self._socket, self._timeout_s = socket, timeout_s

    def track(self, image: ImageSource, captured_at: datetime | None = None, **camera: float | None) -> LiveResult:
        """The next frame's result. `hfov_deg` and the `camera_*` angles hold until they are given again."""
        for message in protocol.frame_messages(image, captured_at, camera):
            self._socket.send(message)
        replies: list[dict[str, Any]] = []
        try:
            while not (replies and protocol.ends_frame(replies[-1])):
                replies.append(json.loads(self._socket.recv(self._timeout_s)))
        except BaseException:
            self._socket.close()  # or the late answer would pass for the next frame's
            raise
        return protocol.frame_result(replies)
