import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from airpose.errors import UnauthorizedError, UnsupportedImageError
from airpose.images import load_image
from airpose_client import Client
from conftest import SAMPLE, airpose, is_listening, numbers, serving, wait_until

PHOTO = SAMPLE.read_bytes()


@pytest.fixture(scope="module")
def http():
    with serving() as (_, client):
        yield client


def metric(http, name, **labels):
    samples = (
        sample for family in text_string_to_metric_families(http.get("/metrics").text) for sample in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def assert_problem(response, status, code, cause):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert (response.json()["status"], response.json()["code"]) == (status, code)
    assert cause in response.json()["detail"]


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
        with pytest.raises(UnsupportedImageError):
            client.predict(b"words")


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
        ({"json": {"url": "photo.jpg"}}, 415, "unsupported_image", "JPEG, PNG"),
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
        ("camera_heading_deg=90", "needs hfov_deg"),
        ("hfov=60", "hfov"),  # a typo must not pass for a long lens
    ],
)
def test_a_bad_query_gets_a_problem_that_names_the_cause(http, query, cause):
    assert_problem(http.post(f"/v1/predict?{query}", content=PHOTO), 422, "invalid_request", cause)


def start_upload(http, length):
    connection = socket.create_connection((http.base_url.host, http.base_url.port), timeout=30)
    connection.sendall(f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode())
    return connection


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


def test_a_full_service_refuses_at_once_and_recovers_when_a_client_hangs_up():
    with serving("--max-requests", 1) as (_, http):
        with start_upload(http, len(PHOTO)):
            wait_until(lambda: http.post("/v1/predict", content=b"x").status_code == 503)
            assert http.post("/v1/predict", content=b"x").headers["retry-after"] == "1"
            assert http.get("/health/ready").status_code == 200
        wait_until(lambda: http.post("/v1/predict", content=PHOTO).status_code == 200)


def test_sigterm_finishes_an_accepted_request():
    with serving() as (process, http), start_upload(http, len(PHOTO)) as connection:
        connection.sendall(PHOTO[:100])
        http.get("/health/live")  # by its answer, the upload has been seen
        process.send_signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(http.base_url.port))
        connection.sendall(PHOTO[100:])
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        process.wait(30)


def test_an_api_key_guards_the_model_but_not_the_probes():
    with serving(AIRPOSE_API_KEY="sesame") as (_, http):
        assert_problem(http.get("/v1/model"), 401, "unauthorized", "Bearer")
        assert http.get("/health/live").status_code == 200
        with Client(str(http.base_url), "wrong") as client, pytest.raises(UnauthorizedError):
            client.predict(PHOTO)
        with Client(str(http.base_url), "sesame") as client:
            assert client.predict(PHOTO).aircraft


def test_an_open_address_needs_a_key():
    done = airpose("serve", "--host", "0.0.0.0", check=False)
    assert done.returncode == 1
    assert "AIRPOSE_API_KEY" in done.stderr


def test_a_request_past_its_deadline_gets_a_503():
    with serving("--deadline", 0.001) as (_, http):
        reply = http.post("/v1/predict/batch", files=[("image", PHOTO)] * 50)
        assert_problem(reply, 503, "overloaded", "no result within")
        assert http.get("/health/live").status_code == 200
