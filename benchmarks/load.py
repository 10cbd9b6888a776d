"""HTTP at 32 connections on the CPU: AirPose, and its peer at several settings, in turn in one run."""

import itertools
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import typer

from airpose import Estimator
from airpose.benchmark.interfaces import poster
from airpose.benchmark.measures import peak_memory, serving, timed, together
from airpose.imaging.images import image_files
from airpose.system.parallel import usable_cores
from peer import PEER_SIZE, export_peer

_CONNECTIONS, _PHOTOS, _STARTS = 32, 800, 2
_PART = b'--next-part\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n%b\r\n--next-part--\r\n'


def main(photos: Path, seconds: float = 8) -> None:
    files, cores = image_files(photos), usable_cores()
    encoded = [file.read_bytes() for file in files[:: max(1, len(files) // _PHOTOS)][:_PHOTOS]]
    estimator, forms = Estimator(), [_PART % photo for photo in encoded]
    print("| Contestant | Photos a second | p50, ms | p99 | Start to ready, s | Peak MB |\n|---|---|---|---|---|---|")
    estimator.predict_batch(encoded[:32])
    rate = len(encoded) / timed(lambda: estimator.predict_batch(encoded))
    print(f"| `predict_batch`, in process | {rate:.0f} | | | | |")
    ours = [sys.executable, "-m", "airpose", "serve"]
    _race("AirPose", ours, "/health/ready", "/v1/predict", forms, seconds)
    graph, script = export_peer(Path(sys.prefix) / "peer", PEER_SIZE), Path(__file__).with_name("peer_service.py")
    for workers, batch, runtime in [(cores, 4, "openvino"), (1, 4, "openvino"), (cores, 4, "onnxruntime")]:
        command = [sys.executable, script, graph, workers, cores // workers, batch, runtime]
        name = f"Peer on {runtime}, {workers} workers, batches of {batch}"
        _race(name, list(map(str, command)), "/health", "/predict", forms, seconds)


def _race(name: str, command: Sequence[str], ready_path: str, path: str, forms: list[bytes], seconds: float) -> None:
    starts = []
    for _ in range(_STARTS - 1):
        with serving(command, ready_path) as server:
            starts.append(server.start_s)
    with serving(command, ready_path) as server, ExitStack() as stack:
        bodies, kind = itertools.cycle(forms), "multipart/form-data; boundary=next-part"
        calls = [poster(stack, server.port, path, bodies.__next__, kind) for _ in range(_CONNECTIONS)]
        together(calls[:8], 0)
        with peak_memory(server.pid) as peak:
            rate, times = together(calls, seconds)
    start_s = np.median([*starts, server.start_s])
    p50, p99 = 1000 * np.percentile(times, [50, 99])
    print(f"| {name} | {rate:.0f} | {p50:.0f} | {p99:.0f} | {start_s:.2f} | {peak():.0f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
