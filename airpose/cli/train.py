"""`airpose train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from airpose.cli.parameters import Backgrounds, Device, Meshes, Photos, SkipFamilies
from airpose.cli.progress import progress_bar


def train(
    out: Annotated[Path, Option(file_okay=False, help="The run's folder. The same command resumes a stopped run.")],
    preset: Annotated[
        str | None, Option(help="A built-in preset, or a TOML file. Default: airpose-s; with --from, fine-tuning.")
    ] = None,
    network: Annotated[Literal["both", "detector", "pose"], Option(help="What to train.")] = "both",
    sprites: Annotated[
        list[Path] | None,
        Option(exists=True, help="A folder from `airpose render --kind sprites`. Default: generated airframes."),
    ] = None,
    meshes: Meshes = None,
    skip_family: SkipFamilies = None,
    backgrounds: Backgrounds = None,
    decoys: Annotated[
        list[Path] | None,
        Option(exists=True, file_okay=False, help="A folder of things that are no aircraft, on a transparent ground."),
    ] = None,
    data: Photos = None,
    teacher: Annotated[
        Path | None, Option(help="A bundle, or `shipped`, that first labels what the photos' labels leave out.")
    ] = None,
    teacher_turns: Annotated[
        int, Option(min=0, max=4, help="The teacher also looks at this many turns to each side. 0 is fastest.")
    ] = 1,
    unlabelled: Annotated[
        list[Path] | None, Option(exists=True, file_okay=False, help="A folder of photos for the teacher to label.")
    ] = None,
    start_from: Annotated[
        Path | None, Option("--from", help="Start from a run, `shipped` or airpose-commercial.")
    ] = None,
    keep_step: Annotated[
        bool, Option("--keep-step", help="With --from: go on with that run, from its step and with its settings.")
    ] = False,
    steps: Annotated[int | None, Option(min=1, help="Steps for each network. Default: the preset's.")] = None,
    minutes: Annotated[
        float | None, Option(min=0.01, help="Time for each network; the schedule fits itself in.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
) -> None:
    """Train the detector and the pose network."""
    from airpose_models.training.run import DataPaths, choose_device, choose_preset, train_run, workers_for
    from airpose_models.training.trainer import TrainingOptions
    from airpose_models.weights import Role

    if unlabelled and not teacher:
        raise BadParameter("unlabelled photos need a --teacher", param_hint="--unlabelled")
    if keep_step and not start_from:
        raise BadParameter("there is no step to keep without --from", param_hint="--keep-step")
    if skip_family and not meshes:
        raise BadParameter("families need --meshes", param_hint="--skip-family")
    paths = DataPaths(
        sprites or [],
        backgrounds or [],
        data or [],
        teacher,
        unlabelled or [],
        decoys or [],
        teacher_turns,
        meshes,
        skip_family or [],
    )
    chosen = choose_device(device)
    options = TrainingOptions(out, seed, steps, minutes, start_from, chosen, keep_step, workers_for(chosen))
    roles = list(Role) if network == "both" else [Role(network)]
    with progress_bar() as display:
        train_run(choose_preset(preset, roles, options), roles, paths, options, display)
