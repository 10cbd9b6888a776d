"""A real service's traffic and notices."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pytest
from websockets.sync.client import connect

from airpose.errors import InvalidRequestError
from airpose_client import Client
from airpose_service.live.camera_file import read_cameras
from conftest import PHOTO, ROOT, assert_problem, metric, program, serving, socket_url, wait_until
from test_world import DEMO


@contextmanager
def listening(http, **arguments):
    """The lines of the notices, once the service has said where they start."""
    with http.stream("GET", "/v1/notices", **arguments) as response:
        lines = response.iter_lines()
        yield next(lines).removeprefix("id: "), (json.loads(line[5:]) for line in lines if line.startswith("data:"))


def test_the_demo_names_its_airliner_and_alerts_on_the_other():
    with serving("--demo") as (_, http), Client(str(http.base_url)) as client:
        named = next(a for result in client.events("demo") for a in result.aircraft if a.identity)
        assert (named.identity.callsign[:4], named.position.source) == ("DEMO", "traffic")
        status = http.get("/v1/status", params={"stream": "demo"}).json()
        assert (status["feed"]["is_up"], status["streams"][0]["is_up"]) == (True, True)
        assert named.identity.model_dump() in [own["identity"] for own in status["traffic"]]
        alerts = islice((notice for notice in client.notices(after=0) if notice.kind == "alert"), 2)
        assert {(own.rule, own.aircraft.identity) for own in alerts} == {("steep bank", None), ("no transponder", None)}
        assert metric(http, "airpose_alerts_total", camera="demo", rule="steep bank") >= 1


def test_a_listener_that_comes_back_misses_no_notice(http):
    with listening(http) as (last_id, _):
        pass
    with connect(socket_url(http, "while-away")) as stream:
        stream.send(PHOTO)
        count = len(json.loads(stream.recv())["aircraft"])
    with listening(http, headers={"Last-Event-ID": last_id}, params={"stream": "while-away"}) as (_, notices):
        kinds = [notice["kind"] for notice in islice(notices, 2 * count)]
    assert count
    assert kinds == ["track_started"] * count + ["track_ended"] * count


def test_a_program_that_polls_gets_each_notice_once(http):
    start = http.get("/v1/status").json()["last_notice_id"]
    with connect(socket_url(http, "polled")) as stream:
        stream.send(PHOTO)
        stream.recv()
        status = http.get("/v1/status", params={"notices_after": start}).json()
        assert len(status["notices"]) == status["last_notice_id"] - start >= 3
        assert http.get("/v1/status", params={"notices_after": status["last_notice_id"]}).json()["notices"] == []


def test_the_javascript_client_has_traffic_and_notices_and_names_why_a_stream_is_refused(http):
    script = f"""
      import {{ readFile }} from "node:fs/promises";
      import {{ AirPose }} from "./clients/javascript/airpose.js";
      const client = new AirPose("{http.base_url}");
      console.log((await client.sendTraffic({{ now: Date.now() / 1000, aircraft: [{{ hex: "4b1803" }}] }})).aircraft);
      const stream = await client.openStream("from-node");
      await stream.track(await readFile("docs/sample.jpg"));
      for await (const notice of client.notices({{ stream: "from-node", after: 0 }})) {{
        console.log(notice.kind);
        break;
      }}
      await client.openStream("other", {{ camera_heading_deg: 90 }}).catch(error => console.log(error.message));
      stream.close();
    """
    done = subprocess.run(
        [program("node"), "--input-type=module", "-e", script], capture_output=True, text=True, cwd=ROOT
    )
    taken, kind, refusal = done.stdout.splitlines()
    assert (taken, kind, "needs hfov_deg" in refusal) == ("1", "track_started", True)


def test_a_camera_that_is_lost_and_restored_says_so_once_each(tmp_path):
    (video := tmp_path / "tower.mp4").write_bytes(b"no video yet")
    (tmp_path / "cameras.toml").write_text('cameras.mast.url = "tower.mp4"')
    with serving("--cameras", tmp_path / "cameras.toml", log=tmp_path / "log") as (_, http):
        wait_until(lambda: (tmp_path / "log").read_text().count("trying again") >= 2)
        assert "cannot read" in http.get("/v1/status").json()["streams"][0]["cause"]
        shutil.copy(DEMO / "tower.mp4", tmp_path / "whole")
        (tmp_path / "whole").replace(video)
        with listening(http, params={"after": 0}) as (_, notices):
            assert [own["kind"] for own in islice(notices, 3)] == ["camera_lost", "camera_restored", "track_started"]
        assert metric(http, "airpose_notices_total", kind="camera_lost") == 1
    assert '"kind": "camera_lost"' in (tmp_path / "log").read_text()


def test_traffic_is_taken_by_post_but_not_from_another_sites_page(http):
    document = {"now": time.time(), "aircraft": [{"hex": "4b1803", "lat": 47.5, "lon": 8.5}, {}]}
    assert http.post("/v1/traffic", json=document).json() == {"aircraft": 1}
    assert_problem(http.post("/v1/traffic", json={"aircraft": []}), 422, "invalid_request", "now")
    assert_problem(http.post("/v1/traffic", content=b"[" * 10**6), 422, "invalid_request", "aircraft.json")
    assert_problem(http.post("/v1/traffic", content=bytes(17 * 2**20)), 413, "too_large", "16 MiB")
    assert http.post("/v1/traffic", json=document, headers={"Origin": "https://other.example"}).status_code == 403


def test_a_polled_feed_may_die_and_come_back_and_its_password_is_never_logged(tmp_path):
    broken = threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            listed = {"now": time.time(), "aircraft": [{"hex": "4b1803"}]}
            self.wfile.write(b"<html>" if broken.is_set() else json.dumps(listed).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        url, log = f"http://viewer:hunter2@127.0.0.1:{receiver.server_port}/aircraft.json", tmp_path / "log"
        with serving("--traffic", url, log=log) as (_, http):
            wait_until(lambda: metric(http, "airpose_traffic_up") == metric(http, "airpose_traffic_aircraft") == 1)
            broken.set()
            wait_until(lambda: "feed cannot be read" in log.read_text())
            assert http.post("/v1/predict", content=PHOTO).status_code == 200
            broken.clear()
            wait_until(lambda: "feed is back" in log.read_text())
        receiver.shutdown()
    assert "hunter2" not in log.read_text()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('alerts = [{name = "a"}]', "no condition"),
        ('alerts = [{name = "a", bank_over_deg = 20}]', "camera_heading_deg"),
        ('hfov_deg = 9\ncamera_heading_deg = 0\nalerts = [{name = "a", no_identity = true}]', "place"),
        ("camera_latitude_deg = 47", "camera_longitude_deg"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(tmp_path, settings, cause):
    (tmp_path / "cameras.toml").write_text(f'[cameras.mast]\nurl = "rtsp://127.0.0.1/live"\n{settings}')
    with pytest.raises(InvalidRequestError, match=cause):
        read_cameras(tmp_path / "cameras.toml")
