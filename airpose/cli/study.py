"""`airpose study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from airpose.cli.parameters import Backgrounds, Device, Meshes, Photos
from airpose.cli.progress import progress_bar
from airpose.system.files import check_is_no_input


def study(
    names: Annotated[
        list[str],
        Argument(help="Of: fusion, stages, depth, bins, lighting, randomisations, photos, families, category."),
    ],
    out: Annotated[Path, Option(file_okay=False, help="The study's folder. The same command resumes it.")],
    preset: Annotated[str, Option(help="What the variants are variants of.")] = "airpose-ablation",
    steps: Annotated[int | None, Option(min=1, help="Of every run. Default: the preset's.")] = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each variant.")] = 3,
    skip_variant: Annotated[list[str] | None, Option(help="Leave out the variant of this name.")] = None,
    data: Photos = None,
    backgrounds: Backgrounds = None,
    meshes: Meshes = None,
    skip_family: Annotated[
        list[str] | None, Option(help="Keep this family of the meshes for the test renders.")
    ] = None,
    test_renders: Annotated[int, Option(min=1, help="How many renders to score on.")] = 500,
    jobs: Annotated[int, Option(min=1, help="Runs at once. On a CPU, one for each core is fastest.")] = 1,
    device: Device = "auto",
) -> None:
    """Run the papers' ablations at equal budgets, and write a table and a plot for each."""
    from airpose_models.preset import load_preset
    from airpose_models.studies.catalogue import choose_studies
    from airpose_models.studies.findings import write_findings
    from airpose_models.studies.trials import Setup, run_trials
    from airpose_models.training.run import choose_device

    if skip_family and not meshes:
        raise BadParameter("families need --meshes", param_hint="--skip-family")
    studies, base = choose_studies(names, skip_variant or []), load_preset(preset)
    for name in studies:
        check_is_no_input(out / f"{name}.json", data or [])
    budget = steps or base.pose.schedule.steps, seeds, test_renders, choose_device(device)
    setup = Setup(out, base, *budget, meshes, skip_family or [], backgrounds or [], data or [])
    with progress_bar() as display:
        for trial in run_trials(setup, list(studies.values()), jobs, display):
            display.console.print(f"{trial.variant.name}, seed {trial.seed}: {trial.run}", highlight=False)
    for name, own in studies.items():
        write_findings(name, own, setup)
        print((out / f"{name}.md").read_text("utf-8"))
