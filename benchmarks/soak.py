"""Many mixed requests, good and bad, against a real server: each must get its own answer, and memory must stay flat.

Usage: python benchmarks/soak.py [--requests N]
"""

import http.client
import json
import socket
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import typer

from airpose.benchmark.measures import serving

_CONNECTIONS, _ROUNDS, _MAX_GROWTH_MB = 16, 10, 25
_PHOTO = cv2.resize(np.asarray(cv2.imread(str(Path(__file__).parents[1] / "docs/sample.jpg"))), (480, 270))
_SHARES = {"photo": 4, "box": 16, "batch": 2, "truncated": 18, "words": 18, "bad box": 18, "model": 16, "hang-up": 8}


def main(requests: int = 50_000) -> None:
    kinds = np.random.default_rng(0).choice(list(_SHARES), requests, p=np.divide(list(_SHARES.values()), 100))
    with serving([sys.executable, "-m", "airpose", "serve"]) as server, ThreadPoolExecutor(_CONNECTIONS) as pool:
        memory = []
        for numbers in np.array_split(np.arange(requests), _ROUNDS):
            shares = [
                [(int(number), kinds[number]) for number in numbers[n::_CONNECTIONS]] for n in range(_CONNECTIONS)
            ]
            list(pool.map(partial(_send_all, server.port), shares))
            memory.append(round(psutil.Process(server.pid).memory_info().rss / 1e6))
    print(f"Each got its own answer: {dict(Counter(kinds.tolist()))}\nResident MB after each tenth: {memory}")
    if memory[-1] - max(memory[: _ROUNDS // 2]) > _MAX_GROWTH_MB:
        sys.exit("memory grew")


def _send_all(port: int, requests: list[tuple[int, str]]) -> None:
    """On one connection, where a missing or a second answer would put all later ones out of step."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        for number, kind in requests:
            _send(connection, number, kind)


def _send(connection: http.client.HTTPConnection, number: int, kind: str) -> None:
    width, headers = 200 + number % 280, {"X-Request-ID": str(number)}
    image = cv2.imencode(".jpg", _PHOTO[:, :width])[1].tobytes()
    if kind == "hang-up":
        with socket.create_connection((connection.host, connection.port)) as other:
            head = f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(image)}\r\n\r\n"
            other.sendall(head.encode() + image[: None if number % 4 == 0 else 500])
        return
    if kind == "batch":
        headers["Content-Type"] = "multipart/form-data; boundary=next-part"
    part = b'--next-part\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    box = f"?box=0,0,{100 + number / 1000},90"
    path, body, status = {
        "photo": ("predict", image, 200),
        "box": (f"predict{box}", image, 200),
        "batch": (f"predict/batch{box}", part + image + b"\r\n" + part + b"x\r\n--next-part--\r\n", 200),
        "truncated": ("predict", image[:1500], 400),
        "words": ("predict", b"words", 415),
        "bad box": ("predict?box=9,9,1,1", image, 422),
        "model": ("model", None, 200),
    }[kind]
    connection.request("POST" if body else "GET", f"/v1/{path}", body, headers)
    response = connection.getresponse()
    reply = json.loads(response.read())
    right = (response.status, response.getheader("X-Request-ID")) == (status, str(number))
    if right and kind in ("photo", "box", "batch"):
        result = reply[0] if kind == "batch" else reply
        right = result["image"]["width"] == width
        right &= kind == "photo" or abs(result["aircraft"][0]["box"]["x2"] - 100 - number / 1000) < 0.0051
    if not right:
        raise RuntimeError(f"request {number} ({kind}) got {response.status} {reply}")


if __name__ == "__main__":
    typer.run(main)
