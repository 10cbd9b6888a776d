"""Image files: finding, loading and saving them."""

import base64
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from airpose.geometry import crops
from airpose.imaging.frames import Frame
from airpose.imaging.sources import ImageSource
from airpose.system.files import replacing

_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".avif", ".bmp", ".gif"}
_SUFFIXES |= {".heic", ".heif", ".hif"}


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
    return Frame(source).pixels


def save_image(path: Path, image: np.ndarray) -> None:
    """Write RGB or RGBA pixels in the format that the suffix names."""
    order = cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
    with replacing(path) as partial:
        cv2.imencode(path.suffix, cv2.cvtColor(image, order))[1].tofile(partial)


def reduced(source: ImageSource, max_side: int) -> np.ndarray:
    """As `load_image`, but with a long side of at most `max_side` pixels."""
    frame = Frame(source, max_side)
    if (scale := max_side / max(frame.size)) >= 1:
        return frame.pixels
    width, height = (max(1, round(side * scale)) for side in frame.size)
    return frame.warp(crops.scaling(scale), (width, height))


def as_jpeg(image: np.ndarray, quality: int) -> bytes:
    """From RGB pixels."""
    return simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, colorsubsampling="420")


def jpeg_url(image: np.ndarray) -> str:
    """RGB pixels as a data URL."""
    return "data:image/jpeg;base64," + base64.b64encode(as_jpeg(image, 75)).decode()
