import asyncio
import re
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest
import supervision

from airpose import conversions
from airpose.errors import InvalidRequestError, OverloadedError, UnsupportedImageError
from airpose.imaging.images import load_image
from airpose_client import AsyncClient, Client, protocol
from conftest import PHOTO, ROOT, SAMPLE, program


def test_the_client_passes_every_option(http, estimator):
    options = {
        "boxes": [(10, 20, 400, 300), (5.5, 6, 70, 80)],
        "hfov_deg": 50,
        "camera_heading_deg": 0,
        "camera_roll_deg": 3,
    }
    with Client(str(http.base_url)) as client:
        assert client.predict(SAMPLE, **options) == estimator.predict(SAMPLE, **options)
        assert client.predict(load_image(SAMPLE)) == estimator.predict(SAMPLE)
        assert client.predict(PHOTO, min_score=1).aircraft == []
        good, bad = client.predict_batch([SAMPLE, b"words"])
        assert (len(good.aircraft), type(bad)) == (3, UnsupportedImageError)
        with pytest.raises(UnsupportedImageError):
            client.predict(b"words")


def test_a_stream_keeps_in_step_after_an_error(http):
    noon = datetime(2026, 5, 1, 12, tzinfo=UTC)
    with Client(str(http.base_url)) as client, client.stream("gate 4", fps=25, hfov_deg=30) as stream:
        assert stream.track(PHOTO, noon).captured_at == noon
        with pytest.raises(InvalidRequestError, match="hfov_deg"):
            stream.track(PHOTO, hfov_deg=200)
        result = stream.track(PHOTO, camera_heading_deg=10)
    assert (result.stream, result.frame, result.time_s) == ("gate 4", 2, 0.08)
    assert result.aircraft[0].world_attitude


def test_the_asynchronous_client_does_the_same(http, estimator):
    async def use():
        async with AsyncClient(str(http.base_url)) as client:
            assert await client.predict(SAMPLE) == estimator.predict(SAMPLE)
            assert isinstance((await client.predict_batch([PHOTO, b"words"]))[1], UnsupportedImageError)
            heard = asyncio.ensure_future(anext(client.events("async")))
            async with client.stream("async") as stream:
                sent = []
                while not heard.done():
                    sent.append(await stream.track(PHOTO))
            assert heard.result() in sent

    asyncio.run(use())


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_overloaded_service_is_tried_again(estimator, asynchronous):
    statuses, result = [503] * 5 + [200], estimator.predict(PHOTO)

    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.rfile.read(int(self.headers["content-length"])) == PHOTO
            self.send_response(status := statuses.pop(0))
            self.send_header("Retry-After", "0")
            self.send_header("Content-Type", "application/problem+json" if status == 503 else "application/json")
            self.end_headers()
            problem = '{"status": 503, "code": "overloaded", "detail": "busy"}'
            self.wfile.write((problem if status == 503 else result.model_dump_json()).encode())

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"

        def predict():
            return asyncio.run(AsyncClient(url).predict(PHOTO)) if asynchronous else Client(url).predict(PHOTO)

        with pytest.raises(OverloadedError):
            predict()
        assert (len(statuses), predict()) == (2, result)
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "header", "least"),
    [(503, "7", 7), (429, "soon", 1), (503, "Sun, 06 Nov 1994 08:49:37 GMT", 0), (503, "3600", None), (422, "1", None)],
)
def test_the_wait_honours_retry_after(status, header, least):
    wait = protocol.retry_wait_s(httpx.Response(status, headers={"Retry-After": header}), attempt=2)
    assert wait is None if least is None else least <= wait <= 1.25 * least


@pytest.mark.parametrize(
    ("language", "runner"),
    [("sh", ["sh", "-ec"]), ("python", ["python", "-c"]), ("js", ["node", "--input-type=module", "-e"])],
)
def test_the_manuals_examples_do_the_same_job(http, estimator, language, runner):
    example = re.search(f"```{language}\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)[1]
    example = example.replace("localhost:8000", f"127.0.0.1:{http.base_url.port}")
    if language == "sh":
        program("jq")
    command = [sys.executable if language == "python" else program(runner[0]), *runner[1:], example]
    printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=ROOT).stdout
    expected = estimator.predict(SAMPLE, hfov_deg=40).aircraft
    assert [float(line.split()[1]) for line in printed.splitlines()] == [a.attitude.yaw_deg for a in expected]


@pytest.mark.parametrize("min_score", [0.5, 1])
def test_supervision_draws_a_result(estimator, min_score):
    result, image = estimator.predict(SAMPLE, min_score=min_score), load_image(SAMPLE)
    detections, points = conversions.to_detections(result), conversions.to_key_points(result)
    assert detections.xyxy.tolist() == [list(aircraft.box.xyxy) for aircraft in result.aircraft]
    assert points.xy.shape == (len(result.aircraft), 14, 2)
    for annotator, found in [
        (supervision.BoxAnnotator(), detections),
        (supervision.EdgeAnnotator(edges=conversions.EDGES), points),
    ]:
        assert np.array_equal(annotator.annotate(image.copy(), found), image) == (not result.aircraft)


def test_coco_json_holds_boxes_and_named_points(estimator):
    result = estimator.predict(SAMPLE)
    coco = conversions.to_coco([("a.jpg", result), ("b.jpg", result)])
    last, aircraft = coco["annotations"][-1], result.aircraft[-1]
    assert (last["id"], last["image_id"], coco["images"][1]["file_name"]) == (6, 2, "b.jpg")
    assert np.add(last["bbox"][:2], last["bbox"][2:]) == pytest.approx(aircraft.box.xyxy[2:])
    start = 3 * coco["categories"][0]["keypoints"].index("fin_tip")
    assert last["keypoints"][start : start + 2] == [aircraft.keypoints["fin_tip"].x, aircraft.keypoints["fin_tip"].y]
