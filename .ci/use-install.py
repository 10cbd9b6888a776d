"""Uses the AirPose of this Python as a user would: a photo, a video, a camera and the service.

Usage: python use-install.py PHOTO_OF_AIRCRAFT [PYTHON_WITH_THE_THIN_CLIENT]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from airpose.benchmark.measures import serving
from airpose.imaging.images import load_image
from airpose.video.writing import video_writer
from airpose_client import Client

AIRPOSE = str(shutil.which("airpose", path=Path(sys.executable).parent))
PHOTO = Path(sys.argv[1])


class Camera(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            for _ in range(600):
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + PHOTO.read_bytes() + b"\r\n")
                time.sleep(0.2)

    def log_message(self, *_: object) -> None:
        pass


def last_result(*arguments: str | Path) -> dict[str, object]:
    return json.loads(subprocess.check_output([AIRPOSE, *arguments, "--json"]).splitlines()[-1])


with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Camera) as camera:
    threading.Thread(target=camera.serve_forever, daemon=True).start()
    video, cameras = Path(folder, "video.mp4"), Path(folder, "cameras.toml")
    assert last_result("predict", PHOTO)["aircraft"]
    with video_writer(video) as write:
        for number in range(3):
            write(load_image(PHOTO), number / 30)
    assert last_result("track", video, "--draw", Path(folder, "drawn.mp4"))["aircraft"]
    cameras.write_text(f'cameras.north.url = "http://127.0.0.1:{camera.server_port}/"')
    with serving([AIRPOSE, "serve", "--host=127.0.0.1", f"--cameras={cameras}"]) as server:
        url = f"http://127.0.0.1:{server.port}"
        assert Client(url).predict(PHOTO).aircraft
        assert next(Client(url).events("north")).aircraft
        for page in ("/", "/static/airpose.js", "/swagger/swagger-ui.css"):
            httpx.get(url + page).raise_for_status()
        for python in sys.argv[2:]:
            script = f"from airpose_client import Client; assert Client({url!r}).predict({str(PHOTO)!r}).aircraft"
            subprocess.run([python, "-c", script], check=True)
