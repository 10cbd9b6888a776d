"""Starts the service: the model loads while the web framework is imported, since each takes about as long."""

import gc
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module

from airpose_service.inference.runner import LocalRunner, Runner
from airpose_service.settings import Settings
from airpose_service.telemetry.logs import json_log
from airpose_service.telemetry.metrics import Metrics


def run_server(settings: Settings) -> None:
    """Returns after SIGINT or SIGTERM, once the accepted requests have their answers."""
    metrics = Metrics()
    with json_log([settings.api_key] if settings.api_key else []), ExitStack() as stack:
        with _without_collecting():
            runner = stack.enter_context(closing(_runner(settings, metrics)))
            from airpose_service.http.listening import listen
        info = runner.info
        logging.getLogger("airpose").info(
            "Model %s %s on %s (%s)", info.name, info.version, info.backend, info.precision
        )
        listen(runner, settings, metrics)


def _runner(settings: Settings, metrics: Metrics) -> Runner:
    if settings.ray:  # it imports the framework itself
        from airpose_service.inference.cluster import ClusterRunner

        return ClusterRunner(settings.model, settings.replicas, metrics.observe)
    with ThreadPoolExecutor(1) as importer:
        importer.submit(import_module, "airpose_service.http.listening")
        return LocalRunner(settings.model, metrics.observe)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """What a start makes lives on, so looking through it for garbage is lost time: now, and in later requests."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
