"""Reads landmarks from a CSV file, as a spreadsheet of any country saves it."""

import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from airpose.errors import InvalidRequestError, TooLargeError

_LIMITS = {"x": 1e6, "y": 1e6, "latitude_deg": 90, "longitude_deg": 180, "altitude_m": 1e4}  # by the columns' names
_MAX_BYTES = 2**20
# A file without a byte order mark is told apart by guessing, which is safe among those that agree on digits.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "mac_roman"]
_SPACING = re.compile(r"[\s'\u2019°]")


class Landmarks(NamedTuple):
    pixels: np.ndarray  # (N, 2)
    places: np.ndarray  # (N, 3): latitude, longitude, and metres above sea level
    lines: list[int]  # of the file


def read_landmarks(path: Path) -> Landmarks:
    if path.stat().st_size > _MAX_BYTES:
        raise TooLargeError(f"{path} has over 1 MiB, which is no list of landmarks")
    text = str(charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best() or "")
    for delimiter in ",;\t":
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InvalidRequestError(f"{path} is no CSV file: {error}") from error
        for start, row in enumerate(rows[:5], 1):
            if _LIMITS.keys() <= set(names := [cell.strip().lower() for cell in row]):
                filled = {line: own for line, own in enumerate(rows[start:], start + 1) if "".join(own).strip()}
                return _parsed(path, names, filled)
    raise InvalidRequestError(f"{path} must be a CSV file whose first row names the columns {', '.join(_LIMITS)}")


def _parsed(path: Path, names: list[str], rows: dict[int, list[str]]) -> Landmarks:
    if ragged := [line for line, row in rows.items() if "".join(row[len(names) :]).strip()]:
        raise InvalidRequestError(
            f"{path}: line {ragged[0]} has more cells than the first row; is a decimal comma unquoted?"
        )
    records = {line: dict(zip(names, row, strict=False)) for line, row in rows.items()}
    # A latitude always has decimals, so it shows which mark the file uses for them.
    mark = "," if any("," in record.get("latitude_deg", "") for record in records.values()) else "."
    table = np.zeros((len(records), len(_LIMITS)))
    for row, (line, record) in enumerate(records.items()):
        for column, (name, limit) in enumerate(_LIMITS.items()):
            table[row, column] = _number(cell := record.get(name, ""), mark)
            if not abs(table[row, column]) <= limit:
                raise InvalidRequestError(
                    f"{path}: line {line} has {cell[:30]!r} as its {name}, which is no such number"
                )
    return Landmarks(table[:, :2], table[:, 2:], list(records))


def _number(cell: str, mark: str) -> float:
    """NaN if it is none."""
    plain, grouping = _SPACING.sub("", cell).replace("\u2212", "-"), "." if mark == "," else ","
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+(\{mark}\d*)?", plain):
        plain = plain.replace(grouping, "")
    try:
        return float(plain.replace(",", "."))
    except ValueError:
        return math.nan
