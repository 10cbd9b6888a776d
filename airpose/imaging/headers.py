"""What an encoded image says of itself, without decoding it."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from airpose.errors import AirPoseError, InvalidImageError, TooLargeError, UnsupportedImageError
from airpose.imaging.sources import MAX_PIXELS, check_byte_count

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TOO_MANY_PIXELS = f"the image has more than {MAX_PIXELS // 10**6} megapixels"

# Editors store megabytes of history in one chunk. The limit on all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class Header(NamedTuple):
    format: str
    size: tuple[int, int]  # width and height; the image may yet be turned upright
    exif: Mapping[int, Any]  # by tag number, with the camera's tags among the others
    xmp: bytes = b""

    @property
    def orientation(self) -> Any:
        return self.exif.get(ExifTags.Base.Orientation, 1)


@contextmanager
def as_damage() -> Iterator[None]:
    """Each format's reader fails in its own way."""
    try:
        yield
    except AirPoseError:
        raise
    except Image.DecompressionBombError as error:
        raise TooLargeError(_TOO_MANY_PIXELS) from error
    except Exception as error:
        raise InvalidImageError("the image cannot be decoded: it is truncated or damaged") from error


def read_header(encoded: bytes) -> Header:
    """Refuses what is no image, or is past the limits."""
    check_byte_count(len(encoded))
    if not encoded:
        raise InvalidImageError("the image is empty: it has no bytes")
    with as_damage():
        header = _tiff_header(encoded) if encoded.startswith(_TIFF_STARTS) else header_of(open_lazily(encoded))
    if header.size[0] * header.size[1] > MAX_PIXELS:
        raise TooLargeError(_TOO_MANY_PIXELS)
    return header


def open_lazily(encoded: bytes) -> Image.Image:
    if encoded[4:8] == b"ftyp" and "HEIF" not in Image.OPEN:
        import pi_heif  # it is slow to load, and few requests need it

        pi_heif.register_heif_opener()
    try:
        return Image.open(
            io.BytesIO(encoded), formats=[name for name in FORMATS if name != "HEIF" or name in Image.OPEN]
        )
    except UnidentifiedImageError as error:
        raise UnsupportedImageError(f"this is not an image in one of these formats: {', '.join(FORMATS)}") from error


def header_of(image: Image.Image) -> Header:
    tags: dict[int, Any] = {}
    with suppress(Exception):  # the pixels are good whatever is wrong with the notes beside them
        exif = Image.Image.getexif(image)  # PNG's own method would decode the image, to look behind it
        tags |= exif
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
    xmp = image.info.get("xmp")
    return Header(
        "JPEG" if image.format == "MPO" else str(image.format), image.size, tags, xmp if isinstance(xmp, bytes) else b""
    )


def _tiff_header(encoded: bytes) -> Header:
    """Pillow cannot open a TIFF of colour floats."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(encoded)) as file:
        page = file.pages.first
        named = page.tags.valueof("ExifTag", {}) | {"Orientation": page.tags.valueof("Orientation", 1)}
        tags = {ExifTags.Base[name].value: value for name, value in named.items() if name in ExifTags.Base.__members__}
        if page.samplesperpixel * page.imagedepth > 8:
            raise UnsupportedImageError("this TIFF is a volume or has many bands; send a grey or RGB one")
        return Header("TIFF", (int(page.imagewidth), int(page.imagelength)), tags)
