"""`airpose serve`."""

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
        bool, Option("--allow-anonymous", envvar="AIRPOSE_ALLOW_ANONYMOUS", help="Serve any address without a key.")
    ] = False,
    max_batch: Annotated[int, Option(envvar="AIRPOSE_MAX_BATCH", min=1, help="Frames in a batch.")] = 32,
    max_requests: Annotated[
        int, Option(envvar="AIRPOSE_MAX_REQUESTS", min=1, help="Predictions in progress; more get a 503.")
    ] = 256,
    deadline: Annotated[
        float, Option(envvar="AIRPOSE_DEADLINE", min=0.001, help="Seconds that an uploaded request may wait and work.")
    ] = 30.0,
    model: Model = None,
    backend: Backend = "auto",
    threads: Threads = None,
    detector_scale: DetectorScale = 1,
) -> None:
    """Run the HTTP service."""
    from airpose import Estimator
    from airpose_service.server import run_server
    from airpose_service.settings import Settings

    settings = Settings(host, port, api_key, allow_anonymous, max_batch, max_requests, deadline)
    run_server(Estimator(model, backend, threads, detector_scale), settings)
