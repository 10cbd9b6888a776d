"""Ray starts only in a network namespace that has nothing but loopback."""

import math
import subprocess
import sys

import pytest

from airpose_service.inference.cluster import gpu_share
from conftest import ROOT, program, skip_here


def test_ray_serves_and_contacts_no_other_address():
    with_loopback = f'{program("ip")} link set lo up && exec "$@"'
    isolated = [program("unshare"), "--map-root-user", "--net", "sh", "-c", with_loopback, "-"]
    if subprocess.run([*isolated, "true"]).returncode:
        skip_here("needs the right to make a network namespace")
    done = subprocess.run(
        [*isolated, sys.executable, "-m", "pytest", "tests/isolated/cluster.py"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("gpus", [1, 2, 3, 8])
def test_every_replica_finds_room_on_one_gpu(gpus):
    for replicas in range(1, 30):
        share = gpu_share(gpus, replicas)
        assert math.floor(1 / share) * gpus >= replicas > math.floor(1 / share - 1) * gpus
