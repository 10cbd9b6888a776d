"""Writes the manual's tables of settings from the fields' own descriptions. Usage: python scripts/write_tables.py"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from airpose.options import ImageOptions
from airpose.world.rules import Rule
from airpose_models.network_settings import DetectorSettings, NetworkSettings, PoseSettings
from airpose_models.preset import Preset
from airpose_service.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
_TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

type Fields = dict[str, FieldInfo]


def _own(section: type[BaseModel]) -> Fields:
    return {name: field for name, field in section.model_fields.items() if name not in NetworkSettings.model_fields}


_FIELDS: dict[str, Fields] = {
    "options": ImageOptions.model_fields,
    "rule": Rule.model_fields,
    "service": {f"--{name.replace('_', '-')}": field for name, field in Settings.model_fields.items()},
    "preset": {name: field for name, field in Preset.model_fields.items() if field.description},
    "network": NetworkSettings.model_fields,
    "detector": _own(DetectorSettings),
    "pose": _own(PoseSettings),
}


def _rows(fields: Fields, prefix: str = "") -> Iterator[str]:
    for name, field in fields.items():
        kinds = [kind for kind in (field.annotation, *get_args(field.annotation)) if isinstance(kind, type)]
        if section := next((kind for kind in kinds if issubclass(kind, BaseModel)), None):
            yield from _rows(section.model_fields, f"{prefix}{name}.")
            continue
        shown = "" if field.is_required() or field.default in (None, (), []) else json.dumps(field.default)
        default = "required" if field.is_required() else "all" if len(shown) > 40 else shown and f"`{shown}`"
        yield f"| `{prefix}{name}` | {default} | {field.description} |\n"


def with_tables(page: str) -> str:
    head = "| Name | Default | Meaning |\n|---|---|---|\n"
    return _TABLE.sub(lambda found: found[1] + head + "".join(_rows(_FIELDS[found[2]])) + found[3], page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")
