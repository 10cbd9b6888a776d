"""Starts the service: the model loads while the web framework is imported, since each takes about as long."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module

from airpose.workers import workers_for
from airpose_service.inference.runner import LocalRunner, Runner, WorkersRunner
from airpose_service.live import demo
from airpose_service.live.camera_file import read_cameras
from airpose_service.settings import Settings
from airpose_service.telemetry.logs import json_log
from airpose_service.telemetry.metrics import Metrics


def run_server(flags: Sequence[str]) -> None:
    """Returns after SIGINT or SIGTERM, once the accepted requests have their answers."""
    settings = Settings.from_flags(flags)
    cameras, metrics = read_cameras(settings.cameras) if settings.cameras else {}, Metrics()
    cameras |= {demo.CAMERA: demo.demo_camera()} if settings.demo else {}
    _exit_on_sigterm()
    with json_log([settings.key] if settings.key else []), ExitStack() as stack:
        with _without_collecting():
            runner = stack.enter_context(closing(_runner(settings, metrics)))
            from airpose_service.http.listening import listen
        info = runner.info
        logging.getLogger("airpose").info(
            "Model %s %s on %s (%s)", info.name, info.version, info.backend, info.precision
        )
        _exit_on_sigterm()  # again, since Ray sets a handler of its own
        listen(runner, settings, cameras, metrics)


def _exit_on_sigterm() -> None:
    """Process 1 of a container gets no signal that it has no handler for.

    Also, uvicorn raises the signal again when it is done, which by default would skip the clean-up.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def _runner(settings: Settings, metrics: Metrics) -> Runner:
    if settings.ray:  # it imports the framework itself
        from airpose_service.inference.cluster import ClusterRunner

        return ClusterRunner(settings.for_the_model, settings.replicas, metrics.observe)
    # In another thread, since Python handles no signal while the main one builds engines, for minutes.
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(_on_this_host, settings, metrics)
        try:
            import_module("airpose_service.http.listening")
            return loading.result()
        except SystemExit, KeyboardInterrupt:
            os._exit(0)  # nothing has been accepted yet, and a build cannot be interrupted


def _on_this_host(settings: Settings, metrics: Metrics) -> Runner:
    workers = settings.workers or workers_for(settings.backend, settings.threads)
    if workers > 1:
        return WorkersRunner(settings.for_the_model, workers, metrics.observe)
    return LocalRunner(settings.for_the_model, metrics.observe)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """What a start makes lives on, so looking through it for garbage is lost time: now, and in later requests."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
