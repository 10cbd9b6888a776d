"""Results as flat rows, one for each aircraft, and as CSV."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from airpose.keypoints import KEYPOINTS
from airpose.results import Keypoint, Result
from airpose.system.files import replacing

_UNPREFIXED = ("aircraft", "attitude", "identity")
# A spreadsheet would run text that starts like a formula, and round text that looks like a number.
_NOT_TAKEN_FOR_TEXT = re.compile(r"\s*[=+\-@]|[\d.]+(e\d+)?$", re.IGNORECASE)


def to_rows(results: Result | Iterable[Result] | Mapping[Any, Result]) -> list[dict[str, Any]]:
    """For `pandas.DataFrame`. The keys of a mapping become the column `file`."""
    if isinstance(results, Mapping):
        return [{"file": str(file)} | row for file, result in results.items() for row in _rows(result)]
    return [row for result in ([results] if isinstance(results, Result) else results) for row in _rows(result)]


def _rows(result: Result) -> Iterator[dict[str, Any]]:
    fields, columns = result.model_dump(), _columns(type(result))
    for aircraft in fields["aircraft"]:
        own = fields | {"aircraft": aircraft}
        yield {name: _at(own, path) for name, path in columns.items()}


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        value = None if value is None else value[key]
    return value


@cache
def _columns(kind: type[Result]) -> dict[str, tuple[str, ...]]:
    """Each column's way through a result. The image's own come first, and the keypoints last."""
    columns = _leaves(kind, "", ())
    return dict(sorted(columns, key=lambda pair: (pair[1][0] == "aircraft", "keypoints" in pair[1])))


def _leaves(kind: type[BaseModel], prefix: str, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name, field in kind.model_fields.items():
        options = (field.annotation, *get_args(field.annotation))
        nested = next((own for own in options if isinstance(own, type) and issubclass(own, BaseModel)), None)
        if name == "keypoints":
            for point in KEYPOINTS:
                yield from _leaves(Keypoint, f"{point}_", (*path, name, point))
        elif nested and name != "model":
            own_prefix = "" if name in _UNPREFIXED else f"{name.removesuffix('_attitude')}_"
            yield from _leaves(nested, prefix + own_prefix, (*path, name))
        elif not nested and list not in map(get_origin, options):
            yield prefix + name, (*path, name)


@contextmanager
def csv_writer(path: Path, kind: type[Result]) -> Iterator[Callable[[str, Result], None]]:
    """Gives a function that takes a file's name and a result. Until the first, `kind` decides the columns.

    The file takes its place when the block ends, however it ends, unless it failed before any result.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    failure: BaseException | None = None
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer, has_header = csv.writer(file), False

        def write(name: str, result: Result) -> None:
            nonlocal has_header
            if not has_header:
                has_header = writer.writerow(["file", *_columns(type(result))])
            writer.writerows(map(_as_cell, [name, *row.values()]) for row in _rows(result))

        try:
            yield write
        except BaseException as error:
            if not has_header:
                raise
            failure = error
        if not has_header:
            writer.writerow(["file", *_columns(kind)])
    if failure:
        raise failure


def _as_cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _NOT_TAKEN_FOR_TEXT.match(value) else value
