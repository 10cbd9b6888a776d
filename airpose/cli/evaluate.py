"""`airpose evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Column, Table
from typer import Argument, BadParameter, Option

from airpose import Estimator
from airpose.cli.parameters import Backend, DetectorScale, Model, Threads
from airpose.cli.progress import progress_bar
from airpose.system.files import check_is_no_input, replacing


def evaluate(
    labels: Annotated[Path, Argument(exists=True, help="Labels in any format that `train` reads.")],
    results: Annotated[
        Path | None,
        Argument(exists=True, dir_okay=False, help="From `airpose predict --json`. Default: run the model."),
    ] = None,
    split: Annotated[str | None, Option(help="Score only this split, such as `val`.")] = None,
    true_boxes: Annotated[bool, Option("--true-boxes", help="Give the model the labelled boxes.")] = False,
    hidden: Annotated[bool, Option("--hidden", help="Count hidden points too, where their labels are exact.")] = False,
    mirror: Annotated[bool, Option("--mirror", help="Also check each attitude against the mirror image's.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[Path | None, Option(dir_okay=False, help="Write an HTML page of where the errors are.")] = None,
    model: Model = None,
    backend: Backend = "auto",
    threads: Threads = None,
    detector_scale: DetectorScale = None,
) -> None:
    """Score the model, or a file of results, against labels."""
    from airpose_models.data.formats import read_photos
    from airpose_models.evaluation.predictions import mirror_agreement, predict_labelled, read_results
    from airpose_models.evaluation.report import report_page
    from airpose_models.evaluation.scoring import measure, summarise

    images = [image for image in read_photos(labels) if split in (None, image.split)]
    if not images:
        raise BadParameter(f"{labels} has no images" + (f" in the split {split!r}" if split else ""))
    if results and (true_boxes or mirror):
        raise BadParameter("--true-boxes and --mirror run the model, so they take no results file")
    if report:
        label_files = labels.rglob("*") if labels.is_dir() else [labels]
        not_reports = (file for file in label_files if file.suffix.lower() != ".html")
        check_is_no_input(report, [results, *not_reports, *(image.path for image in images)])
    estimator = None if results else Estimator(model, backend, threads, detector_scale)
    with progress_bar() as display:
        if results:
            found = read_results(results, images)
        elif estimator:
            found = list(display.track(predict_labelled(estimator, images, true_boxes), len(images)))
        measures = [measure(image, aircraft, hidden) for image, aircraft in zip(images, found, strict=True)]
        if mirror and estimator:
            for image, aircraft, own in display.track(zip(images, found, measures, strict=True), len(images)):
                own["mirror_within_15"] = mirror_agreement(estimator, image, aircraft)
    figures = summarise(measures)
    if report:
        with replacing(report) as partial:
            partial.write_text(report_page(f"AirPose on {labels}", figures, images, found), "utf-8", "replace")
    if as_json:
        values = {name: round(figure.value, 3) for name, figure in figures.items()}
        intervals = {name: [round(figure.low, 3), round(figure.high, 3)] for name, figure in figures.items()}
        print(json.dumps({"images": len(images)} | values | {"intervals": intervals}))
        return
    columns = (Column(name, justify="right") for name in ("value", "95% interval", "count"))
    table = Table("figure", *columns, box=None, pad_edge=False)
    for name, figure in figures.items():
        table.add_row(name, f"{figure.value:.2f}", f"{figure.low:.2f} to {figure.high:.2f}", str(figure.samples))
    Console().print(table)
