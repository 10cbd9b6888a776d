"""The result for one image, the same from every interface. docs/api.md gives the frames and conventions."""

from datetime import datetime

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


class Attitude(Rotation):
    uncertainty_deg: float = Field(description="The true attitude lies within this angle 9 times in 10.")
    alternative: Alternative | None = Field(description="A second reading of an ambiguous view.")


class WorldAttitude(BaseModel):
    """From the body frame to north, east, down."""

    quaternion: Quaternion
    heading_deg: float
    pitch_deg: float
    roll_deg: float


class Aircraft(BaseModel):
    score: float
    detector_score: float | None = Field(
        default=None, description="The detector's part in `score`; null for a given box."
    )
    box: Box
    size: SizeClass | None
    keypoints: dict[str, Keypoint | None] = Field(description="Null where the aircraft has no such part.")
    attitude: Attitude
    world_attitude: WorldAttitude | None


class Result(BaseModel):
    image: ImageSize
    model: ModelInfo
    aircraft: list[Aircraft] = Field(description="Sorted by score, highest first.")


class Rates(BaseModel):
    """How fast the aircraft turns about its own axes, in degrees a second."""

    yaw_deg_s: float
    pitch_deg_s: float
    roll_deg_s: float


class TrackedAircraft(Aircraft):
    """Its attitude is filtered over time."""

    track_id: int
    rates: Rates
    bearing_deg: float | None = Field(description="From the camera, clockwise from true north.")
    elevation_deg: float | None = Field(description="From the camera, above the horizon.")


class TrackedResult(Result):
    aircraft: list[TrackedAircraft]  # type: ignore[assignment]
    frame: int = Field(description="From 0. Dropped frames count too.")
    time_s: float = Field(description="Since the first frame.")


class LiveResult(TrackedResult):
    stream: str
    captured_at: datetime
