import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import PHOTO, SAMPLE, assert_problem, metric, numbers, program, start_upload


@pytest.mark.parametrize(
    "upload",
    [
        {"content": PHOTO},
        {"content": PHOTO, "headers": {"content-type": "application/x-www-form-urlencoded"}},  # curl's default
        {"files": {"image": ("飛機.txt", PHOTO, "text/plain")}},
    ],
    ids=["raw", "curl", "multipart"],
)
def test_the_service_gives_the_estimators_result(http, estimator, upload):
    assert http.post("/v1/predict", **upload).json() == estimator.predict(SAMPLE).model_dump()


def test_concurrent_requests_share_batches_and_each_gets_its_own_answer(http, estimator, renders):
    bodies = [b"not an image" if index % 5 == 0 else image.path.read_bytes() for index, image in enumerate(renders)]
    before = [metric(http, f"airpose_batch_size_{part}") for part in ("count", "sum")]
    with ThreadPoolExecutor(len(bodies)) as pool:
        responses = list(pool.map(lambda body: http.post("/v1/predict", content=body), bodies))
    for index, (body, response) in enumerate(zip(bodies, responses, strict=True)):
        if index % 5 == 0:
            assert_problem(response, 415, "unsupported_image", "not an image")
        else:
            assert numbers(response.json()) == pytest.approx(numbers(estimator.predict(body).model_dump()), abs=0.02)
    batches, frames = (
        metric(http, f"airpose_batch_size_{part}") - old for part, old in zip(("count", "sum"), before, strict=True)
    )
    assert batches < frames == sum(response.status_code == 200 for response in responses)


def test_a_batch_call_answers_each_image_in_order(http):
    files = [("image", ("photo", body)) for body in (PHOTO, b"", PHOTO[:3000], PHOTO)]
    reply = http.post("/v1/predict/batch", files=files).json()
    assert [item.get("error", {}).get("code") for item in reply] == [None, "invalid_image", "invalid_image", None]
    assert len(reply[0]["aircraft"]) == len(reply[3]["aircraft"]) == 3


@pytest.mark.parametrize(
    ("upload", "status", "code", "cause"),
    [
        ({"content": b""}, 400, "invalid_image", "empty"),
        ({"content": PHOTO[:3000]}, 400, "invalid_image", "truncated"),
        ({"json": {"url": "photo.jpg"}}, 415, "unsupported_image", "the image file's own bytes"),
        ({"content": b"%PDF-1.7"}, 415, "unsupported_image", "JPEG, PNG"),
        ({"files": {"file": PHOTO}}, 422, "invalid_request", "field 'image'"),
        ({"files": {"image": (None, PHOTO)}}, 422, "invalid_request", "as a file"),
        ({"files": [("image", PHOTO)] * 2}, 422, "invalid_request", "/v1/predict/batch"),
        ({"files": {"image": PHOTO}, "data": {"hfov_deg": "60"}}, 422, "invalid_request", "query string"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 422, "invalid_request", "boundary"),
        (
            {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            422,
            "invalid_request",
            "multipart",
        ),
    ],
)
def test_a_bad_upload_gets_a_problem_that_names_the_cause(http, upload, status, code, cause):
    assert_problem(http.post("/v1/predict", **upload), status, code, cause)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("box=9,0,3,5", "x1 < x2"),
        ("box=1,2,3", "boxes.0"),
        ("box=0,0,nan,5", "finite"),
        ("box=5000,0,6000,5", "outside"),
        ("min_score=2", "min_score"),
        ("hfov_deg=nan", "hfov_deg"),
        ("hfov_deg=5e-324", "hfov_deg"),
        ("camera_heading_deg=90", "needs hfov_deg"),
        ("hfov=60", "hfov"),  # a typo must not pass for a long lens
    ],
)
def test_a_bad_query_gets_a_problem_that_names_the_cause(http, query, cause):
    assert_problem(http.post(f"/v1/predict?{query}", content=PHOTO), 422, "invalid_request", cause)


def test_an_oversized_upload_is_refused_before_it_is_sent(http):
    with start_upload(http, 300 * 2**20) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_the_model_the_probes_and_the_schema_answer(http, estimator):
    model = http.get("/v1/model").json()
    assert (model["version"], len(model["keypoints"])) == (estimator.info.version, 14)
    assert {name for bone in model["skeleton"] for name in bone} <= set(model["keypoints"])
    assert [http.get(path).status_code for path in ("/health/live", "/health/ready", "/docs")] == [200] * 3
    assert (
        "multipart/form-data"
        in http.get("/openapi.json").json()["paths"]["/v1/predict"]["post"]["requestBody"]["content"]
    )


def test_metrics_count_by_route_and_take_no_label_from_a_client(http):
    before = (
        metric(http, "airpose_requests_total", route="/v1/predict", status="200"),
        metric(http, "airpose_aircraft_total"),
    )
    http.post("/v1/predict", content=PHOTO)
    assert_problem(http.get("/made-up-path"), 404, "not_found", "Not Found")
    assert metric(http, "airpose_requests_total", route="/v1/predict", status="200") == before[0] + 1
    assert metric(http, "airpose_aircraft_total") == before[1] + 3
    assert "made-up" not in http.get("/metrics").text


def test_a_request_has_an_id_of_its_own_or_its_callers(http):
    assert http.get("/v1/model").headers["x-request-id"] != http.get("/v1/model").headers["x-request-id"]
    assert http.get("/nowhere", headers={"X-Request-ID": "tower-7"}).headers["x-request-id"] == "tower-7"
    assert '"' not in http.get("/v1/model", headers={"X-Request-ID": 'a" b'}).headers["x-request-id"]


def test_the_limits_of_a_batch_and_of_boxes_are_named(http):
    assert_problem(http.post("/v1/predict/batch", files=[("image", b"x")] * 257), 413, "too_large", "256")
    assert_problem(http.post("/v1/predict?" + "box=1,1,9,9&" * 257, content=PHOTO), 413, "too_large", "256")


def test_the_service_keeps_to_its_schema(http, tmp_path):
    # Any bytes fit the schema of an image, and few are one, so a refusal of them is no fault. Events never end.
    options = "--max-examples 15 --seed 1 --exclude-checks positive_data_acceptance"
    options += " --exclude-path /v1/events --exclude-path /v1/notices"
    command = [program("schemathesis"), "run", str(http.base_url.join("/openapi.json")), *options.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("upload", [("--form", f"image=@{SAMPLE}"), ("--data-binary", f"@{SAMPLE}")])
def test_a_client_that_offers_http2_keeps_its_body_and_its_connection(http, upload):
    url = str(http.base_url.join("/v1/predict"))
    command = [program("curl"), "--http2", "--silent", "--write-out", "\n%{num_connects}\n", *upload, url, url]
    first, opened, second, reopened = subprocess.run(
        command, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert (len(json.loads(first)["aircraft"]), second, opened, reopened) == (3, first, "1", "0")


def test_the_detectors_scale_is_an_option_of_each_request(http, estimator):
    reply = http.post("/v1/predict?detector_scale=3", content=PHOTO).json()
    assert reply == estimator.predict(SAMPLE, detector_scale=3).model_dump()
    assert_problem(http.post("/v1/predict?detector_scale=9", content=PHOTO), 422, "invalid_request", "detector_scale")
