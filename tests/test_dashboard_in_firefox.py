"""Each kind of source in a real Firefox. Playwright cannot drive Debian's, so this speaks WebDriver BiDi."""

import json
import subprocess

import pytest
from websockets.sync.client import connect

from airpose.imaging.images import load_image
from airpose.video.writing import video_writer
from conftest import SAMPLE, free_port, is_listening, program, running, serving, wait_until


class Firefox:
    def __init__(self, socket):
        self._socket = socket
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        reply = json.loads(self._socket.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def visit(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, script):
        reply = self._call("script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"]

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.evaluate(f"document.querySelector('{selector}').textContent")["value"])

    def upload(self, path):
        field = {"sharedId": self.evaluate("document.getElementById('file')")["sharedId"]}
        self._call("input.setFiles", context=self._context, element=field, files=[str(path)])


@pytest.fixture
def firefox(tmp_path):
    # Its own calls home go to a proxy that does not exist. Loopback never goes through one.
    nowhere = {"type": 1, "http": "127.0.0.1", "ssl": "127.0.0.1", "failover_direct": False, "allow_bypass": False}
    nowhere |= dict.fromkeys(["http_port", "ssl_port"], free_port())
    lines = (f'user_pref("network.proxy.{name}", {json.dumps(value)});\n' for name, value in nowhere.items())
    (tmp_path / "user.js").write_text("".join(lines))
    flags = ("--headless", "--profile", tmp_path, "--remote-debugging-port", port := free_port())
    with running(program("firefox-esr"), *flags, stderr=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        with connect(f"ws://127.0.0.1:{port}/session", max_size=None) as socket:
            yield Firefox(socket)


def test_a_camera_a_photo_and_a_video_show(firefox, flight, tmp_path):
    with video_writer(video := tmp_path / "flight.webm") as write:  # for H.264, it would need the host's FFmpeg
        for number, image in enumerate(flight[:20]):
            write(load_image(image.path), number / 15)
    with serving("--demo") as (process, http):
        firefox.visit(str(http.base_url))
        firefox.wait_for("#plan", "DEMO")
        firefox.upload(SAMPLE)
        firefox.wait_for("#status", "sample.jpg: 3 aircraft")
        firefox.upload(video)
        firefox.wait_for("#play", "Replay")
        firefox.wait_for("#status", "flight.webm: 1 aircraft")
        process.kill()
        firefox.wait_for("#trouble", "has not answered")
