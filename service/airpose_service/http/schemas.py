"""The query and the replies of the HTTP calls, beyond the result itself."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from enum import IntEnum
from typing import Annotated, Any

from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from airpose import Options, Result
from airpose.imaging.headers import FORMATS
from airpose.imaging.sources import MAX_BYTES, MAX_PIXELS
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES, SKELETON
from airpose.options import MAX_BOXES, ImageOptions, VideoOptions
from airpose.results import ModelInfo
from airpose_service.http.problems import MEDIA_TYPE
from airpose_service.http.uploads import FIELD, MAX_BATCH_IMAGES
from airpose_service.live.events import MAX_LISTENERS

MAX_FRAME_BYTES = 32 * 2**20
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)


class PredictQuery(ImageOptions):
    box: list[str] = Field([], description="x1,y1,x2,y2. May be repeated. Skips detection.")

    def options(self) -> Options:
        return Options(**self.model_dump(exclude={"box"}), boxes=[box.split(",") for box in self.box] or None)


class StreamQuery(VideoOptions):
    ticket: str | None = None
    live: bool = Field(True, description="Drop a waiting frame when a newer one comes. Turn it off for a file.")
    fps: float | None = Field(None, ge=0.01, le=1000, description="Time the frames by this rate, not by their arrival.")


class StreamMessage(VideoOptions):
    captured_at: Annotated[AwareDatetime, Field(ge=_EARLIEST, lt=_LATEST)] | None = None


class PictureSide(IntEnum):
    """Few, since each that is in use costs an encoding."""

    SMALL = 960
    LARGE = 1920


class EventsQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    stream: str | None = Field(None, description="Only this stream's results.")
    pictures: bool = Field(False, description="Add `picture`, a JPEG as a data URL, to some of the results.")
    picture_side: PictureSide = Field(PictureSide.SMALL, description="The most pixels along a picture's long side.")
    ticket: str | None = None


class Ticket(BaseModel):
    ticket: str
    expires_in_s: int


class Problem(BaseModel):
    title: str
    status: int
    code: str
    detail: str


class FailedImage(BaseModel):
    error: Problem


BatchReply = list[Result | FailedImage]


class Limits(BaseModel):
    max_request_bytes: int = MAX_BYTES
    max_image_pixels: int = MAX_PIXELS
    max_batch_images: int = MAX_BATCH_IMAGES
    max_boxes: int = MAX_BOXES
    max_stream_frame_bytes: int = MAX_FRAME_BYTES
    max_listeners: int = MAX_LISTENERS
    max_streams: int


class ModelReply(ModelInfo):
    keypoints: tuple[str, ...] = KEYPOINTS
    skeleton: tuple[tuple[str, str], ...] = SKELETON
    size_classes: tuple[str, ...] = SIZE_CLASSES
    formats: tuple[str, ...] = FORMATS
    limits: Limits


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": "Problem details", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status in ("4XX", "5XX")
}


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[bytes], status_code: int = 200) -> None:
        super().__init__(content, status_code, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


def events_of(model: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI."""
    return {200: {"model": model, "description": "The `data` of each event is one of these."}}


def upload_schema(many: bool) -> dict[str, Any]:
    """The request body for OpenAPI, which cannot see it because the routes read it themselves."""
    file = {"type": "string", "format": "binary"}
    form = {
        "type": "object",
        "required": [FIELD],
        "properties": {FIELD: {"type": "array", "items": file} if many else file},
    }
    raw = {} if many else {"application/octet-stream": {"schema": file}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}} | raw}}
