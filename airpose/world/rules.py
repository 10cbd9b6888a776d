"""Alert rules, as the cameras file states them. Each field's description is its row in the manual."""

import math
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from airpose.options import ImageOptions, Place
from airpose.results import TrackedAircraft
from airpose.world.flights import offsets_of

_MAX_CORNERS = 256
_SIZE_RANGE_ERROR, _TRAFFIC_RANGE_ERROR_M = 0.35, 30.0
_Pixel = tuple[float, float]
_Corner = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]]
_Pitch = Annotated[float, Field(ge=-90, le=90)]
_Heading = Annotated[float, Field(ge=0, le=360)]


class Rule(BaseModel):
    """It holds while all the conditions that it names do."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=100, description="What its notices call it.")
    for_s: float = Field(default=1, ge=0, le=3600, description="The seconds for which it must hold before it fires.")
    zone: list[_Corner] | None = Field(
        default=None,
        min_length=3,
        max_length=_MAX_CORNERS,
        description="The aircraft is over this polygon of [latitude, longitude] corners.",
    )
    zone_px: list[_Pixel] | None = Field(
        default=None,
        min_length=3,
        max_length=_MAX_CORNERS,
        description="The middle of its box is in this polygon of [x, y] pixels.",
    )
    bank_over_deg: float | None = Field(default=None, ge=0, lt=180, description="It banks more than this, either way.")
    pitch_outside_deg: tuple[_Pitch, _Pitch] | None = Field(
        default=None, description="Its pitch is outside [lowest, highest]."
    )
    heading_outside_deg: tuple[_Heading, _Heading] | None = Field(
        default=None, description="Its heading is outside [from, to], which runs clockwise."
    )
    no_identity: bool = Field(default=False, description="The feed works, and has no aircraft that could be this one.")

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.zone_px or self.zone or self.no_identity or self._reads_angles):
            raise ValueError(f"the alert {self.name!r} has no condition")
        if self.pitch_outside_deg and self.pitch_outside_deg[0] >= self.pitch_outside_deg[1]:
            raise ValueError("pitch_outside_deg is [lowest, highest]")
        return self

    @property
    def _reads_angles(self) -> bool:
        return self.bank_over_deg is not None or bool(self.pitch_outside_deg or self.heading_outside_deg)

    def check_camera(self, options: ImageOptions) -> None:
        """A rule that could never fire is a mistake."""
        needs_place = self.zone or self.no_identity
        if (needs_place or self._reads_angles) and options.camera_heading_deg is None:
            raise ValueError(f"the alert {self.name!r} needs the camera's camera_heading_deg")
        if needs_place and options.place is None:
            raise ValueError(f"the alert {self.name!r} needs the camera's place")

    def holds(self, aircraft: TrackedAircraft, is_unlisted: bool, camera: Place | None) -> bool:
        """Beyond the uncertainty."""
        box = aircraft.box
        if self.no_identity and (aircraft.identity or not is_unlisted):
            return False
        if self.zone_px and not _inside(np.array(self.zone_px), np.array([box.x1 + box.x2, box.y1 + box.y2]) / 2):
            return False
        return self._angles_hold(aircraft) and self._is_over_zone(aircraft, camera)

    def _angles_hold(self, aircraft: TrackedAircraft) -> bool:
        if (world := aircraft.world_attitude) is None:
            return not self._reads_angles
        excesses = []
        if self.bank_over_deg is not None:
            excesses.append((abs(world.roll_deg) - self.bank_over_deg, world.roll_uncertainty_deg))
        if limits := self.pitch_outside_deg:
            excesses.append(
                (max(limits[0] - world.pitch_deg, world.pitch_deg - limits[1]), world.pitch_uncertainty_deg)
            )
        if limits := self.heading_outside_deg:
            half = ((limits[1] - limits[0]) % 360 or abs(limits[1] - limits[0])) / 2
            off_middle = abs(math.remainder(world.heading_deg - limits[0] - half, 360))
            excesses.append((off_middle - half, world.heading_uncertainty_deg))
        return all(excess > (uncertainty or 0) for excess, uncertainty in excesses)

    def _is_over_zone(self, aircraft: TrackedAircraft, camera: Place | None) -> bool:
        if not self.zone or camera is None or (position := aircraft.position) is None:
            return not self.zone
        places = np.array([(position.latitude_deg, position.longitude_deg), *self.zone])
        level = offsets_of(places[:, 0], places[:, 1], camera.altitude_m, camera)[:, :2]
        error = _SIZE_RANGE_ERROR if position.source == "size" else _TRAFFIC_RANGE_ERROR_M / max(position.range_m, 1)
        return all(_inside(level[1:], level[0] * (1 + share * error)) for share in (-1, 0, 1))


def _inside(polygon: np.ndarray, point: np.ndarray) -> bool:
    return cv2.pointPolygonTest(polygon.astype(np.float32), point.tolist(), False) >= 0
