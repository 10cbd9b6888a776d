"""`airpose predict`."""

import json
import os
import sys
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, BadParameter, Context, Exit, Option

from airpose import AirPoseError, Estimator, Options, Result
from airpose.cli import parameters as shared
from airpose.cli.progress import progress_bar
from airpose.conversions import to_coco
from airpose.errors import InvalidRequestError
from airpose.imaging.drawing import draw_result
from airpose.imaging.images import image_files, load_image, save_image
from airpose.options import DEFAULT_MIN_SCORE
from airpose.system.files import check_outputs, replacing
from airpose.system.parallel import ordered_map, usable_cores
from airpose.tables import csv_writer
from airpose.workers import Workers, workers_for

_DRAWN_SUFFIX = ".airpose.jpg"
_MANY_FILES = 1000  # fewer are done before several processes have started


def predict(
    context: Context,
    paths: Annotated[list[str], Argument(help="Image files, or folders of them.")],
    as_json: Annotated[bool, Option("--json", help="One JSON result a line.")] = False,
    draw: Annotated[Path | None, Option(file_okay=False, help="Write each image here with its result drawn.")] = None,
    csv: shared.Csv = None,
    coco: Annotated[
        Path | None, Option(dir_okay=False, help="Write the results to this .json file as COCO keypoint pre-labels.")
    ] = None,
    boxes: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="JSON: file name to boxes. Those files skip detection.")
    ] = None,
    min_score: shared.MinScore = DEFAULT_MIN_SCORE,
    hfov_deg: shared.Hfov = None,
    distortion: shared.Distortion = None,
    camera_heading_deg: shared.Heading = None,
    camera_pitch_deg: shared.Pitch = None,
    camera_roll_deg: shared.Roll = None,
    camera_latitude_deg: shared.Latitude = None,
    camera_longitude_deg: shared.Longitude = None,
    camera_altitude_m: shared.Altitude = None,
    model: shared.Model = None,
    backend: shared.Backend = "auto",
    threads: shared.Threads = None,
    detector_scale: shared.DetectorScale = None,
) -> None:
    """Find the aircraft in images. A bad file costs only itself, and the exit status is then 1."""
    common = shared.options(context)
    if coco and (coco.suffix.lower() != ".json" or not coco.parent.is_dir()):
        raise BadParameter("name a .json file to write, in a folder that exists", param_hint="--coco")
    files = [file for path in paths for file in _expand(path)]
    check_outputs([coco, csv], [boxes, *map(Path, files)])
    given = _read_boxes(boxes, files) if boxes else {}

    def options_for(file: str) -> Options | AirPoseError:
        try:
            return Options(**common.model_dump() | {"boxes": given[file]}) if file in given else common
        except AirPoseError as error:
            return error

    checked = [(file, options_for(file)) for file in files]
    good = [(file, options) for file, options in checked if isinstance(options, Options)]
    settings, workers = (model, backend, threads, detector_scale), workers_for(backend, threads)
    pays = workers > 1 and len(good) >= _MANY_FILES
    estimator = context.with_resource(closing(Workers(workers, *settings))) if pays else Estimator(*settings)
    outcomes = estimator.predict_each([file for file, _ in good], [options for _, options in good])
    table, failed = _table(with_heading=camera_heading_deg is not None), False
    drawings, results = _drawing_paths(draw, paths, files) if draw else {}, dict[str, Result]()
    tabulate = context.with_resource(csv_writer(csv, Result)) if csv else None

    def drawn(pair: tuple[str, Result | AirPoseError]) -> tuple[str, Result | AirPoseError]:
        file, outcome = pair
        if draw and isinstance(outcome, Result):
            drawings[file].parent.mkdir(parents=True, exist_ok=True)
            save_image(drawings[file], draw_result(load_image(file), outcome))
        return pair

    pairs = ((file, next(outcomes) if isinstance(options, Options) else options) for file, options in checked)
    with progress_bar(hidden=as_json and sys.stdout.isatty()) as display:
        for file, outcome in display.track(ordered_map(drawn, pairs, usable_cores() if draw else 1), len(files)):
            if isinstance(outcome, AirPoseError):
                failed = True
                print(f"airpose: {file}: {outcome}", file=sys.stderr)
            elif tabulate:
                tabulate(file, outcome)
            if coco and isinstance(outcome, Result):
                results[file] = outcome
            if as_json:
                fields = {"error": outcome.problem()} if isinstance(outcome, AirPoseError) else outcome.model_dump()
                print(json.dumps({"file": file} | fields))
            elif isinstance(outcome, Result) and not coco:
                _add_rows(table, file, outcome)
    if coco:
        _write_coco(coco, results, [Path(path) for path in paths if Path(path).is_dir()])
    if table.row_count:
        Console(width=None if sys.stdout.isatty() else 1000).print(table)
    raise Exit(int(failed))


