"""The studies that can be run, from `catalogue.toml`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from airpose.errors import TrainingInputError


class Variant(BaseModel, extra="forbid"):
    name: str
    changes: dict[str, Any] = {}
    paper: float | None = None
    all_families: bool = False  # it also trains on the families of the test renders


class Study(BaseModel, extra="forbid"):
    title: str
    figure: str  # the one that the paper compares by
    paper: str
    needs: Literal["photos", "skipped families"] | None = None
    variants: list[Variant]


def catalogue() -> dict[str, Study]:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return TypeAdapter(dict[str, Study]).validate_python(tomllib.loads(text))


def choose_studies(names: Sequence[str], skipped_variants: Sequence[str] = ()) -> dict[str, Study]:
    known = catalogue()
    if unknown := [name for name in names if name not in known]:
        raise TrainingInputError(f"there is no study {unknown[0]!r}; choose from {', '.join(known)}")
    offered = {variant.name for name in names for variant in known[name].variants}
    if unknown := sorted(set(skipped_variants) - offered):
        raise TrainingInputError(
            f"these studies have no variant {unknown[0]!r}; they have: {'; '.join(sorted(offered))}"
        )
    for study in known.values():
        study.variants = [variant for variant in study.variants if variant.name not in skipped_variants]
    return {name: known[name] for name in names if known[name].variants}
