"""Sums up a track, frame by frame."""

import math
from collections import Counter

import numpy as np

from airpose.geometry import boxes, crops
from airpose.imaging.frames import Frame
from airpose.imaging.images import jpeg_url
from airpose.results import AngleRange, Identity, TrackedAircraft, TrackSummary
from airpose.tracking.tracker import is_whole

_PICTURE = (288, 192)
_BETTER = 1.2  # times as good as the picture at hand, so that few frames are cut
_SETTLING_S = 1.0  # a track's first readings may be flipped


class _Range:
    """Of an angle that may pass the seam at 180 degrees."""

    def __init__(self, degrees: float) -> None:
        self._last = self._low = self._high = degrees

    def add(self, degrees: float) -> None:
        self._last += math.remainder(degrees - self._last, 360)
        self._low, self._high = min(self._low, self._last), max(self._high, self._last)

    def from_on(self, start: float) -> AngleRange:
        """With both ends between `start` and a full turn later."""
        low, high = ((end - start) % 360 + start for end in (self._low, self._high))
        low, high = (start, start + 360) if self._high - self._low >= 360 else (low, high)
        return AngleRange(low=round(low, 1), high=round(high, 1))


class Summary:
    def __init__(self, time_s: float) -> None:
        self._from_s, self._to_s, self._frames, self._sizes = time_s, time_s, 0, Counter[str]()
        self.identity: Identity | None = None
        self._ranges: list[_Range] = []
        self._in_world, self._picture, self._quality = False, "", 0.0

    def add(self, aircraft: TrackedAircraft, time_s: float) -> None:
        self._to_s, self._frames, self.identity = time_s, self._frames + 1, aircraft.identity or self.identity
        self._sizes.update([aircraft.size.label] if aircraft.size else [])
        world, own = aircraft.world_attitude, aircraft.attitude
        angles = (
            (world.heading_deg, world.pitch_deg, world.roll_deg)
            if world
            else (own.yaw_deg, own.pitch_deg, own.roll_deg)
        )
        if not self._ranges or time_s - self._from_s < _SETTLING_S or bool(world) != self._in_world:
            self._ranges, self._in_world = list(map(_Range, angles)), bool(world)
        for own_range, degrees in zip(self._ranges, angles, strict=True):
            own_range.add(degrees)

    def wants_picture(self, aircraft: TrackedAircraft, image_size: crops.Size) -> bool:
        return _quality(aircraft, image_size) > _BETTER * self._quality

    def take_picture(self, aircraft: TrackedAircraft, frame: Frame) -> None:
        box = np.array(aircraft.box.xyxy)
        scale = min(*crops.crop_scales(box, _PICTURE), 4)
        pixels = frame.warp(crops.scaling(scale, boxes.centre(box), np.divide(_PICTURE, 2)), _PICTURE)
        self._picture, self._quality = jpeg_url(pixels), _quality(aircraft, frame.size)

    def finished(self) -> TrackSummary:
        first, pitch, roll = self._ranges
        return TrackSummary(
            identity=self.identity,
            size=max(self._sizes, key=self._sizes.__getitem__, default=None),
            from_s=self._from_s,
            duration_s=round(self._to_s - self._from_s, 3),
            frames=self._frames,
            yaw_deg=None if self._in_world else first.from_on(-180),
            heading_deg=first.from_on(0) if self._in_world else None,
            pitch_deg=pitch.from_on(-180),
            roll_deg=roll.from_on(-180),
            picture=self._picture or None,
        )


def _quality(aircraft: TrackedAircraft, image_size: crops.Size) -> float:
    side = max(aircraft.box.x2 - aircraft.box.x1, aircraft.box.y2 - aircraft.box.y1)
    return min(side, 2 * _PICTURE[0]) * aircraft.score * (1 if is_whole(aircraft, image_size) else 0.2)
