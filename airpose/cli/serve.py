"""`airpose serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airpose.cli.parameters import Backend, DetectorScale, Model, Threads


def serve(
    host: Annotated[str, Option(envvar="AIRPOSE_HOST", help="Any but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="AIRPOSE_PORT", min=0, max=65535)] = 8000,
    api_key: Annotated[
        str | None,
        Option(envvar="AIRPOSE_API_KEY", help="Require it for /v1. Prefer the variable: flags show in `ps`."),
    ] = None,
    allow_anonymous: Annotated[
        bool, Option(envvar="AIRPOSE_ALLOW_ANONYMOUS", help="Serve any address without a key.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        Option(envvar="AIRPOSE_ALLOW_ORIGIN", help="Another site whose pages may call it, as https://example.org."),
    ] = None,
    cameras: Annotated[
        Path | None,
        Option(envvar="AIRPOSE_CAMERAS", exists=True, dir_okay=False, help="A TOML file of cameras to pull."),
    ] = None,
    max_batch: Annotated[int, Option(envvar="AIRPOSE_MAX_BATCH", min=1, help="Frames in a batch.")] = 32,
    max_requests: Annotated[
        int, Option(envvar="AIRPOSE_MAX_REQUESTS", min=1, help="Predictions in progress; more get a 503.")
    ] = 256,
    max_streams: Annotated[int, Option(envvar="AIRPOSE_MAX_STREAMS", min=1, help="WebSockets; more get a 503.")] = 64,
    deadline: Annotated[
        float, Option(envvar="AIRPOSE_DEADLINE", min=0.001, help="Seconds that an uploaded request may wait and work.")
    ] = 30.0,
    stuck_after: Annotated[
        float, Option(envvar="AIRPOSE_STUCK_AFTER", min=0.001, help="Seconds of one batch after which the probes fail.")
    ] = 60.0,
    ray: Annotated[
        bool, Option("--ray", envvar="AIRPOSE_RAY", help="Run the model as Ray Serve replicas, at RAY_ADDRESS.")
    ] = False,
    replicas: Annotated[
        int | None,
        Option(envvar="AIRPOSE_REPLICAS", min=1, help="With --ray. Default: one for each GPU, or else node."),
    ] = None,
    model: Model = None,
    backend: Backend = "auto",
    threads: Threads = None,
    detector_scale: DetectorScale = 1,
) -> None:
    """Run the HTTP service."""
    from airpose_service.server import run_server
    from airpose_service.settings import ModelSettings, Settings, read_cameras

    run_server(
        Settings(
            host=host,
            port=port,
            api_key=api_key,
            allow_anonymous=allow_anonymous,
            origins=[origin for entry in allow_origin or [] for origin in entry.replace(",", " ").split()],
            cameras=read_cameras(cameras) if cameras else {},
            max_requests=max_requests,
            max_streams=max_streams,
            deadline_s=deadline,
            ray=ray,
            replicas=replicas,
            model=ModelSettings(model and model.resolve(), backend, threads, detector_scale, max_batch, stuck_after),
        )
    )
