"""Runs the app on uvicorn."""

import logging

import uvicorn

from airpose import Estimator
from airpose_service.app import create_app
from airpose_service.settings import Settings


def run_server(estimator: Estimator, settings: Settings) -> None:
    """Returns after SIGINT or SIGTERM, once the accepted requests have their answers."""
    # A line for each request would cost a good share of a request's time; /metrics counts them.
    config = uvicorn.Config(create_app(estimator, settings), settings.host, settings.port, access_log=False)
    info = estimator.info
    logging.getLogger("uvicorn.error").info(
        "Model %s %s on %s (%s)", info.name, info.version, info.backend, info.precision
    )
    uvicorn.Server(config).run()
