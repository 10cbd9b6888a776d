"""From a path, bytes or an array to upright RGB pixels."""

import io
import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from airpose.errors import InvalidImageError, TooLargeError, UnsupportedImageError

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | np.ndarray

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 150_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF")
# The flags named for grey hold only the reduction; those named for colour would also ask for BGR.
_REDUCED = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
_DAMAGED = "the image cannot be decoded: it is truncated or damaged"
# HEIC is listed so that a phone's folder gets an error for each such photo, and not silence.
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".avif", ".bmp", ".gif", ".heic"}


def image_files(folder: Path) -> list[Path]:
    """The images in and below a folder, by name, without hidden files such as the `._` ones that macOS leaves."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def load_image(source: ImageSource) -> np.ndarray:
    """(H, W, 3) uint8 RGB, with the EXIF orientation applied."""
    if isinstance(source, np.ndarray):
        return _checked_array(source)
    encoded = read_encoded(source)
    return decode(encoded, read_header(encoded))


def decode(encoded: bytes, header: Image.Image, reduction: int = 1) -> np.ndarray:
    """A `reduction` of 2, 4 or 8 divides each side of a JPEG, rounding up."""
    try:
        if header.format == "AVIF":  # OpenCV leaves out the rotation that these files store apart from EXIF
            return np.asarray(ImageOps.exif_transpose(header).convert("RGB"))
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB | _REDUCED[reduction])
    except Exception as error:  # each format's reader fails in its own way
        raise InvalidImageError(_DAMAGED) from error
    if pixels is None:
        raise InvalidImageError(_DAMAGED)
    return pixels


def read_encoded(source: ImageSource) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if not isinstance(source, str | os.PathLike):
        raise InvalidImageError(f"an image is a path, bytes or an RGB array, not {type(source).__name__}")
    try:
        check_byte_count(Path(source).stat().st_size)
        return Path(source).read_bytes()
    except OSError as error:
        raise InvalidImageError(f"cannot read {os.fspath(source)}: {error.strerror}") from error


def check_byte_count(count: int) -> None:
    if count > MAX_BYTES:
        raise TooLargeError(f"a file or a request may have at most {MAX_BYTES // 2**20} MiB")


def read_header(encoded: bytes) -> Image.Image:
    """The format and size, without decoding. Refuses what is no image or is past the limits."""
    check_byte_count(len(encoded))
    if not encoded:
        raise InvalidImageError("the image is empty: it has no bytes")
    too_large = TooLargeError(f"the image has more than {MAX_PIXELS // 10**6} megapixels")
    try:
        header = Image.open(io.BytesIO(encoded), formats=FORMATS)
    except UnidentifiedImageError as error:
        raise UnsupportedImageError(f"this is not an image in one of these formats: {', '.join(FORMATS)}") from error
    except Image.DecompressionBombError as error:
        raise too_large from error
    except Exception as error:  # each format's reader fails in its own way
        raise InvalidImageError(_DAMAGED) from error
    if header.width * header.height > MAX_PIXELS:
        raise too_large
    return header


def _checked_array(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
        raise InvalidImageError(f"an image array is (height, width, 3) uint8 RGB, not {array.shape} {array.dtype}")
    return np.ascontiguousarray(array)


def size_of(image: np.ndarray) -> tuple[int, int]:
    """(width, height)."""
    return image.shape[1], image.shape[0]


def save_image(path: Path, image: np.ndarray) -> None:
    """Write RGB or RGBA pixels in the format that the suffix names."""
    order = cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
    cv2.imencode(path.suffix, cv2.cvtColor(image, order))[1].tofile(path)
