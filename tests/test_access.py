import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from airpose.errors import UnauthorizedError
from airpose_client import Client
from conftest import PHOTO, airpose, assert_problem, serving, socket_url, wait_until

KEY = "open sesame/é"
BEARER = {"Authorization": f"Bearer {KEY}".encode()}
FRIEND, STRANGER = "https://tower.example", "https://stranger.example"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "service.log"


@pytest.fixture(scope="module")
def guarded(log):
    with serving(
        log=log, AIRPOSE_API_KEY=KEY + "\n", AIRPOSE_ALLOW_ORIGIN="HTTPS://Tower.example:443/,http://b:81"
    ) as (_, http):
        yield http


def handshake(http, path, **options):
    try:
        with connect(socket_url(http, path), **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def test_every_call_under_v1_needs_the_key_and_the_probes_do_not(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    calls = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert len(calls) == 11
    for method, path in calls:
        assert_problem(guarded.request(method, path), 401, "unauthorized", "Bearer")
        assert paths[path][method]["security"]
    assert handshake(guarded, "a") == 401
    assert [guarded.get(path).status_code for path in ("/", "/health/live", "/metrics")] == [200] * 3


def test_the_client_sends_the_key_on_calls_and_streams(guarded):
    with Client(str(guarded.base_url), KEY) as client, client.stream("a") as stream:
        assert client.predict(PHOTO).aircraft and stream.track(PHOTO).frame == 0
    with Client(str(guarded.base_url), "wrong") as client:
        for call in (lambda: client.predict(PHOTO), client.stream("b").__enter__, lambda: next(client.events())):
            with pytest.raises(UnauthorizedError):
                call()


def test_a_ticket_opens_one_stream_or_listener_and_nothing_else(guarded):
    first, second = (guarded.post("/v1/tickets", headers=BEARER).json()["ticket"] for _ in range(2))
    assert guarded.post(f"/v1/tickets?ticket={first}").status_code == 401
    assert [handshake(guarded, f"{name}?ticket={first}") for name in "cd"] == [101, 401]
    with guarded.stream("GET", f"/v1/events?ticket={second}") as events:
        assert events.status_code == 200


def test_only_listed_origins_and_its_own_may_call_from_a_page(guarded, http):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for service, origin, allowed in [(guarded, FRIEND, True), (guarded, STRANGER, False), (http, FRIEND, False)]:
        reply = service.options("/v1/predict", headers=asking | {"Origin": origin})
        assert (reply.headers.get("access-control-allow-origin") == origin) == allowed
        ticket = service.post("/v1/tickets", headers=BEARER).json()["ticket"]
        assert handshake(service, f"e?ticket={ticket}", origin=origin) == (101 if allowed else 403)
    assert handshake(http, "f", origin=str(http.base_url).rstrip("/")) == 101


@pytest.mark.parametrize(
    ("host", "status"),
    [("stranger.example", 403), ("1.2.3.4.stranger.example:80", 403), ("localhost:80", 200), ("[::1]", 200)],
)
def test_without_a_key_a_sites_own_name_does_not_reach_the_streams(http, host, status):
    assert http.get("/v1/streams", headers={"Host": host}).status_code == status


def test_the_log_is_json_with_request_ids_and_never_the_key(guarded, log):
    guarded.get("/v1/model", params={"key": KEY})
    assert handshake(guarded, "g?key=open%20sesame/%C3%A9") == 401
    guarded.post("/v1/predict", content=b"x", headers=BEARER | {"X-Request-ID": "last-one"})
    wait_until(lambda: "last-one" in log.read_text())
    entry = next(line for line in map(json.loads, log.read_text().splitlines()) if line["request_id"] == "last-one")
    assert (entry["route"], entry["status"]) == ("/v1/predict", 415)
    assert "sesame" not in log.read_text()


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--host", "0.0.0.0"], "AIRPOSE_API_KEY"), (["--allow-origin", "*"], "no origin")]
)
def test_an_unsafe_setting_is_refused_at_the_start(flags, cause):
    done = airpose("serve", *flags, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
