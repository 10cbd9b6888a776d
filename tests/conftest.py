import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from hypothesis import settings

from airpose import Estimator
from airpose_models.data.label_files import read_labels

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"
SAMPLE = Path(__file__).parents[1] / "docs" / "sample.jpg"
CLEAN_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("AIRPOSE_", "ORT_"))}


def airpose(*arguments, check=True, cwd=None):
    """Run the command line as a user would."""
    command = [sys.executable, "-m", "airpose", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=CLEAN_ENVIRONMENT)
    assert not check or done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(*arguments, **variables):
    """A real `airpose serve` process, and a client for it."""
    port = free_port()
    command = [sys.executable, "-m", "airpose", "serve", "--port", str(port), *map(str, arguments)]
    with subprocess.Popen(command, env=CLEAN_ENVIRONMENT | variables) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
                yield process, http
        finally:
            process.kill()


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
def renders(tmp_path_factory):
    """Frames of generated airframes that no training has seen."""
    folder = tmp_path_factory.mktemp("renders")
    airpose("render", "--out", folder, "--count", 48, "--seed", 991)
    return read_labels(folder)
