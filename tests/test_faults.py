"""A real server process under overload, hang-ups, signals, and a backend that fails."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import faulty_service
from conftest import (
    PHOTO,
    ROOT,
    assert_problem,
    is_listening,
    metric,
    running,
    serving,
    socket_url,
    start_upload,
    wait_until,
)
from faulty_service import BREAKS_FOR_GOOD, HANGS, IS_SLOW, KILLS_THREAD, RAISES, frame_that


def faulty(*arguments, **options):
    return serving("--threads", 1, *arguments, program=[faulty_service.__file__], **options)


def post(http, body):
    return http.post("/v1/predict", content=body)


def probes(http):
    return [http.get(f"/health/{kind}").status_code for kind in ("live", "ready")]


def test_the_work_of_a_client_that_hangs_up_is_dropped_and_the_rest_goes_on():
    with faulty() as (_, http), ThreadPoolExecutor() as pool:
        slow = pool.submit(post, http, frame_that(IS_SLOW))
        wait_until(lambda: metric(http, "airpose_batch_size_sum") == 1)
        with start_upload(http, len(PHOTO)) as half_sent, start_upload(http, len(PHOTO)) as queued:
            half_sent.sendall(PHOTO[:1000])
            queued.sendall(PHOTO)
            patient = pool.submit(post, http, PHOTO)
            wait_until(lambda: metric(http, "airpose_queue_depth") == 3)
        assert (slow.result().status_code, len(patient.result().json()["aircraft"])) == (200, 3)
        assert metric(http, "airpose_batch_size_sum") == 2
        assert metric(http, "airpose_dropped_frames_total", reason="disconnect") == 1


def test_a_full_service_refuses_at_once_and_recovers_when_a_client_hangs_up():
    with serving("--max-requests", 1) as (_, http):
        with start_upload(http, len(PHOTO)):
            wait_until(lambda: post(http, b"x").status_code == 503)
            assert post(http, b"x").headers["retry-after"] == "1"
            assert probes(http) == [200, 200]
        wait_until(lambda: post(http, PHOTO).status_code == 200)


def test_a_backend_that_raises_fails_the_liveness_probe_only_if_it_is_broken_for_good(tmp_path):
    with faulty(log=tmp_path / "log") as (_, http):
        for _ in range(25):
            assert_problem(post(http, frame_that(RAISES)), 500, "internal_error", "inference failed")
        assert (post(http, PHOTO).status_code, probes(http)) == (200, [200, 200])
        wait_until(lambda: post(http, frame_that(BREAKS_FOR_GOOD)).status_code == 503)
        assert probes(http) == [503, 503]
        wait_until(lambda: "fails its self-check" in (tmp_path / "log").read_text())


def test_a_backend_that_hangs_fails_the_waiting_requests_and_the_probes_but_not_sigterm():
    with faulty("--deadline", 0.5, "--stuck-after", 1) as (process, http):
        assert_problem(post(http, frame_that(HANGS)), 503, "overloaded", "no result within")
        assert post(http, PHOTO).status_code == 503
        wait_until(lambda: probes(http) == [503, 503])
        assert_problem(post(http, PHOTO), 503, "unhealthy", "stuck")
        assert metric(http, "airpose_ready") == 0
        process.terminate()
        assert process.wait(30) == 0


def test_a_dead_batching_thread_fails_its_request_and_the_probes():
    with faulty() as (_, http):
        assert post(http, frame_that(KILLS_THREAD)).status_code == 500
        wait_until(lambda: probes(http) == [503, 503])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_what_was_accepted_and_ends_the_listeners(stop):
    with faulty() as (process, http), ThreadPoolExecutor() as pool, start_upload(http, len(PHOTO)) as upload:
        upload.sendall(PHOTO[:100])
        slow = pool.submit(post, http, frame_that(IS_SLOW))
        with http.stream("GET", "/v1/events") as events:
            wait_until(lambda: metric(http, "airpose_batch_size_sum") == 1)
            process.send_signal(stop)
            assert events.read().startswith(b":")
        wait_until(lambda: not is_listening(http.base_url.port))
        upload.sendall(PHOTO[100:])
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
        assert slow.result().status_code == 200
        process.wait(30)


def test_every_one_of_many_mixed_requests_gets_its_own_answer():
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/soak.py", "--requests", "1500"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_sigterm_ends_a_start_that_is_building_engines():
    command = [sys.executable, faulty_service.__file__, "serve"]
    with running(*command, env=os.environ | {"SLOW_START": "1"}, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"building\n"
        process.terminate()
        assert process.wait(30) == 0  # without a handler, which process 1 needs, it would be -15


def test_a_listener_that_never_reads_holds_up_neither_a_stream_nor_the_shutdown():
    noise = cv2.imencode(".jpg", np.random.default_rng(0).integers(256, size=(720, 960, 3), dtype=np.uint8))[
        1
    ].tobytes()
    with (
        faulty("--deadline", 600) as (process, http),
        socket.socket() as deaf,
        connect(socket_url(http, "a")) as stream,
    ):
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect(("127.0.0.1", http.base_url.port))
        deaf.sendall(b"GET /v1/events?pictures=true HTTP/1.1\r\nHost: localhost\r\n\r\n")

        def its_buffer_is_full():
            stream.send(noise)
            assert "aircraft" in json.loads(stream.recv(60))
            return metric(http, "airpose_dropped_events_total") > 20

        wait_until(its_buffer_is_full)
        process.terminate()
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    "sent", [b"", b"POST /v1/predict HTTP/1.1\r\nHost:", b"GET /health/live HTTP/1.1\r\nHost: a\r\n\r\nGE"]
)
def test_a_connection_without_a_whole_header_is_closed(sent):
    with faulty() as (_, http), socket.create_connection(("127.0.0.1", http.base_url.port), timeout=30) as idle:
        idle.sendall(sent)
        assert idle.makefile("rb").read().count(b"200 OK") == sent.count(b"\r\n\r\n")


def test_a_stream_whose_pong_waits_behind_its_frames_stays_open():
    with (
        faulty(QUICK_PINGS="1") as (_, http),
        connect(socket_url(http, "file?live=false"), ping_interval=None) as stream,
    ):
        for frame in [frame_that(IS_SLOW)] * 3 + [PHOTO] * 12:
            stream.send(frame)
        assert [json.loads(stream.recv(60))["frame"] for _ in range(15)] == list(range(15))


def test_the_frames_of_streams_count_against_the_budget_of_bytes():
    with faulty() as (_, http), ExitStack() as stack:
        streams = [stack.enter_context(connect(socket_url(http, name), ping_interval=None)) for name in "abc"]
        start_of_30_mib = b"\x82\xff" + (30 * 2**20).to_bytes(8) + bytes(4 + 29 * 2**20)
        for stream in streams[:2]:
            stream.socket.sendall(start_of_30_mib)
        wait_until(lambda: post(http, bytes(7 * 2**20)).status_code == 503)
        with pytest.raises(ConnectionClosed):
            streams[2].send(bytes(20 * 2**20))
            streams[2].recv(30)
        for stream in streams[:2]:
            stream.socket.shutdown(socket.SHUT_RDWR)
        wait_until(lambda: post(http, bytes(60 * 2**20)).status_code == 415)


def test_a_streams_frame_goes_ahead_of_large_uploads():
    large = cv2.imencode(".png", np.zeros((10_000, 10_000), np.uint8))[1].tobytes()
    with (
        serving("--threads", 1, "--deadline", 300) as (_, http),
        ThreadPoolExecutor() as pool,
        connect(socket_url(http, "a")) as stream,
    ):
        uploads = [pool.submit(post, http, large) for _ in range(4)]
        wait_until(lambda: metric(http, "airpose_queue_depth") == 4)
        stream.send(PHOTO)
        assert len(json.loads(stream.recv(60))["aircraft"]) == 3
        assert sum(upload.done() for upload in uploads) <= 1
