"""What a caller may say about one image. Every interface checks it here."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from airpose.errors import InvalidRequestError, describe_invalid

MAX_BOXES = 256
DEFAULT_MIN_SCORE = 0.5


def _ordered(box: tuple[float, ...]) -> tuple[float, ...]:
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("a box is x1, y1, x2, y2 with x1 < x2 and y1 < y2")
    return box


Box = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], AfterValidator(_ordered)]


class ImageOptions(BaseModel):
    """All but the boxes, which a query string spells in its own way."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    min_score: float = Field(default=DEFAULT_MIN_SCORE, ge=0, le=1, description="Leave out detections that score less.")
    hfov_deg: float | None = Field(default=None, ge=1e-6, lt=180, description="The lens's horizontal field of view.")
    camera_heading_deg: float | None = Field(default=None, ge=-360, le=360, description="Clockwise from true north.")
    camera_pitch_deg: float | None = Field(default=None, ge=-90, le=90, description="Positive looks up.")
    camera_roll_deg: float | None = Field(
        default=None, ge=-360, le=360, description="Positive lowers the image's right side."
    )

    @model_validator(mode="after")
    def _camera_is_complete(self) -> Self:
        if self.camera_heading_deg is None and (self.camera_pitch_deg, self.camera_roll_deg) != (None, None):
            raise ValueError("the camera's pitch and roll need camera_heading_deg too")
        if self.camera_heading_deg is not None and self.hfov_deg is None:
            raise ValueError("the camera's orientation needs hfov_deg too")
        return self


class Options(ImageOptions):
    boxes: list[Box] | None = Field(default=None, max_length=MAX_BOXES, description="Skip detection, and use these.")

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Like the constructor, but a bad value raises `InvalidRequestError`."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InvalidRequestError(describe_invalid(error.errors())) from error

    def check_boxes_lie_in(self, image_size: tuple[int, int]) -> None:
        """A box may reach past the frame, as that of a cut aircraft does, by up to the image's own size."""
        width, height = image_size
        for x1, y1, x2, y2 in self.boxes or ():
            if not (-width <= x1 < width and 0 < x2 <= 2 * width and -height <= y1 < height and 0 < y2 <= 2 * height):
                raise InvalidRequestError(
                    f"the box {x1:g},{y1:g},{x2:g},{y2:g} lies outside the {width}x{height} image"
                )
