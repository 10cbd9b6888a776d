"""A photo's field of view, from its EXIF focal length."""

import math
import re
from contextlib import suppress
from typing import Any

from PIL.ExifTags import Base as Tag

from airpose.imaging.headers import Header

# The long side in millimetres of a frame with the diagonal of 35 mm film, by its shape. 16:9 is cut from 4:3.
_FILM_SIDES = {4 / 3: 34.62, 3 / 2: 36.0, 16 / 9: 34.62}
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # in each `FocalPlaneResolutionUnit`
_SAME_SHAPE = 0.01
_CROPPED = re.compile(rb"crs:HasCrop(=.|>)True")  # Lightroom and Camera Raw say so
_PLAUSIBLE_DEG = (0.1, 150)


def exif_hfov_deg(header: Header, size: tuple[int, int]) -> float | None:
    """For the upright image of (width, height). None without a focal length, or if the photo seems to be cropped.

    Editors keep the focal length when they crop, so only a photo that still has a sensor's shape is trusted, and only
    if that is the shape that its EXIF states. A crop that keeps the shape cannot be told from a smaller copy.
    """
    shape = max(size) / min(size)
    stated = [_number(header.exif.get(tag)) for tag in (Tag.ExifImageWidth, Tag.ExifImageHeight)]
    film_side = next((side for own, side in _FILM_SIDES.items() if abs(shape / own - 1) < _SAME_SHAPE), None)
    if film_side is None or _CROPPED.search(header.xmp):
        return None
    if all(stated) and abs(max(stated) / min(stated) / shape - 1) > _SAME_SHAPE:
        return None
    if equivalent := _number(header.exif.get(Tag.FocalLengthIn35mmFilm)):
        focal_in_long_sides = equivalent / film_side
    else:  # Canon gives the true focal length, and the sensor's pixels to the inch
        unit = _MILLIMETRES.get(header.exif.get(Tag.FocalPlaneResolutionUnit, 2), math.inf)
        density = _number(header.exif.get(Tag.FocalPlaneXResolution)) / unit
        sensor_side = max(stated) / density if density else 0
        if not 4 < sensor_side < 60:  # an editor has changed the pixel count, and not the density
            return None
        focal_in_long_sides = _number(header.exif.get(Tag.FocalLength)) / sensor_side
    hfov_deg = math.degrees(2 * math.atan2(size[0] / 2, focal_in_long_sides * max(size)))
    return round(hfov_deg, 2) if _PLAUSIBLE_DEG[0] < hfov_deg < _PLAUSIBLE_DEG[1] else None


def _number(value: Any) -> float:
    """0 for what is missing or is no positive number."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        return float(value) if 0 < float(value) < math.inf else 0.0
    return 0.0
