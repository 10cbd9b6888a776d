"""`airpose serve --ray` on a real Ray cluster of two nodes, on loopback. `test_cluster.py` runs this file."""

import os
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
import pytest

from airpose_client import Client
from conftest import PHOTO, assert_problem, metric, numbers, serving, wait_until

ON_LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}
ON_LOOPBACK["RAY_worker_niceness"] = "0"  # or on a busy machine the replicas never get to start


def attempts_to_leave():
    """The kernel counts each connection or datagram for which this namespace has no route."""
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(counts[names.index("OutNoRoutes")])


@pytest.fixture(scope="module", autouse=True)
def nothing_tries_to_leave_loopback():
    assert [name for name, state in psutil.net_if_stats().items() if state.isup] == ["lo"]
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect_ex(("192.0.2.1", 9))  # sends nothing; it shows that the count works
    assert attempts_to_leave() == 1
    yield
    assert attempts_to_leave() == 1


@pytest.fixture(scope="module")
def cluster():
    os.environ.update(ON_LOOPBACK)
    from airpose_service.inference.ray_runtime import keep_to_this_machine

    keep_to_this_machine()
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        nodes.add_node(**node)
        with serving("--ray", "--threads", 1, "--deadline", 120, RAY_ADDRESS=nodes.address, **ON_LOOPBACK) as (_, http):
            yield http
    finally:
        nodes.shutdown()


def replicas():
    def is_replica(process):
        try:
            return "ServeReplica" in " ".join(process.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_replica, psutil.Process().children(recursive=True)))


def test_without_a_cluster_it_starts_one_that_other_machines_cannot_use_and_that_ends_with_it():
    with serving("--ray", "--threads", 1, RAY_AUTH_TOKEN=secrets.token_hex()) as (process, http):
        assert len(http.post("/v1/predict", content=PHOTO).json()["aircraft"]) == 3
        started = psutil.Process(process.pid).children(recursive=True)
        sockets = [each for child in started for each in child.net_connections() if each.status == "LISTEN"]
        # Ray Serve gives each replica a port on every address, and guards it with the cluster's token.
        for each in (each for each in sockets if not each.laddr.ip.endswith(("127.0.0.1", "::1"))):
            channel = grpc.insecure_channel(f"127.0.0.1:{each.laddr.port}")
            with channel, pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=30)
        process.terminate()
        assert process.wait(60) == 0
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in started))


def test_each_node_has_a_replica_and_results_are_those_of_one_process(cluster, http, renders):
    assert len({replica.ppid() for replica in replicas()}) == 2
    for body in (image.path.read_bytes() for image in renders[:6]):
        spread, single = (service.post("/v1/predict?hfov_deg=30", content=body).json() for service in (cluster, http))
        assert numbers(spread) == pytest.approx(numbers(single), abs=0.02)
    assert_problem(cluster.post("/v1/predict", content=PHOTO[:3000]), 400, "invalid_image", "truncated")
    assert metric(cluster, "airpose_batch_size_sum") == 6


def test_the_ingress_keeps_a_streams_tracks_across_replicas(cluster):
    with Client(str(cluster.base_url)) as client, client.stream("tower", fps=30) as stream:
        assert {aircraft.track_id for _ in range(8) for aircraft in stream.track(PHOTO).aircraft} == {1, 2, 3}


def test_killing_a_replica_under_load_loses_no_request(cluster):
    with ThreadPoolExecutor(16) as pool:
        replies = [pool.submit(cluster.post, "/v1/predict", content=PHOTO) for _ in range(80)]
        replies[10].result()
        (killed := replicas()[0]).kill()
        assert not replies[-1].done()
        assert [len(reply.result().json()["aircraft"]) for reply in replies] == [3] * 80
    assert cluster.get("/health/ready").status_code == 200
    wait_until(lambda: len(set(replicas()) - {killed}) == 2)
