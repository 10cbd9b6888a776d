"""A real server process under overload, hang-ups, signals, and a backend that fails."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import faulty_service
from conftest import PHOTO, ROOT, assert_problem, is_listening, metric, serving, start_upload, wait_until
from faulty_service import BREAKS_FOR_GOOD, HANGS, IS_SLOW, KILLS_THREAD, RAISES, frame_that


def faulty(*arguments):
    return serving("--threads", 1, "--backend", "onnxruntime-cpu", *arguments, program=[faulty_service.__file__])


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


def test_a_backend_that_raises_fails_the_liveness_probe_only_if_it_is_broken_for_good():
    with faulty() as (_, http):
        for _ in range(25):
            assert_problem(post(http, frame_that(RAISES)), 500, "internal_error", "inference failed")
        assert (post(http, PHOTO).status_code, probes(http)) == (200, [200, 200])
        wait_until(lambda: post(http, frame_that(BREAKS_FOR_GOOD)).status_code == 503)
        assert probes(http) == [503, 503]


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
        running = pool.submit(post, http, frame_that(IS_SLOW))
        with http.stream("GET", "/v1/events") as events:
            wait_until(lambda: metric(http, "airpose_batch_size_sum") == 1)
            process.send_signal(stop)
            assert events.read().startswith(b":")
        wait_until(lambda: not is_listening(http.base_url.port))
        upload.sendall(PHOTO[100:])
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
        assert running.result().status_code == 200
        process.wait(30)


def test_every_one_of_many_mixed_requests_gets_its_own_answer():
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/soak.py", "--requests", "1500"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
