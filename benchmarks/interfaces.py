"""One image's time through Python, HTTP and the command line, at three sizes; and throughput under load."""

import asyncio
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import cv2
import httpx
import numpy as np
import typer

from airpose import Estimator
from airpose.images import image_files, load_image, save_image
from airpose_client import Client

_SIZES = ((640, 427), (1920, 1280), (6000, 4000))
_PHOTOS, _LOAD_PHOTOS, _CONNECTIONS = 10, 640, 32
_AIRPOSE = (sys.executable, "-m", "airpose")


def main(photos: Path) -> None:
    files, estimator = image_files(photos), Estimator()
    with _service() as url, Client(url) as client, tempfile.TemporaryDirectory() as folder:
        print("| Size | Decoding alone, ms | Python | HTTP | Command line, with start-up |\n|---|---|---|---|---|")
        for size in _SIZES:
            paths = [Path(folder) / f"{index}.jpg" for index in range(_PHOTOS)]
            for path, file in zip(paths, files[:: max(1, len(files) // _PHOTOS)], strict=False):
                save_image(path, cv2.resize(load_image(file), size))
            times = [_median_ms(call, paths) for call in (load_image, estimator.predict, client.predict)]
            times.append(_median_ms(_command_line, paths[:3]))
            print(f"| {size[0]}x{size[1]} | " + " | ".join(f"{value:.0f}" for value in times) + " |")
        encoded = [file.read_bytes() for file in files[:_LOAD_PHOTOS]]
        runs: dict[str, Callable[[], object]] = {
            "predict_batch": partial(estimator.predict_batch, encoded),
            f"HTTP at {_CONNECTIONS} connections": lambda: asyncio.run(_load(url, encoded)),
        }
        for name, run in runs.items():
            print(f"{name}: {len(encoded) / _seconds(run):.0f} photos a second")


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _median_ms(call: Callable[[Path], object], paths: list[Path]) -> float:
    return 1000 * float(np.median([_seconds(partial(call, path)) for path in paths]))


def _command_line(path: Path) -> None:
    subprocess.run([*_AIRPOSE, "predict", path], check=True, capture_output=True)


async def _load(url: str, encoded: list[bytes]) -> None:
    async def connection(client: httpx.AsyncClient, bodies: list[bytes]) -> None:
        async with client:
            for body in bodies:
                (await client.post("/v1/predict", content=body)).raise_for_status()

    # A client each, since one pool of many connections costs more CPU than the service does. Plain HTTP needs no TLS.
    clients = [httpx.AsyncClient(base_url=url, timeout=60, verify=False) for _ in range(_CONNECTIONS)]
    await asyncio.gather(*(connection(client, encoded[index::_CONNECTIONS]) for index, client in enumerate(clients)))


@contextmanager
def _service() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*_AIRPOSE, "serve", "--port", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


if __name__ == "__main__":
    typer.run(main)