def _expand(path: str) -> list[str]:
    if not Path(path).is_dir():
        return [path]
    if files := [str(file) for file in image_files(Path(path)) if not file.name.endswith(_DRAWN_SUFFIX)]:
        return files
    raise InvalidRequestError(f"{path} holds no images")


def _read_boxes(path: Path, files: list[str]) -> dict[str, object]:
    """The boxes of each file that has an entry: under its path as given, or else under its bare name."""
    try:
        entries = json.loads(path.read_bytes())
    except ValueError as error:
        raise InvalidRequestError(f"{path} is not JSON: {error}") from error
    if not isinstance(entries, dict):
        raise InvalidRequestError(f"{path} must be a JSON object from file name to a list of [x1, y1, x2, y2]")
    by_path = {Path(name): value for name, value in entries.items()}
    keys = {file: Path(file) if Path(file) in by_path else Path(Path(file).name) for file in files}
    owners: dict[Path, Path] = {}
    for file, key in keys.items():
        if key in by_path and owners.setdefault(key, Path(file)) != Path(file):
            raise InvalidRequestError(f"{path}: {key} could mean {owners[key]} or {file}; name each by its path")
    if not owners:
        raise InvalidRequestError(f"{path} names none of the images")
    return {file: by_path[key] for file, key in keys.items() if key in by_path}


def _write_coco(out: Path, results: dict[str, Result], folders: list[Path]) -> None:
    """A labelling tool knows an image by its name within the folder that was uploaded; training needs its `path`."""
    inside = (
        next((Path(f).relative_to(d) for d in folders if Path(f).is_relative_to(d)), Path(f).name) for f in results
    )
    names = [Path(name).as_posix() for name in inside]
    labels = to_coco(zip(names if len(set(names)) == len(names) else results, results.values(), strict=True))
    for image, file in zip(labels["images"], results, strict=True):
        image["path"] = Path(os.path.relpath(Path(file).resolve(), out.resolve().parent)).as_posix()
    with replacing(out) as partial:
        partial.write_text(json.dumps(labels) + "\n")
    print(f"{out}: {len(labels['annotations'])} aircraft in {len(names)} images", file=sys.stderr)


def _drawing_paths(folder: Path, given: list[str], files: list[str]) -> dict[str, Path]:
    """In the inputs' own folders, from where those part. Never an input's name, and distinct for a shared stem."""
    root = os.path.commonpath([(Path(own) if Path(own).is_dir() else Path(own).parent).resolve() for own in given])
    taken, paths = {Path(file).resolve() for file in files}, {}
    for file in files:
        parent = Path(file).parent.resolve()
        inner = folder / parent.relative_to(root) if parent.is_relative_to(root) else folder
        stems = (Path(file).stem + (f"-{number}" if number > 1 else "") for number in count(1))
        paths[file] = next(own for stem in stems if (own := inner / f"{stem}{_DRAWN_SUFFIX}").resolve() not in taken)
        taken.add(paths[file].resolve())
    return paths


def _table(with_heading: bool) -> Table:
    numbers = ["score", "box", "size", "yaw", "pitch", "roll", "±"] + (["heading"] if with_heading else [])
    columns = [Column(name, justify="right", no_wrap=True) for name in numbers]
    return Table(Column("file", overflow="fold"), *columns, box=None, pad_edge=False)


def _add_rows(table: Table, file: str, result: Result) -> None:
    name = Text(file.encode(errors="replace").decode())  # as text, or brackets in it would be read as markup
    if not result.aircraft:
        table.add_row(name, "", "no aircraft")
    for aircraft in result.aircraft:
        attitude, world = aircraft.attitude, aircraft.world_attitude
        angles = [attitude.yaw_deg, attitude.pitch_deg, attitude.roll_deg, attitude.uncertainty_deg]
        cells = [f"{angle:z.0f}°" for angle in angles + ([world.heading_deg] if world else [])]
        box = ",".join(f"{edge:.0f}" for edge in aircraft.box.xyxy)
        table.add_row(name, f"{aircraft.score:.2f}", box, aircraft.size.label if aircraft.size else "", *cells)
