"""Worker processes with the shipped model. A CPU backend stands in for the GPU that one of them holds."""

import json
from contextlib import closing
from itertools import repeat

import psutil
import pytest
from websockets.sync.client import connect

from airpose import Options, workers
from airpose.errors import ModelError, UnsupportedImageError
from airpose.workers import Workers, workers_for
from conftest import PHOTO, assert_problem, metric, numbers, serving, socket_url, wait_until


@pytest.mark.parametrize("hosted", [False, True])
def test_workers_give_each_image_the_result_that_an_estimator_does(estimator, renders, monkeypatch, hosted):
    monkeypatch.setattr(workers, "uses_gpu", lambda _: hosted)
    images = [PHOTO, b"no image", *(image.path for image in renders)]
    with closing(Workers(3)) as team:
        first, refused, *others = team.predict_each(images, repeat(Options()))
        team.check()
    assert isinstance(refused, UnsupportedImageError)
    expected = estimator.predict_batch([PHOTO, *images[2:]])
    for found, own in zip([first, *others], expected, strict=True):
        assert numbers(found.model_dump()) == pytest.approx(numbers(own.model_dump()), abs=0.02)


@pytest.mark.parametrize("hosted", [False, True])
def test_a_backend_that_cannot_run_is_named_and_leaves_no_process(monkeypatch, hosted):
    monkeypatch.setattr(workers, "uses_gpu", lambda _: hosted)
    with pytest.raises(ModelError, match="no backend 'abacus'"):
        Workers(2, backend="abacus")
    assert not workers.multiprocessing.active_children()


@pytest.mark.parametrize(
    ("backend", "cores", "count"), [("openvino-cpu", 7, 1), ("openvino-cpu", 16, 4), ("tensorrt", 16, 14)]
)
def test_the_number_of_workers_follows_the_host(backend, cores, count):
    assert workers_for(backend, cores) == count


def test_a_service_with_workers_keeps_its_streams_and_metrics_and_reports_a_lost_worker():
    with serving("--workers", 2) as (process, http):
        assert len(http.post("/v1/predict", content=PHOTO).json()["aircraft"]) == 3
        assert_problem(http.post("/v1/predict", content=PHOTO[:5000]), 400, "invalid_image", "truncated")
        with connect(socket_url(http, "tower?live=false")) as stream:
            for _ in range(4):
                stream.send(PHOTO)
                tracked = json.loads(stream.recv())
        assert sorted(aircraft["track_id"] for aircraft in tracked["aircraft"]) == [1, 2, 3]
        assert metric(http, "airpose_aircraft_total") == 15
        assert metric(http, "airpose_batch_size_sum") == 6
        assert metric(http, "airpose_stage_seconds_count", stage="decode") == 5

        children = psutil.Process(process.pid).children()
        next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
        wait_until(lambda: http.get("/health/live").status_code == 503)
        process.kill()
        wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
