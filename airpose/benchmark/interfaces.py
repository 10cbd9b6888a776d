"""Times one image through each way in. Each runs in a new process, so that its start and its memory are its own."""

import http.client
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from websockets.sync.client import connect

from airpose import AirPoseError, Estimator
from airpose.benchmark.measures import Figures, peak_memory, repeated, serving, timed, together

Model = dict[str, Any]  # the arguments of `Estimator`
_CONNECTIONS, _STREAMS, _MAX_FILES = 8, 4, 5000


def _command(name: str, model: Model) -> list[str]:
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in model.items() if value is not None]
    return [sys.executable, "-m", "airpose", name, *flags]


def _in_python(model: Model, encoded: bytes, seconds: float, launched: float) -> Figures:
    with peak_memory(os.getpid()) as peak:
        estimator = Estimator(**model)
        start_s = time.time() - launched
        batch = [encoded] * 2 * estimator.backend.lanes * estimator.backend.max_batch
        estimator.predict_batch(batch[:4])
        alone = repeated(lambda: estimator.predict(encoded), seconds)
        batch *= max(1, round(seconds / min(alone) / len(batch)))
        return Figures.of(len(batch) / timed(lambda: estimator.predict_batch(batch)), alone, peak(), start_s)


def python(model: Model, encoded: bytes, seconds: float) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_in_python, model, encoded, seconds, time.time()).result()


def command_line(model: Model, encoded: bytes, seconds: float) -> Figures:
    """One image's time is a whole run. Throughput is of a run on many, after its first result."""
    command = [*_command("predict", model), "--json"]
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "a.jpg").write_bytes(encoded)
        alone = repeated(lambda: subprocess.run([*command, "a.jpg"], cwd=folder, check=True, capture_output=True), 0)
        many, unbuffered = [*command, *["a.jpg"] * _MAX_FILES], os.environ | {"PYTHONUNBUFFERED": "1"}
        started, arrivals = time.perf_counter(), list[float]()
        with (
            subprocess.Popen(many, cwd=folder, stdout=subprocess.PIPE, env=unbuffered) as run,
            peak_memory(run.pid) as peak,
        ):
            for _ in run.stdout or ():
                arrivals.append(time.perf_counter())
                if len(arrivals) > 16 and len(arrivals) % 8 == 1 and arrivals[-1] - arrivals[0] > seconds:
                    break  # results come in bursts, so the count ends where one starts
            run.kill()
            return Figures.of((len(arrivals) - 1) / (arrivals[-1] - arrivals[0]), alone, peak(), arrivals[0] - started)


def poster(
    stack: ExitStack, port: int, path: str, body: Callable[[], bytes], kind: str = "image/jpeg"
) -> Callable[[], None]:
    """A call on a connection of its own. The standard library's client takes least from the server's cores."""
    connection = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port)))

    def post() -> None:
        connection.request("POST", path, body(), {"Content-Type": kind})
        if (reply := (response := connection.getresponse()).read()) and response.status != 200:
            raise AirPoseError(f"the service answered {response.status}: {reply!r}")

    return post


def _streamer(stack: ExitStack, port: int, number: int, encoded: bytes) -> Callable[[], None]:
    socket = stack.enter_context(connect(f"ws://127.0.0.1:{port}/v1/streams/{number}?fps=30", proxy=None))

    def send() -> None:
        socket.send(encoded)
        if "error" in (reply := json.loads(socket.recv())):
            raise AirPoseError(f"the service answered {reply}")

    return send


def _served(model: Model, seconds: float, callers: Callable[[ExitStack, int], list[Callable[[], None]]]) -> Figures:
    plain = {name: value for name, value in os.environ.items() if not name.startswith("AIRPOSE_") or "ENGINE" in name}
    with serving(_command("serve", model), env=plain) as server, ExitStack() as stack:
        calls, peak = callers(stack, server.port), stack.enter_context(peak_memory(server.pid))
        alone = repeated(calls[0], seconds)
        together(calls[:2], 0)  # loads the graphs for sharing
        return Figures.of(together(calls, seconds)[0], alone, peak(), server.start_s)


def over_http(model: Model, encoded: bytes, seconds: float) -> Figures:
    def callers(stack: ExitStack, port: int) -> list[Callable[[], None]]:
        return [poster(stack, port, "/v1/predict", lambda: encoded) for _ in range(_CONNECTIONS)]

    return _served(model, seconds, callers)


def over_websocket(model: Model, encoded: bytes, seconds: float) -> Figures:
    """The image again and again as a video, so most frames skip the detector."""
    return _served(model, seconds, lambda stack, port: [_streamer(stack, port, n, encoded) for n in range(_STREAMS)])


INTERFACES = {"python": python, "cli": command_line, "http": over_http, "websocket": over_websocket}
