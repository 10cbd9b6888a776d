"""`airpose bench`."""

import json
from enum import StrEnum
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from rich.table import Column, Table
from typer import Option

from airpose import Estimator
from airpose.cli.parameters import Backend, DetectorScale, Model, Threads
from airpose.cli.progress import progress_bar
from airpose.imaging.sources import read_encoded

_Size = StrEnum("_Size", {"SMALL": "640", "HD": "1080p", "LARGE": "24mp"})
_Interface = StrEnum("_Interface", ["python", "cli", "http", "websocket"])


def bench(
    size: Annotated[list[_Size] | None, Option(help="Default: all three.")] = None,
    aircraft: Annotated[list[int] | None, Option(min=1, max=64, help="In a scene. Default: 1 and 10.")] = None,
    photo: Annotated[
        list[Path] | None, Option(exists=True, dir_okay=False, help="Time this image instead of the rendered scenes.")
    ] = None,
    interface: Annotated[list[_Interface] | None, Option(help="Default: all four.")] = None,
    seconds: Annotated[float, Option(min=0, max=600, help="For each measurement.")] = 1.0,
    as_json: Annotated[bool, Option("--json", help="One JSON object for each scene.")] = False,
    model: Model = None,
    backend: Backend = "auto",
    threads: Threads = None,
    detector_scale: DetectorScale = None,
) -> None:
    """Time each stage and each interface on this host."""
    from airpose.benchmark.interfaces import INTERFACES
    from airpose.benchmark.scenes import SIZES, scene
    from airpose.benchmark.stages import time_stages

    estimator = Estimator(model, backend, threads, detector_scale)
    same = {"model": estimator.bundle.folder.resolve(), "backend": estimator.info.backend, "threads": threads}
    scenes = {path.name: read_encoded(path) for path in photo or []} or {
        f"{name} x{count}": scene(estimator.bundle, SIZES[name], count)
        for name, count in product(size or _Size, aircraft or (1, 10))
    }
    rows = []
    with progress_bar() as display:
        for name, encoded in display.track(scenes.items()):
            found = len(estimator.predict(encoded).aircraft)
            stages = time_stages(estimator, encoded, seconds)
            figures = {
                way: INTERFACES[way](same | {"detector_scale": detector_scale}, encoded, seconds)._asdict()
                for way in interface or _Interface
            }
            rows.append({"scene": name, "found": found, "stages_ms": stages, "interfaces": figures})
    if as_json:
        print("\n".join(json.dumps({"model": estimator.info.model_dump()} | row) for row in rows))
    else:
        info = estimator.info
        print(f"{info.name} {info.version} on {info.backend} ({info.precision}), {estimator.threads} threads")
        _print_tables(rows)


def _print_tables(rows: list[dict[str, Any]]) -> None:
    def table(*names: str) -> Table:
        return Table("scene", *(Column(name, justify="right") for name in names), box=None, pad_edge=False)

    stages = table("found", *(f"{stage}, ms" for stage in rows[0]["stages_ms"]))
    interfaces = table("interface", "a second", "p50, ms", "p99, ms", "peak MB", "start, s")
    for row in rows:
        stages.add_row(row["scene"], str(row["found"]), *(f"{ms:.1f}" for ms in row["stages_ms"].values()))
        for way, figures in row["interfaces"].items():
            cells = (f"{value:.{digits}f}" for value, digits in zip(figures.values(), (1, 1, 1, 0, 2), strict=True))
            interfaces.add_row(row["scene"], way, *cells)
    Console(markup=False).print("", stages, "", interfaces)
