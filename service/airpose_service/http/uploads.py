"""Reads the images of a request, as multipart fields or as the raw body, within the limits and without the disk."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from airpose.errors import InvalidRequestError, SlowUploadError, TooLargeError, UnsupportedImageError
from airpose.imaging.sources import MAX_BYTES, check_byte_count

FIELD = "image"
MAX_BATCH_IMAGES = 256
_UPLOAD_SECONDS, _SILENCE_SECONDS = 300, 20
_TEXT_START = re.compile(rb'\s*([{\["]|data:|\w+=|[A-Za-z0-9+/_-]{24})')  # JSON, a data URL, a form or base64

type Hold = Callable[[int], None]  # is told the size of each piece of an upload before it is kept


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_BYTES


async def read_images(request: Request, hold: Hold, most: int) -> list[bytes]:
    """From 1 to `most` encoded images."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        if most > 1:
            raise InvalidRequestError(f"send a multipart body, with a file in a field '{FIELD}' for each image")
        if _TEXT_START.match(body := await read_body(request, hold)):
            raise UnsupportedImageError(
                "the body is text, such as JSON or base64; send the image file's own bytes, as in "
                f"curl --data-binary @photo.jpg or curl -F {FIELD}=@photo.jpg"
            )
        return [body]
    async with _in_time(request):
        images = await _read_fields(request, hold)
    if len(images) > most == 1:
        raise InvalidRequestError(f"this call takes one image, not {len(images)}; send several to /v1/predict/batch")
    check_batch_size(len(images))
    return images


def check_batch_size(count: int) -> None:
    if count > MAX_BATCH_IMAGES:
        raise TooLargeError(f"a batch holds at most {MAX_BATCH_IMAGES} images")


async def read_body(request: Request, hold: Hold) -> bytes:
    async with _in_time(request):
        return b"".join([piece async for piece in _pieces(request, hold)])


@asynccontextmanager
async def _in_time(request: Request) -> AsyncIterator[None]:
    check_byte_count(int(request.headers.get("content-length", 0)))
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            yield
    except TimeoutError as error:
        raise SlowUploadError(
            f"the upload took over {_UPLOAD_SECONDS} seconds, or paused for {_SILENCE_SECONDS}"
        ) from error


async def _pieces(request: Request, hold: Hold) -> AsyncGenerator[bytes]:
    total, pieces = 0, request.stream()
    while True:
        async with asyncio.timeout(_SILENCE_SECONDS):  # or idle connections could hold every place
            if (piece := await anext(pieces, None)) is None:
                return
        total += len(piece)
        check_byte_count(total)
        hold(len(piece))
        yield piece


async def _read_fields(request: Request, hold: Hold) -> list[bytes]:
    try:
        form = await _InMemoryParser(request.headers, _pieces(request, hold), max_files=4 * MAX_BATCH_IMAGES).parse()
    except (MultiPartException, ValueError) as error:
        raise InvalidRequestError(f"the multipart body is malformed: {error}") from error
    try:
        parts = form.getlist(FIELD)
        files = [part for part in parts if not isinstance(part, str)]
        if not files or len(files) < len(parts):
            raise InvalidRequestError(
                f"send each image as a file in the multipart field '{FIELD}', as in -F {FIELD}=@photo.jpg"
            )
        # An option sent as a form field would otherwise be dropped without a word, and the result be wrong.
        if others := sorted(form.keys() - {FIELD}):
            raise InvalidRequestError(f"unknown multipart field {others[0]!r}; options go in the query string")
        return [await file.read() for file in files]
    finally:
        await form.close()
