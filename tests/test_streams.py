import asyncio
import json
import threading
from contextlib import ExitStack

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from airpose_service.live.events import Events
from airpose_service.telemetry.metrics import Metrics
from conftest import PHOTO, metric, serving, socket_url


def answer(stream, *messages):
    for message in messages:
        stream.send(message)
    return json.loads(stream.recv(60))


def test_a_live_stream_drops_old_frames_and_a_file_loses_none(http):
    numbers = {}
    before = metric(http, "airpose_dropped_frames_total", reason="superseded")
    for live in ("true", "false"):
        with connect(socket_url(http, f"burst-{live}?live={live}"), max_queue=None) as stream:
            numbers[live] = [answer(stream, *[PHOTO] * 40)["frame"]]
            while numbers[live][-1] < 39:
                numbers[live].append(answer(stream)["frame"])
    assert numbers["false"] == list(range(40))
    assert 0 < metric(http, "airpose_dropped_frames_total", reason="superseded") - before == 40 - len(numbers["true"])


def test_a_text_message_sets_the_time_and_camera_of_the_frames_after_it(http):
    with connect(socket_url(http, "tower?hfov_deg=60")) as stream:
        first = answer(stream, '{"captured_at": "2026-05-01T12:00:00+02:00"}', PHOTO)
        second = answer(stream, '{"captured_at": "2026-05-01T10:00:00.04Z", "camera_heading_deg": 90}', PHOTO)
    assert (first["stream"], first["captured_at"], second["time_s"]) == ("tower", "2026-05-01T10:00:00Z", 0.04)
    assert all(aircraft["world_attitude"] is aircraft["bearing_deg"] is None for aircraft in first["aircraft"])
    assert {a["track_id"] for a in first["aircraft"]} == {a["track_id"] for a in second["aircraft"]} == {1, 2, 3}
    for aircraft in second["aircraft"]:
        assert (aircraft["bearing_deg"] > 90) == (
            aircraft["box"]["x1"] + aircraft["box"]["x2"] > first["image"]["width"]
        )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"words", "not an image"),
        (PHOTO[:3000], "truncated"),
        ("[1]", "JSON object"),
        ("[" * 100_000, "JSON object"),
        ('{"hfov": 3}', "hfov"),
        ('{"camera_heading_deg": 3}', "needs hfov_deg"),
        ('{"captured_at": "2026-05-01T12:00:00"}', "timezone"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_a_bad_message_costs_only_itself(http, message, cause):
    with connect(socket_url(http, "bad")) as stream:
        assert cause in answer(stream, message)["error"]["detail"]
        assert len(answer(stream, PHOTO)["aircraft"]) == 3


def test_a_name_in_use_a_bad_option_and_one_stream_too_many_are_refused():
    with serving("--max-streams", 1) as (_, http), connect(socket_url(http, "one")):
        for path, status in [("one", 409), ("two", 503), ("two?hfov_deg=200", 422), ("a%22b", 422)]:
            with pytest.raises(InvalidStatus) as refusal, connect(socket_url(http, path)):
                pass
            assert json.loads(refusal.value.response.body)["status"] == status


def test_listeners_get_their_streams(http):
    with ExitStack() as stack:
        every, one = (
            stack.enter_context(http.stream("GET", f"/v1/events{query}")).iter_lines() for query in ("", "?stream=b")
        )
        assert next(every) == next(one) == ": listening"
        a, b = (stack.enter_context(connect(socket_url(http, name))) for name in "ab")
        sent = [answer(a, PHOTO), answer(b, PHOTO)]
        every, one = ((json.loads(line[5:]) for line in lines if line.startswith("data:")) for lines in (every, one))
        assert [next(every), next(every), next(one)] == [*sent, sent[1]]


def test_a_slow_listener_misses_the_oldest_results():
    async def heard():
        events = Events(Metrics())
        listening = events.listen(None, picture_side=0)
        await anext(listening)
        for number in range(1000):
            events.publish("a", str(number), {})
        return [int(line[5:]) for line in (await anext(listening)).split(b"\n\n") if line]

    assert asyncio.run(heard()) == list(range(744, 1000))


def test_a_name_can_be_opened_again_while_its_close_is_on_the_way(http):
    with connect(socket_url(http, "again")) as first:
        threading.Timer(0.3, first.close).start()
        with connect(socket_url(http, "again")) as second:
            assert answer(second, PHOTO)["frame"] == 0
