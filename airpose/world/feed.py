"""Reads `aircraft.json`, the document of readsb, dump1090 and tar1090."""

import logging
import re
from bisect import bisect_left
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    OnErrorOmit,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from airpose.errors import InvalidRequestError, TooLargeError, describe_invalid

MAX_DOCUMENT_BYTES = 16 * 2**20
MAX_AIRCRAFT = 20_000  # in one document; the whole world has about 15,000 in the air
_MAX_LEAD_S = 1200  # by which a video may start before its recording
_NOW = re.compile(rb'"now"\s*:\s*(\d+\.?\d*(?:[eE]\+?\d+)?)')
_log = logging.getLogger("airpose")


def _none_if_wrong(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


type _Name = Annotated[Annotated[str, Field(max_length=16)] | None, WrapValidator(_none_if_wrong)]
type _Feet = Annotated[float, Field(ge=-200_000, le=200_000)]


class FeedAircraft(BaseModel):
    """Any field but `hex` may be missing, and others are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    hex: str = Field(pattern=r"^~?[0-9a-fA-F]{6}$", description="The ICAO address.")
    flight: _Name = Field(default=None, description="The callsign.")
    t: _Name = Field(default=None, description="The ICAO type.")
    category: _Name = Field(default=None, description="The emitter's class, such as A3.")
    lat: float | None = Field(default=None, ge=-90, le=90)
    lon: float | None = Field(default=None, ge=-180, le=180)
    seen_pos: float | None = Field(default=None, ge=-60, le=1e6, description="The place's age in seconds.")
    alt_baro: _Feet | Literal["ground"] | None = Field(default=None, description="Pressure altitude in feet.")
    alt_geom: _Feet | None = Field(default=None, description="Feet above the WGS 84 ellipsoid.")
    gs: float | None = Field(default=None, ge=0, le=10_000, description="Knots over the ground.")
    track: float | None = Field(default=None, ge=-360, le=360, description="Degrees from true north.")
    baro_rate: _Feet | None = Field(default=None, description="Feet a minute.")


class Document(BaseModel):
    """An aircraft that cannot be read costs only itself."""

    now: float = Field(ge=0, le=3e10, description="Unix time in seconds.")
    aircraft: list[OnErrorOmit[FeedAircraft]] = Field(max_length=MAX_AIRCRAFT)


def read_document(content: bytes) -> Document:
    check_document_size(len(content))
    try:
        return Document.model_validate_json(content.removeprefix(BOM_UTF8))
    except ValidationError as error:
        raise InvalidRequestError(f"this is no aircraft.json document: {describe_invalid(error.errors())}") from None


def check_document_size(byte_count: int) -> None:
    if byte_count > MAX_DOCUMENT_BYTES:
        raise TooLargeError(f"an aircraft.json document may have {MAX_DOCUMENT_BYTES // 2**20} MiB at most")


class _Line(NamedTuple):
    now: float
    offset: int
    number: int


class Recording:
    """A file with one document on each line, in any order. Only the lines that are asked for are parsed."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines, offset = path, list[_Line](), 0
        with path.open("rb") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_DOCUMENT_BYTES + 1), b""), 1):
                if line.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                    raise InvalidRequestError(f"{path} is UTF-16, as Windows PowerShell writes it; save it as UTF-8")
                if (now := _NOW.search(line)) and line.rstrip().endswith(b"}"):
                    self._lines.append(_Line(float(now[1]), offset, number))
                elif line.strip() and not self._lines:
                    raise InvalidRequestError(
                        f"{path}: line {number} is no whole aircraft.json document. "
                        "Each must be on one line, as `jq -c .` writes it"
                    )
                elif line.strip():
                    _log.warning("%s: line %d is no whole document, and is skipped", path, number)
                offset += len(line)
        if not self._lines:
            raise InvalidRequestError(f"{path} is empty")
        self._lines.sort()
        self.start, self.end = self._lines[0].now, self._lines[-1].now

    def between(self, start: float, end: float) -> Iterator[Document]:
        """In order, from the Unix time `start` up to `end`."""
        first, last = (bisect_left(self._lines, (time,)) for time in (start, end))
        with self._path.open("rb") as file:
            for line in self._lines[first:last]:
                file.seek(line.offset)
                try:
                    yield read_document(file.readline())
                except InvalidRequestError as error:
                    _log.warning("%s: line %d is skipped: %s", self._path, line.number, error)

    def check_covers(self, time: float) -> None:
        """A start time in the wrong zone would otherwise only show as missing identities."""
        if not self.start - _MAX_LEAD_S <= time <= self.end:
            start, end, asked = (
                f"{datetime.fromtimestamp(own, UTC):%Y-%m-%dT%H:%M:%SZ}" for own in (self.start, self.end, time)
            )
            raise InvalidRequestError(f"{self._path} runs from {start} to {end}, but the video starts at {asked}")
