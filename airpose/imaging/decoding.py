"""From an encoded image to upright RGB pixels (H, W, 3) uint8, each format by the library that reads it right."""

import io
import re

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageOps

from airpose.imaging.headers import Header, as_damage, open_lazily
from airpose.imaging.levels import eight_bits

_END_OF_JPEG = b"\xff\xd9"
_JPEG_QUIRKS = ("unknown JFIF revision", "Invalid SOS parameters", "Unknown Adobe color transform", "bad ICC marker")
_SURPLUS = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_MAX_RESTART_PADDING = 16  # bytes that webcams leave before a restart marker
# For each EXIF orientation: whether to swap rows and columns, and then the axes to flip.
_UPRIGHTING = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}


def decode(encoded: bytes, header: Header, reduction: int = 1) -> np.ndarray:
    """A `reduction` of 2, 4 or 8 divides each side of a JPEG, rounding up."""
    with as_damage():
        match header.format:
            case "JPEG":
                return _upright(_jpeg(encoded, header, reduction), header)
            case "TIFF":
                return _tiff(encoded, header)
            case "AVIF" | "HEIF":
                return from_pillow(open_lazily(encoded))
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
        if pixels is None:
            raise ValueError("OpenCV gives no cause")
        return eight_bits(pixels)


def from_pillow(image: Image.Image) -> np.ndarray:
    upright = ImageOps.exif_transpose(image)
    return as_rgb(eight_bits(np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB"))))


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """From (H, W) grey or (H, W, 3)."""
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else np.ascontiguousarray(pixels)


def upright_size(header: Header) -> tuple[int, int]:
    """Of a JPEG."""
    return header.size[::-1] if _uprighting(header)[0] else header.size


def _uprighting(header: Header) -> tuple[bool, int | None]:
    return _UPRIGHTING.get(header.orientation, (False, None))


def _upright(pixels: np.ndarray, header: Header) -> np.ndarray:
    swap, flip = _uprighting(header)
    pixels = cv2.transpose(pixels) if swap else pixels
    return pixels if flip is None else cv2.flip(pixels, flip)


def _jpeg(encoded: bytes, header: Header, reduction: int) -> np.ndarray:
    """libjpeg paints over damage and only warns, and it also warns of quirks that do no harm."""
    # With an end marker, a file that lacks only that is whole, and one that is cut short still warns.
    whole = encoded if encoded.endswith(_END_OF_JPEG) else encoded + _END_OF_JPEG
    width, height = (-(-side // reduction) for side in header.size)
    try:
        return simplejpeg.decode_jpeg(whole, min_width=width, min_height=height)
    except ValueError as warning:
        if not _is_harmless(str(warning), whole):
            raise
        return simplejpeg.decode_jpeg(whole, min_width=width, min_height=height, strict=False)


def _is_harmless(warning: str, encoded: bytes) -> bool:
    """Bytes left over after the picture's data mean that the decoder lost its step, unless they are padding."""
    if not (surplus := _SURPLUS.search(warning)):
        return any(quirk in warning for quirk in _JPEG_QUIRKS)
    count, marker = int(surplus[1]), int(surplus[2], 16)
    if 0xD0 <= marker <= 0xD7:
        return count <= _MAX_RESTART_PADDING
    is_padding = bytes(count) + bytes([0xFF, marker]) in encoded
    is_between_scans = marker in (0xC4, 0xDA) and b"\xff\xc2" in encoded
    return is_padding or not (marker == 0xD9 or is_between_scans)


def _tiff(encoded: bytes, header: Header) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(encoded)) as file:
        page = file.pages.first
        if page.bitspersample <= 8 or page.photometric > tifffile.PHOTOMETRIC.RGB:
            return from_pillow(open_lazily(encoded))  # it knows palettes, CMYK and YCbCr, but no deep colour
        samples = page.asarray(maxworkers=1)
    samples = np.moveaxis(samples, page.axes.index("S"), -1) if "S" in page.axes else samples[..., None]
    pixels = eight_bits(samples[..., :3] if page.photometric == tifffile.PHOTOMETRIC.RGB else samples[..., 0])
    return _upright(as_rgb(~pixels if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else pixels), header)
