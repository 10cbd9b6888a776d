"""Real RTSP and HTTP cameras on loopback."""

import base64
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import numpy as np
import pytest

from airpose.errors import InvalidRequestError, InvalidVideoError
from airpose.results import LiveResult
from airpose.video import reading
from airpose.video.addresses import address_of
from airpose.video.reading import read_frames
from airpose_client import Client
from airpose_service.live.camera_file import read_cameras
from conftest import PHOTO, airpose, free_port, metric, program, running, serving, wait_until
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
    "url",
    [
        "rtsp://me:se/c?r#e@t@cam:554/a",
        "rtsp://cam/user=me&password=secret",
        "rtsp://cam?password=secret",
        " RTSP://cam/flv?user=admin&password=Admin@Tower2024",
    ],
)
def test_a_urls_public_name_is_its_host(url):
    assert address_of(url).name == "rtsp://cam"


@pytest.mark.parametrize(
    "typed",
    [
        "rtsp:/me:hunter2@127.0.0.1/a",
        "rtsp//me:hunter2@127.0.0.1/a",
        "me:hunter2@127.0.0.1/a",
        "me:hunter2@rtsp://127.0.0.1/a",
        "127.0.0.1/flv?password=hunter2",
        "rtsp://me:hunter2",
        "rtsp://me:hunter2127.0.0.1/a",
        "rtsp://me:a@hunter2",
        "rtsp://me:a@hunter2/b@127.0.0.1/a",
    ],
)
def test_no_message_about_a_mistyped_url_has_its_password(typed):
    try:
        shown = address_of(typed).doubtful_name
    except InvalidVideoError as error:
        shown = str(error)
    assert PASSWORD not in shown


@contextmanager
def http_camera(send, certificate=None):
    """Gives its port. `send` answers a request."""
    handler = type("Camera", (BaseHTTPRequestHandler,), {"do_GET": send, "log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def send_jpegs(request):
    """Five a second."""
    if request.headers["authorization"] != "Basic " + base64.b64encode(b"me:a#b@c/d").decode():
        request.send_response(401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.end_headers()
        return
    request.send_response(200)
    request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    request.end_headers()
    with suppress(OSError):
        for _ in range(100):
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(PHOTO)
            request.wfile.write(head + PHOTO + b"\r\n")
            time.sleep(0.2)


def test_a_camera_that_sends_bare_jpegs_is_live_and_timed_by_their_arrival():
    with http_camera(send_jpegs) as port:
        frames = list(islice(read_frames(address_of(f"http://me:a#b@c%2Fd@127.0.0.1:{port}/video")), 12))
    assert [(frame.number, frame.live) for frame in frames] == [(number, True) for number in range(12)]
    assert frames[-1].time_s - frames[0].time_s > 1.5  # at 25 a second, it would be 0.44


def self_signed(folder, name, *options):
    path, subject = folder / "camera.pem", f"/CN={name}"
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject, *options]
    subprocess.run([*command, "-out", path, "-keyout", path.with_suffix(".key")], check=True, capture_output=True)
    return path


def test_tls_trusts_the_systems_authorities_or_the_cameras_own_certificate(tmp_path, monkeypatch):
    certificate = self_signed(tmp_path, "a-makers-name")
    with http_camera(send_jpegs, certificate) as port:
        url = f"https://me:a%23b%40c%2Fd@127.0.0.1:{port}/video"
        with pytest.raises(InvalidVideoError, match="self-signed"):
            next(read_frames(address_of(url)))
        (tmp_path / "c.toml").write_text(f'[cameras.a]\nurl = "{url}"\ncertificate = "camera.pem"')
        assert next(read_frames(address_of(url, read_cameras(tmp_path / "c.toml")["a"].certificate))).live
        certificate = self_signed(tmp_path, "a-makers-name", "-addext", "subjectAltName=IP:127.0.0.1")
        with pytest.raises(InvalidVideoError, match="cannot read"):  # it is another's
            next(read_frames(address_of(url, certificate)))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with http_camera(send_jpegs, certificate) as other_port:
        assert next(read_frames(address_of(url.replace(f":{port}/", f":{other_port}/")))).live


def test_a_camera_whose_sound_outlasts_its_video_is_down(monkeypatch):
    monkeypatch.setattr(reading, "_PACKET_TIMEOUT_S", 1)

    def send(request):
        request.send_response(200)
        request.end_headers()
        with (
            suppress(OSError),
            av.open(request.wfile, "w", "mpegts", container_options={"max_interleave_delta": "1"}) as output,
        ):
            video, sound = output.add_stream("mpeg2video", 25), output.add_stream("mp2", 48000)
            for number in range(2000):
                if number < 25:
                    output.mux(video.encode(av.VideoFrame(640, 480, "yuv420p")))
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 3840), np.int16), layout="stereo")
                silence.sample_rate = 48000
                output.mux(sound.encode(silence))
                time.sleep(0.01)

    with http_camera(send) as port, pytest.raises(InvalidVideoError, match="has sent no video"):
        list(read_frames(address_of(f"http://127.0.0.1:{port}/"), live=True))


@pytest.mark.parametrize(
    ("rest", "cause"), [("hfov = 3", "cameras.a.hfov"), ("camera_heading_deg = 3", "needs hfov_deg"), ("x", "not TOML")]
)
def test_a_bad_camera_file_names_the_cause_and_no_password(tmp_path, rest, cause):
    (tmp_path / "c.toml").write_text(f'\ufeff[cameras.a]\r\nurl = "rtsp://me:{PASSWORD}@cam"\r\n{rest}')
    with pytest.raises(InvalidRequestError, match=cause) as error:
        read_cameras(tmp_path / "c.toml")
    assert PASSWORD not in str(error.value)
