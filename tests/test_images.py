import contextlib
import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from PIL import Image, ImageOps

from airpose.errors import InvalidImageError, TooLargeError, UnsupportedImageError
from airpose.imaging.images import FORMATS, image_files, load_image
from conftest import SAMPLE
from strategies import generators

PICTURE = Image.open(SAMPLE).resize((160, 96))


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def assert_shows(encoded, picture):
    pixels, expected = load_image(encoded), np.asarray(picture.convert("RGB"))
    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_exif_orientation_is_applied(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    encoded = saved(PICTURE, format, exif=exif, **({} if format == "TIFF" else {"quality": 95}))
    assert_shows(encoded, ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))))


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {}),
        ("L", "JPEG", {}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (160, 96))]}),  # a phone's depth map
        ("P", "PNG", {}),
        ("RGBA", "PNG", {}),
        ("RGB", "BMP", {}),
        ("P", "GIF", {}),
    ],
)
def test_files_as_tools_save_them(mode, format, options):
    picture = PICTURE.convert(mode)
    assert_shows(saved(picture, format, quality=95, **options), picture)


def test_sixteen_bits_are_scaled():
    assert_shows(cv2.imencode(".png", np.asarray(PICTURE)[..., ::-1].astype(np.uint16) * 257)[1].tobytes(), PICTURE)


def test_bytes_after_a_jpeg_are_ignored():
    assert_shows(saved(PICTURE, "JPEG", quality=95) + b"a motion photo's video", PICTURE)


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_refused(format):
    encoded = saved(PICTURE, format)
    with pytest.raises(InvalidImageError):
        load_image(encoded[: len(encoded) * 2 // 3])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FORMATS)
@given(generators)
def test_a_damaged_file_gives_pixels_or_a_clear_error(format, rng):
    encoded = bytearray(saved(PICTURE.resize((16, 16)), format))
    for place in rng.integers(min(len(encoded), 200), size=3):
        encoded[place] = rng.integers(256)
    with contextlib.suppress(InvalidImageError, TooLargeError):
        pixels = load_image(encoded)
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    encoded = bytearray(saved(PICTURE, "PNG"))
    encoded[16:24] = struct.pack(">II", side, side)
    encoded[29:33] = struct.pack(">I", zlib.crc32(encoded[12:29]))
    with pytest.raises(TooLargeError, match="150 megapixels"):
        load_image(encoded)


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        (b"", InvalidImageError, "empty"),
        (b"%PDF-1.7", UnsupportedImageError, "JPEG, PNG"),
        ("no-such-photo.jpg", InvalidImageError, "no-such-photo.jpg"),
        (np.zeros((4, 4, 3)), InvalidImageError, "float64"),
        (np.zeros((3, 4, 5), np.uint8), InvalidImageError, r"\(3, 4, 5\)"),
        (np.zeros((0, 4, 3), np.uint8), InvalidImageError, r"\(0, 4, 3\)"),
        (None, InvalidImageError, "NoneType"),
    ],
)
def test_bad_input_names_its_cause(source, error, cause):
    with pytest.raises(error, match=cause):
        load_image(source)


def test_a_folder_lists_its_images_without_hidden_files(tmp_path):
    (tmp_path / "day 2").mkdir()
    for name in ("B.JPG", "._B.JPG", "notes.txt", "day 2/飛機.png"):
        (tmp_path / name).touch()
    assert image_files(tmp_path) == [tmp_path / "B.JPG", tmp_path / "day 2/飛機.png"]
