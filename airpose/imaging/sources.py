"""What a caller may give as an image, and the limits on it. The thin client has this too, so it needs no library."""

import os
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from airpose.errors import InvalidImageError, TooLargeError

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

type Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
type ImageSource = Encoded | np.ndarray | Image.Image

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 150_000_000


def read_encoded(source: object) -> bytes:
    """The bytes of a path, of a file that is open in binary mode, or of a buffer."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    try:
        if isinstance(source, str | os.PathLike):
            check_byte_count(Path(source).stat().st_size)
            return Path(source).read_bytes()
        if hasattr(source, "read") and source.read(0) == b"":
            return source.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:  # a closed file is a ValueError
        raise InvalidImageError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from error
    raise InvalidImageError(
        f"an image is a path, bytes, a binary file, a PIL image or an array, not {type(source).__name__}"
    )


def check_byte_count(count: int) -> None:
    if count > MAX_BYTES:
        raise TooLargeError(f"a file or a request may have at most {MAX_BYTES // 2**20} MiB")


def checked_array(array: Any) -> Any:
    """A NumPy array as (H, W) grey or (H, W, 3) RGB."""
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    if array.dtype != "uint8" or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or array.size == 0:
        raise InvalidImageError(
            f"an image array is uint8, as (height, width, 3) RGB or (height, width), not {array.shape} {array.dtype}"
        )
    return pixels
