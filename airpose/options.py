"""What a caller may say about one image. Every interface checks it here."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from airpose.errors import InvalidRequestError, TooLargeError, describe_invalid

MAX_BOXES = 256
DEFAULT_MIN_SCORE = 0.5
MAX_DETECTOR_SCALE = 8
NEEDS_LENS = "the camera's orientation or distortion needs hfov_deg too"


def _ordered(box: tuple[float, ...]) -> tuple[float, ...]:
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("a box is x1, y1, x2, y2 with x1 < x2 and y1 < y2")
    return box


Box = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], AfterValidator(_ordered)]


class Place(NamedTuple):
    latitude_deg: float
    longitude_deg: float
    altitude_m: float  # above sea level


class ImageOptions(BaseModel):
    """All but the boxes, which a query string spells in its own way."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    min_score: float = Field(default=DEFAULT_MIN_SCORE, ge=0, le=1, description="Leave out detections that score less.")
    detector_scale: int | None = Field(
        default=None,
        ge=1,
        le=MAX_DETECTOR_SCALE,
        description="Search at this many times the detector's resolution. By default it follows from the frame's size.",
    )
    hfov_deg: float | None = Field(
        default=None,
        ge=1e-6,
        lt=180,
        description="The lens's horizontal field of view. By default a photo's EXIF gives it.",
    )
    distortion: float | None = Field(
        default=None, ge=-10, le=10, description="The lens's radial distortion, as OpenCV's `k1`. It needs the lens."
    )
    camera_heading_deg: float | None = Field(
        default=None,
        ge=-360,
        le=360,
        description="Where the camera looks, clockwise from true north. It adds `world_attitude`, and needs a lens.",
    )
    camera_pitch_deg: float | None = Field(
        default=None, ge=-90, le=90, description="The camera's pitch. Positive looks up. It needs the heading."
    )
    camera_roll_deg: float | None = Field(
        default=None,
        ge=-360,
        le=360,
        description="The camera's roll. Positive lowers the image's right side. It needs the heading.",
    )
    camera_latitude_deg: float | None = Field(
        default=None, ge=-90, le=90, description="The camera's place, in WGS 84. It adds a track's `position`."
    )
    camera_longitude_deg: float | None = Field(default=None, ge=-180, le=180, description="East is positive.")
    camera_altitude_m: float | None = Field(
        default=None, ge=-500, le=30_000, description="The camera's height above sea level, not above the ground."
    )

    @model_validator(mode="after")
    def _camera_is_complete(self) -> Self:
        if self.camera_heading_deg is None and (self.camera_pitch_deg, self.camera_roll_deg) != (None, None):
            raise ValueError("the camera's pitch and roll need camera_heading_deg too")
        if 0 < [self.camera_latitude_deg, self.camera_longitude_deg, self.camera_altitude_m].count(None) < 3:
            raise ValueError(
                "the camera's place needs all of camera_latitude_deg, camera_longitude_deg and camera_altitude_m"
            )
        return self

    @property
    def lacks_lens(self) -> bool:
        return self.hfov_deg is None and (self.camera_heading_deg is not None or bool(self.distortion))

    @property
    def place(self) -> Place | None:
        if self.camera_latitude_deg is None or self.camera_longitude_deg is None or self.camera_altitude_m is None:
            return None
        return Place(self.camera_latitude_deg, self.camera_longitude_deg, self.camera_altitude_m)


class VideoOptions(ImageOptions):
    """A video has no EXIF to stand in for the lens."""

    @model_validator(mode="after")
    def _has_lens(self) -> Self:
        if self.lacks_lens:
            raise ValueError(NEEDS_LENS)
        return self


class Options(ImageOptions):
    """A bad value raises an `AirPoseError`."""

    boxes: list[Box] | None = Field(default=None, description="Skip detection, and use these.")

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InvalidRequestError(describe_invalid(error.errors())) from error
        if len(self.boxes or ()) > MAX_BOXES:
            raise TooLargeError(f"an image may have at most {MAX_BOXES} boxes")

    def with_lens(self, exif_hfov_deg: float | None) -> Self:
        """With the photo's own field of view, unless one was given."""
        options = self.model_copy(update={"hfov_deg": exif_hfov_deg}) if exif_hfov_deg and not self.hfov_deg else self
        if options.lacks_lens:
            raise InvalidRequestError(NEEDS_LENS)
        return options

    def check_boxes_lie_in(self, image_size: tuple[int, int]) -> None:
        """A box may reach past the frame, as that of a cut aircraft does, by up to the image's own size."""
        width, height = image_size
        for x1, y1, x2, y2 in self.boxes or ():
            if not (-width <= x1 < width and 0 < x2 <= 2 * width and -height <= y1 < height and 0 < y2 <= 2 * height):
                raise InvalidRequestError(
                    f"the box {x1:g},{y1:g},{x2:g},{y2:g} lies outside the {width}x{height} image"
                )
