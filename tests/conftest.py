import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from hypothesis import settings
from prometheus_client.parser import text_string_to_metric_families
from rich.progress import Progress

from airpose import Estimator
from airpose.backends.gpu import find_gpu
from airpose.benchmark.measures import free_port
from airpose.imaging.images import load_image
from airpose_models.data.label_files import read_labels
from airpose_models.data.sources import Sources

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SAMPLE = ROOT / "docs" / "sample.jpg"
PHOTO = SAMPLE.read_bytes()
OWN_DEPRECATION = re.compile(rf"^{re.escape(str(ROOT))}/\w\S*: \w*(Deprecation|Future)Warning", re.MULTILINE)
QUIET = Progress(disable=True)
CLEAN_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("AIRPOSE_", "ORT_"))}


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not find_gpu():
        pytest.skip("needs a GPU")


def skip_here(reason):
    """For what `.ci/run` provides, so that there a skip is a failure."""
    assert not os.environ.get("REQUIRE_TEST_PROGRAMS"), reason
    pytest.skip(reason)


def program(name):
    """The path of a program that `.ci/run` installs. Elsewhere, the test is skipped without it."""
    if not (path := shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")):
        skip_here(f"needs {name}")
    return path


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def airpose(*arguments, check=True, cwd=None):
    """Run the command line as a user would."""
    command = [sys.executable, "-Wdefault::DeprecationWarning", "-m", "airpose", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=CLEAN_ENVIRONMENT)
    assert not OWN_DEPRECATION.search(done.stderr), done.stderr
    assert not check or done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        # A probe that happens to get this very port connects to itself.
        return probe.connect_ex(("127.0.0.1", port)) == 0 and probe.getsockname()[1] != port


@contextmanager
def serving(*arguments, program=("-m", "airpose"), log=None, port=None, **variables):
    """A real `airpose serve` process, and a client for it."""
    port = port or free_port()
    command = [sys.executable, *program, "serve", "--port", str(port), *map(str, arguments)]
    with ExitStack() as stack:
        stderr = log and stack.enter_context(log.open("w"))
        process = stack.enter_context(subprocess.Popen(command, env=CLEAN_ENVIRONMENT | variables, stderr=stderr))
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, 180)
            assert process.poll() is None, f"it ended with {process.returncode}"
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
                yield process, http
        finally:
            process.kill()


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def assert_problem(response, status, code, cause):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert (response.json()["status"], response.json()["code"]) == (status, code)
    assert cause in response.json()["detail"]


def start_upload(http, length):
    connection = socket.create_connection((http.base_url.host, http.base_url.port), timeout=30)
    connection.sendall(f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode())
    return connection


def socket_url(http, path):
    return f"ws://127.0.0.1:{http.base_url.port}/v1/streams/{path}"


def numbers(value):
    """Every number of a result, in order, to compare results up to rounding."""
    if isinstance(value, dict):
        return numbers(list(value.values()))
    if isinstance(value, list):
        return [number for item in value for number in numbers(item)]
    return [float(value)] if isinstance(value, int | float) else []


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the data folder beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def estimator():
    return Estimator()


@pytest.fixture(scope="session")
def exact():
    """In FP32, whatever the host has."""
    return Estimator(backend="onnxruntime-cpu")


@pytest.fixture(scope="session")
def renders(tmp_path_factory):
    """Frames of generated airframes that no training has seen."""
    folder = tmp_path_factory.mktemp("renders")
    airpose("render", "--out", folder, "--count", 48, "--seed", 991)
    return read_labels(folder)


@pytest.fixture(scope="session")
def sprites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sprites")
    airpose("render", "--kind", "sprites", "--count", 12, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def sources(sprites):
    return Sources.read().with_sprites([sprites])


@pytest.fixture(scope="session")
def http():
    """A service with default settings."""
    with serving() as (_, client):
        yield client


@pytest.fixture(scope="session")
def flight(tmp_path_factory):
    """Two seconds of a rendered turn, with the true attitude of each frame."""
    folder = tmp_path_factory.mktemp("flight")
    airpose(
        "render", "--kind", "turn", "--out", folder, "--count", 60, "--size", 640, 360, "--span", 180, 220, "--seed", 3
    )
    return read_labels(folder)


@pytest.fixture(scope="session")
def flight_video(flight):
    from airpose.video.writing import video_writer  # a bare GPU host has no FFmpeg

    path = flight[0].path.parents[1] / "flight.mp4"
    with video_writer(path) as write:
        for number, image in enumerate(flight):
            write(load_image(image.path), number / 30)
    return path
