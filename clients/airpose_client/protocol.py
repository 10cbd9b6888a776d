"""What both clients say and understand. Nothing here touches the network."""

import io
import json
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx
from websockets.exceptions import InvalidStatus

from airpose import AirPoseError, Options, Result
from airpose.errors import InvalidRequestError
from airpose.imaging.sources import ImageSource, checked_array, read_encoded
from airpose.results import LiveResult, Notice

DEFAULT_URL = "http://localhost:8000"
# A prediction changes nothing, so it is safe to send again. One that timed out is not, since it may still be at work.
RETRIED_ERRORS = (httpx.NetworkError, httpx.RemoteProtocolError, httpx.ConnectTimeout)
_RETRIED_STATUSES = (429, 502, 503, 504)
_MAX_WAIT_S = 60
RECONNECT_S = 1

Call = dict[str, Any]  # the arguments of httpx's `request`


def headers(api_key: str | None) -> dict[str, str]:
    """For Latin-1, which leaves the key's UTF-8 bytes as they are."""
    return {"Authorization": f"Bearer {api_key}".encode().decode("latin-1")} if api_key else {}


def encoded(image: ImageSource) -> bytes:
    """An array or a PIL image is sent without loss, so that its result is the estimator's. That needs Pillow."""
    if not hasattr(type(image), "__array_interface__"):
        return read_encoded(image)
    from PIL import Image

    picture, file = image if isinstance(image, Image.Image) else Image.fromarray(checked_array(image)), io.BytesIO()
    if picture.mode in ("RGB", "RGBA", "L", "P"):
        picture.save(file, "PNG", exif=picture.getexif(), compress_level=1)
    else:
        picture.save(file, "TIFF", exif=picture.getexif())
    return file.getvalue()


def _query(options: dict[str, Any]) -> dict[str, Any]:
    checked = Options(**options)
    if checked.boxes == []:
        raise InvalidRequestError("the service needs at least one box; leave `boxes` out to detect aircraft")
    given = [",".join(map(str, box)) for box in checked.boxes or ()]
    return checked.model_dump(exclude={"boxes"}, exclude_none=True) | {"box": given}


def predict_call(image: ImageSource, options: dict[str, Any]) -> Call:
    return {"method": "POST", "url": "/v1/predict", "params": _query(options), "content": encoded(image)}


def batch_call(images: Iterable[ImageSource], options: dict[str, Any]) -> Call:
    if isinstance(images, str | bytes):
        raise InvalidRequestError("predict_batch takes a list of images; use predict for one")
    files = [("image", ("image", encoded(image))) for image in images]
    return {"method": "POST", "url": "/v1/predict/batch", "params": _query(options), "files": files}


def events_call(stream: str | None, timeout: httpx.Timeout) -> Call:
    """The service sends a comment every 15 seconds, so a longer silence means a dead connection."""
    patient = httpx.Timeout(timeout.connect, read=max(timeout.read or 0, 45))
    return {"method": "GET", "url": "/v1/events", "params": {"stream": stream} if stream else {}, "timeout": patient}


def traffic_call(document: bytes | dict[str, Any]) -> Call:
    return {"method": "POST", "url": "/v1/traffic", "content" if isinstance(document, bytes) else "json": document}


class NoticeReader:
    """Keeps a listener's place among the notices, from one connection to the next."""

    def __init__(self, stream: str | None, after: int | None, timeout: httpx.Timeout) -> None:
        self._call, self._after = events_call(stream, timeout) | {"url": "/v1/notices"}, after
        self._id: int | None = None  # of the event that is coming in

    @property
    def call(self) -> Call:
        self._id = None
        return self._call | {"headers": {} if self._after is None else {"Last-Event-ID": str(self._after)}}

    def read(self, line: str) -> Notice | None:
        if line.startswith("id:"):
            self._id = int(line.removeprefix("id:"))
        elif self._id is not None:  # only now has its event come
            self._after = self._id
        return Notice.model_validate_json(line.removeprefix("data:")) if line.startswith("data:") else None

    def check(self, response: httpx.Response) -> None:
        """A proxy's word that the service is away is no reason to stop."""
        if response.status_code not in _RETRIED_STATUSES:
            checked(response)


def stream_url(base: httpx.URL, name: str, fps: float | None, options: dict[str, Any]) -> str:
    query = _query(options) | {"live": False} | ({"fps": fps} if fps else {})
    url = base.join(f"{base.path.rstrip('/')}/v1/streams/{quote(name, safe='')}").copy_with(params=query)
    return "ws" + str(url).removeprefix("http")


def frame_messages(image: ImageSource, captured_at: datetime | None, camera: dict[str, Any]) -> list[str | bytes]:
    changes = camera | ({"captured_at": captured_at.astimezone(UTC).isoformat()} if captured_at else {})
    return [json.dumps(changes), encoded(image)] if changes else [encoded(image)]


def retry_wait_s(response: httpx.Response | None, attempt: int) -> float | None:
    """How long to wait after an answer or a failure to connect; None if another try is of no use."""
    if response is not None and response.status_code not in _RETRIED_STATUSES:
        return None
    asked, least = response.headers.get("retry-after", "") if response is not None else "", 0.25 * 2**attempt
    with suppress(ValueError, TypeError):
        least = int(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    # Clients that were refused together should not come back together.
    return max(least, 0) * random.uniform(1, 1.25) if least <= _MAX_WAIT_S else None


def _error(problem: dict[str, Any]) -> AirPoseError:
    return AirPoseError.of(problem["detail"], problem["status"], problem["code"])


def checked(response: httpx.Response) -> httpx.Response:
    if response.headers.get("content-type") == "application/problem+json":
        raise _error(response.json())
    return response.raise_for_status()


def batch_outcomes(response: httpx.Response) -> list[Result | AirPoseError]:
    return [_error(item["error"]) if "error" in item else Result.model_validate(item) for item in response.json()]


def event_result(line: str) -> LiveResult | None:
    return LiveResult.model_validate_json(line.removeprefix("data:")) if line.startswith("data:") else None


def ends_frame(reply: dict[str, Any]) -> bool:
    """A refusal of a text message comes before the frame's own answer."""
    return reply["frame"] is not None


def frame_result(replies: list[dict[str, Any]]) -> LiveResult:
    if "error" in replies[0]:
        raise _error(replies[0]["error"])
    return LiveResult.model_validate(replies[0])


@contextmanager
def explaining_refusal() -> Iterator[None]:
    """Turns a refused WebSocket handshake into the service's own error."""
    try:
        yield
    except InvalidStatus as error:
        if error.response.headers.get("content-type") != "application/problem+json":
            raise
        raise _error(json.loads(error.response.body)) from None
