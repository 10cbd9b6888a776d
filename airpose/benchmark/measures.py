"""Clocks and gauges."""

import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx
import numpy as np
import psutil

from airpose.errors import AirPoseError

_MIN_CALLS = 3


class Figures(NamedTuple):
    per_second: float  # with as many images in progress as the interface takes
    p50_ms: float  # of one image at a time
    p99_ms: float
    peak_mb: float
    start_s: float

    @classmethod
    def of(cls, per_second: float, seconds: Sequence[float], peak_mb: float, start_s: float) -> "Figures":
        p50, p99 = (1000 * np.percentile(seconds, [50, 99])).tolist()
        return cls(per_second, p50, p99, peak_mb, start_s)


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def repeated(call: Callable[[], object], seconds: float) -> list[float]:
    """Each call's time."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < _MIN_CALLS or time.perf_counter() < end:
        times.append(timed(call))
    return times


def together(calls: Sequence[Callable[[], object]], seconds: float) -> tuple[float, list[float]]:
    """Repeats each call in a thread of its own. Returns the calls a second, and each one's time."""
    started = time.perf_counter()
    with ThreadPoolExecutor(len(calls)) as pool:
        times = [each for own in pool.map(lambda call: repeated(call, seconds), calls) for each in own]
    return len(times) / (time.perf_counter() - started), times


@contextmanager
def peak_memory(pid: int) -> Iterator[Callable[[], float]]:
    """Gives a function for the most megabytes seen so far in a process and its children, shared pages counted once."""
    peak, stopped = 0.0, threading.Event()

    def watch() -> None:
        nonlocal peak
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            children = root.children(recursive=True)
            while True:
                own = [process.memory_info() for process in (root, *children)]
                peak = max(peak, own[0].rss + sum(each.rss - getattr(each, "shared", 0) for each in own[1:]))
                if stopped.wait(0.02):
                    return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield lambda: peak / 1e6
    finally:
        stopped.set()
        watcher.join()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server(NamedTuple):
    port: int
    pid: int
    start_s: float


@contextmanager
def serving(
    command: Sequence[str], ready_path: str = "/health/ready", env: dict[str, str] | None = None
) -> Iterator[Server]:
    """Runs `command --port PORT`, on a free port of this machine, until the block ends."""
    port = free_port()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        started, silent = time.perf_counter(), subprocess.DEVNULL
        with subprocess.Popen([*command, "--port", str(port)], stdout=silent, stderr=silent, env=env) as process:
            try:
                while process.poll() is None:
                    with suppress(httpx.TransportError):
                        if http.get(ready_path).is_success:
                            break
                    time.sleep(0.02)
                else:
                    raise AirPoseError(f"this did not start: {' '.join(command)}")
                yield Server(port, process.pid, time.perf_counter() - started)
            finally:
                children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
                process.terminate()
                for child in children:  # one that lived on would take a share of the next measurement's cores
                    with suppress(psutil.Error):
                        child.kill()
