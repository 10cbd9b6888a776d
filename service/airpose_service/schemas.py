"""The query and the replies of the HTTP calls, beyond the result itself."""

from typing import Any

from pydantic import BaseModel, Field

from airpose import Options, Result
from airpose.images import FORMATS, MAX_BYTES, MAX_PIXELS
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES, SKELETON
from airpose.options import MAX_BOXES, ImageOptions
from airpose.results import ModelInfo
from airpose_service.problems import MEDIA_TYPE
from airpose_service.uploads import FIELD, MAX_BATCH_IMAGES


class PredictQuery(ImageOptions):
    box: list[str] = Field([], description="x1,y1,x2,y2. May be repeated. Skips detection.")

    def options(self) -> Options:
        return Options.checked(**self.model_dump(exclude={"box"}), boxes=[box.split(",") for box in self.box] or None)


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


class ModelReply(ModelInfo):
    keypoints: tuple[str, ...] = KEYPOINTS
    skeleton: tuple[tuple[str, str], ...] = SKELETON
    size_classes: tuple[str, ...] = SIZE_CLASSES
    formats: tuple[str, ...] = FORMATS
    limits: Limits = Limits()


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": "Problem details", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status in ("4XX", "5XX")
}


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
