import contextlib
import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from airpose.errors import InvalidImageError, TooLargeError, UnsupportedImageError
from airpose.imaging.frames import Frame
from airpose.imaging.headers import FORMATS
from airpose.imaging.images import image_files, load_image
from conftest import ROOT, SAMPLE
from strategies import generators

PICTURE = Image.open(SAMPLE).resize((160, 96))
HEIC = ROOT / "tests/data/turned.heic"  # PICTURE, stored on its side


def saved(picture, format, **options):
    if format == "HEIF":
        return HEIC.read_bytes()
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
        ("RGB", "TIFF", {"compression": "zstd"}),
        ("CMYK", "TIFF", {"compression": "tiff_lzw"}),
        ("P", "TIFF", {}),
        ("P", "GIF", {}),
    ],
)
def test_files_as_tools_save_them(mode, format, options):
    picture = PICTURE.convert(mode)
    assert_shows(saved(picture, format, **({} if format == "TIFF" else {"quality": 95}), **options), picture)


def test_sixteen_bits_are_scaled():
    assert_shows(cv2.imencode(".png", np.asarray(PICTURE)[..., ::-1].astype(np.uint16) * 257)[1].tobytes(), PICTURE)


GREY, COLOUR = np.asarray(PICTURE.convert("L"), float), np.asarray(PICTURE, float)


@pytest.mark.parametrize("levels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("kind", "white"), [("u2", 1023), ("u2", 4095), ("u2", 65535), ("f4", 1), ("f4", 255), ("f2", 1)]
)
def test_deep_pixels_are_shown_by_the_range_that_they_use(levels, kind, white):
    pixels, file = (levels * white / 255).astype(kind), io.BytesIO()
    tifffile.imwrite(file, pixels, compression="zstd", photometric="rgb" if pixels.ndim == 3 else "minisblack")
    png = [cv2.imencode(".png", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()] if kind == "u2" else []
    for encoded in (file.getvalue(), *png):
        assert_shows(encoded, Image.fromarray(levels.astype(np.uint8)))


def test_a_thermal_images_narrow_band_is_stretched():
    centikelvin = (27_000 + 8 * GREY).astype(np.uint16)
    pixels = load_image(cv2.imencode(".png", centikelvin)[1].tobytes())[..., 0]
    assert np.abs(pixels - 255 * (GREY - GREY.min()) / np.ptp(GREY)).mean() < 6


def test_an_iphones_heic_is_read_upright():
    assert_shows(HEIC.read_bytes(), PICTURE)


def test_megabytes_of_metadata_change_nothing():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", " " * 12_000_000, zip=True)
    assert_shows(saved(PICTURE, "PNG", pnginfo=notes), PICTURE)


def test_a_pil_image_an_open_file_and_a_grey_array_are_images():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    encoded = saved(PICTURE.rotate(90, expand=True), "PNG", exif=exif)
    for source in (Image.open(io.BytesIO(encoded)), io.BytesIO(encoded), PICTURE.convert("RGBA")):
        assert_shows(source, PICTURE)
    for grey in (GREY, GREY[..., None]):
        assert_shows(grey.astype(np.uint8), PICTURE.convert("L"))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("ending", [b"", bytes(40) + b"\xff\xd9"], ids=["no end marker", "padded"])
def test_a_whole_jpeg_is_read_however_it_ends(progressive, ending):
    assert_shows(saved(PICTURE, "JPEG", quality=95, progressive=progressive)[:-2] + ending, PICTURE)


@pytest.mark.parametrize(
    "filling", [bytes(4096), np.random.default_rng(0).bytes(4096), b""], ids=["zeros", "noise", "gap"]
)
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_is_damaged_in_the_middle_is_refused(filling, options):
    encoded = saved(Image.open(SAMPLE), "JPEG", quality=92, **options)
    with pytest.raises(InvalidImageError, match="damaged"):
        load_image(encoded[:30_000] + filling + encoded[34_096:])


PHONE = {"FocalLengthIn35mmFilm": 26, "ExifImageWidth": 4032, "ExifImageHeight": 3024}
CANON = {
    "FocalLength": 100.0,
    "FocalPlaneXResolution": 6000 / 22.3 * 25.4,
    "ExifImageWidth": 6000,
    "ExifImageHeight": 4000,
}


@pytest.mark.parametrize(
    ("size", "tags", "hfov_deg"),
    [
        ((400, 300), PHONE, 67.3),  # a smaller copy
        ((300, 400), PHONE, 53.1),  # held upright
        ((600, 400), CANON, 12.7),
        ((400, 250), PHONE, None),  # cropped by an editor that keeps the EXIF
        ((450, 300), PHONE, None),  # the same, to another sensor's shape
        ((400, 330), PHONE | {"ExifImageWidth": 400, "ExifImageHeight": 330}, None),  # by one that updates the size
        ((600, 400), CANON | {"ExifImageWidth": 600, "ExifImageHeight": 400}, None),  # the sensor's size is lost
        ((400, 300), {"FocalLengthIn35mmFilm": 0}, None),
        ((400, 300), {"FocalLength": 4.2}, None),
    ],
)
def test_the_exif_gives_the_lens_unless_the_photo_was_cropped(size, tags, hfov_deg):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    assert Frame(saved(PICTURE.resize(size), "JPEG", exif=exif)).hfov_deg == pytest.approx(hfov_deg, abs=0.1)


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
        (io.StringIO("words"), InvalidImageError, "binary file"),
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
