"""A real RTSP server on loopback."""

import subprocess
import sys
from contextlib import contextmanager
from itertools import islice

import pytest

from airpose.errors import InvalidRequestError
from airpose.results import LiveResult
from airpose.video.sources import public_name
from airpose_client import Client
from airpose_service.settings import read_cameras
from conftest import airpose, free_port, metric, program, running, serving, wait_until
from rtsp import rtsp_cameras

PASSWORD = "hunter2"


@contextmanager
def camera_at(port, video):
    with rtsp_cameras(program("mediamtx"), port, video, ["north"], f"viewer:{PASSWORD}") as [url]:
        yield url


def test_the_service_pulls_a_camera_reconnects_and_keeps_its_password(flight_video, tmp_path):
    port, log = free_port(), tmp_path / "service.log"
    url = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{port}/north"
    (tmp_path / "cameras.toml").write_text(f'[cameras.north]\nurl = "{url}"\nhfov_deg = 20\ncamera_heading_deg = 45')
    with serving("--cameras", tmp_path / "cameras.toml", log=log) as (_, http), Client(str(http.base_url)) as client:
        for _ in range(2):
            wait_until(lambda: "Camera north is down" in log.read_text() and not metric(http, "airpose_camera_up"))
            with camera_at(port, flight_video):
                result = next(islice((result for result in client.events("north") if result.aircraft), 3, None))
                assert metric(http, "airpose_camera_up", camera="north") == 1
            assert 35 < result.aircraft[0].bearing_deg < 55
            assert result.aircraft[0].world_attitude
        public = [http.get(path).text for path in ("/metrics", "/v1/streams", "/v1/model")]
    assert PASSWORD not in "".join([*public, result.model_dump_json(), log.read_text()])


def test_the_command_tracks_a_live_stream_until_it_is_interrupted(flight_video):
    with camera_at(free_port(), flight_video) as url:
        refused = airpose("track", url.replace("viewer:", "nobody:"), check=False)
        assert "rtsp://127.0.0.1" in refused.stderr
        with running(
            sys.executable, "-m", "airpose", "track", url, "--json", stdout=subprocess.PIPE, text=True
        ) as process:
            lines = list(islice(process.stdout, 10))
            process.terminate()
            process.communicate(timeout=30)
            assert process.returncode == 0
    assert LiveResult.model_validate_json(lines[-1]).aircraft
    assert PASSWORD not in "".join([*lines, refused.stderr])


@pytest.mark.parametrize(
    "url", ["rtsp://me:se/c?r#e@t@cam:554/a", "rtsp://cam/user=me&password=secret", "rtsp://cam?password=secret"]
)
def test_a_urls_public_name_is_its_host(url):
    assert public_name(url) == "rtsp://cam"


@pytest.mark.parametrize(
    ("rest", "cause"), [("hfov = 3", "cameras.a.hfov"), ("camera_heading_deg = 3", "needs hfov_deg"), ("x", "not TOML")]
)
def test_a_bad_camera_file_names_the_cause_and_no_password(tmp_path, rest, cause):
    (tmp_path / "c.toml").write_text(f'\ufeff[cameras.a]\r\nurl = "rtsp://me:{PASSWORD}@cam"\r\n{rest}')
    with pytest.raises(InvalidRequestError, match=cause) as error:
        read_cameras(tmp_path / "c.toml")
    assert PASSWORD not in str(error.value)
