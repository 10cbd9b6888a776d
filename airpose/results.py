"""The result for one image, the same from every interface. docs/api.md gives the frames and conventions."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field


class ImageSize(BaseModel):
    width: int
    height: int
    hfov_deg: float | None = Field(default=None, description="The lens that was used: the given one, or the EXIF's.")


class ModelInfo(BaseModel):
    name: str
    version: str
    backend: str
    precision: str


class Box(BaseModel):
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.x1, self.y1, self.x2, self.y2


class SizeClass(BaseModel):
    label: str
    score: float


class Keypoint(BaseModel):
    x: float
    y: float
    score: float = Field(description="How sure the place is.")
    visible: bool = Field(description="False behind the airframe, behind something else, or outside the image.")


class Quaternion(BaseModel):
    w: float
    x: float
    y: float
    z: float

    @property
    def wxyz(self) -> tuple[float, float, float, float]:
        return self.w, self.x, self.y, self.z


class Rotation(BaseModel):
    """From the body frame to the camera frame. The angles are intrinsic Z-Y-X."""

    quaternion: Quaternion
    yaw_deg: float
    pitch_deg: float
    roll_deg: float


class Alternative(Rotation):
    probability: float


_AngleUncertainty = Annotated[float | None, Field(description="This angle alone is so near the truth 9 times in 10.")]


class Attitude(Rotation):
    uncertainty_deg: float = Field(description="The true attitude lies within this angle 9 times in 10.")
    yaw_uncertainty_deg: _AngleUncertainty = None
    pitch_uncertainty_deg: _AngleUncertainty = None
    roll_uncertainty_deg: _AngleUncertainty = None
    axis_uncertainty_deg: list[float] | None = Field(
        default=None, description="The same about the aircraft's own x, y and z, if this reading is the right one."
    )
    alternative: Alternative | None = Field(description="A second reading of an ambiguous view.")


class WorldAttitude(BaseModel):
    """From the body frame to north, east, down."""

    quaternion: Quaternion
    heading_deg: float
    pitch_deg: float
    roll_deg: float
    heading_uncertainty_deg: _AngleUncertainty = None
    pitch_uncertainty_deg: _AngleUncertainty = None
    roll_uncertainty_deg: _AngleUncertainty = None


class Aircraft(BaseModel):
    score: float
    detector_score: float | None = Field(
        default=None, description="The detector's part in `score`; null for a given box."
    )
    box: Box
    extent_px: float | None = Field(
        default=None, description="The pixels that the greater of its length and span would cover, seen square on."
    )
    size: SizeClass | None
    keypoints: dict[str, Keypoint | None] = Field(description="Null where the aircraft has no such part.")
    attitude: Attitude
    world_attitude: WorldAttitude | None
    view: str = Field(default="", description="The attitude in plain words, for people. Its wording may change.")


class Result(BaseModel):
    image: ImageSize
    model: ModelInfo
    aircraft: list[Aircraft] = Field(description="Sorted by score, highest first.")


class Rates(BaseModel):
    """How fast the aircraft turns about its own axes, in degrees a second."""

    yaw_deg_s: float
    pitch_deg_s: float
    roll_deg_s: float


class Identity(BaseModel):
    icao24: str
    callsign: str | None
    type: str | None = Field(description="The ICAO type, such as A320.")

    @property
    def name(self) -> str:
        """What people call it."""
        return self.callsign or self.icao24


class Position(BaseModel):
    latitude_deg: float
    longitude_deg: float
    altitude_m: float = Field(description="Above sea level.")
    range_m: float = Field(description="From the camera.")
    source: Literal["traffic", "size"] = Field(description="`size` is a rough guess from its size in the picture.")


class TrackedAircraft(Aircraft):
    """Its attitude is filtered over time."""

    track_id: int
    rates: Rates
    bearing_deg: float | None = Field(description="From the camera, clockwise from true north.")
    elevation_deg: float | None = Field(description="From the camera, above the horizon.")
    identity: Identity | None = Field(default=None, description="From the traffic; null without a sure match.")
    position: Position | None = Field(default=None, description="Null without the camera's place and orientation.")
    crab_deg: float | None = Field(default=None, description="The heading less the track over the ground.")


class TrackedResult(Result):
    aircraft: list[TrackedAircraft]  # type: ignore[assignment]
    frame: int = Field(description="From 0. Dropped frames count too.")
    time_s: float = Field(description="Since the first frame.")


class LiveResult(TrackedResult):
    stream: str
    captured_at: datetime


class AngleRange(BaseModel):
    """For a heading or a yaw, the range runs clockwise from `low` to `high`."""

    low: float
    high: float


class TrackSummary(BaseModel):
    identity: Identity | None
    size: str | None
    from_s: float = Field(description="The `time_s` of its first frame.")
    duration_s: float
    frames: int
    yaw_deg: AngleRange | None = Field(description="In the camera's frame; null where there is a heading.")
    heading_deg: AngleRange | None
    pitch_deg: AngleRange
    roll_deg: AngleRange
    picture: str | None = Field(description="Its best view, as a JPEG in a data URL.")


class Notice(BaseModel):
    """Something that happened. The fields that its kind has no use for are null."""

    kind: Literal["track_started", "track_ended", "alert", "camera_lost", "camera_restored"]
    stream: str
    at: datetime | None = Field(description="Null only for a recording without a start time.")
    message: str = Field(description="In plain words, for people.")
    track_id: int | None = None
    rule: str | None = Field(default=None, description="The name of an alert's rule.")
    aircraft: TrackedAircraft | None = Field(default=None, description="At the start of its track, or at the alert.")
    summary: TrackSummary | None = Field(default=None, description="At the end of a track.")
