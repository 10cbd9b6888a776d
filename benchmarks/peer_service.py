"""The peer behind LitServe with batching. It answers with one number, in its favour."""

from pathlib import Path
from typing import Any

import litserve
import numpy as np
import typer
from fastapi import Request

from peer import OpenVinoPeer, Peer


class PeerApi(litserve.LitAPI):
    def __init__(self, graph: Path, threads: int, batch: int, runtime: str) -> None:
        super().__init__(max_batch_size=batch, batch_timeout=0.001 * (batch > 1))
        self._graph, self._threads, self._kind = graph, threads, OpenVinoPeer if runtime == "openvino" else Peer

    def setup(self, device: str) -> None:
        self._peer = self._kind(self._graph, self._threads)

    def decode_request(self, request: Request) -> bytes:
        return request["image"].file.read()

    def batch(self, inputs: list[bytes]) -> list[bytes]:
        return inputs

    def predict(self, encoded: bytes | list[bytes]) -> Any:
        # On a CPU the graph of fixed size, run once for each image, beats one with a dynamic batch.
        return (
            [self._peer.predict(one) for one in encoded] if isinstance(encoded, list) else self._peer.predict(encoded)
        )

    def encode_response(self, output: np.ndarray) -> dict[str, float]:
        return {"best": float(output.max())}


def main(graph: Path, workers: int, threads: int, batch: int, runtime: str, port: int = 8000) -> None:
    server = litserve.LitServer(
        PeerApi(graph, threads, batch, runtime), accelerator="cpu", workers_per_device=workers, timeout=False
    )
    server.run("127.0.0.1", port, num_api_servers=1, log_level="error", generate_client_file=False)


if __name__ == "__main__":
    typer.run(main)
