"""Traffic, matching and alerts. Most of these track a made-up flight's exact boxes, with no network."""

import json
import math
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given

import airpose_service
from airpose import Options
from airpose.errors import InvalidRequestError
from airpose.geometry import camera, rotations
from airpose.imaging.images import load_image
from airpose.pipeline.attitudes import Reading, attitude_fields
from airpose.results import Aircraft, ImageSize
from airpose.world import traffic as traffic_module
from airpose.world.feed import Document, Recording, read_document
from airpose.world.flights import flight_at, offsets_of, place_of
from airpose.world.observer import Observer
from airpose.world.replay import Replay
from airpose.world.rules import Rule
from airpose.world.traffic import Traffic
from airpose.world.traffic_calibration import from_traffic
from airpose_models.rendering.flight_paths import FlightPath, feed_of
from conftest import SAMPLE, airpose
from strategies import generators

DEMO = Path(airpose_service.__file__).parent / "demo"
SIZE, START, FPS, EXTENT_M = (1280, 720), 1.7e9, 5, 38
PLACE = {"camera_latitude_deg": 52, "camera_longitude_deg": 5, "camera_altitude_m": 30}
CAMERA = Options(hfov_deg=26, camera_heading_deg=0, camera_pitch_deg=2, **PLACE)
FRAME = load_image(SAMPLE)


def straight(start, velocity, address="abc123", delay_s=0):
    times = np.arange(-120, 140, 0.25)
    return FlightPath(address, START + times + delay_s, start + np.outer(times, velocity), crab_deg=-6)


def crossing(**more):
    return straight([1800, -380, -110], [0, 70, 3], **more)


def head_on(**more):
    return straight([3600, 200, -190], [-70, 0, 3], **more)


def traffic_of(*paths, change=lambda aircraft, now: aircraft):
    traffic = Traffic()
    for path in paths:
        for document in feed_of([path], CAMERA.place, np.random.default_rng(1)):
            changed = [change(aircraft, document["now"] - START) for aircraft in document["aircraft"]]
            traffic.add(Document.model_validate(document | {"aircraft": changed}))
    return traffic


@pytest.fixture(scope="module")
def watch(estimator):
    """Shows an observer a flight as the true camera sees it, and gives the tracked aircraft and the notices."""
    real, lens = estimator.predict(SAMPLE), camera.Lens.of(CAMERA, SIZE)
    pointing = camera.world_from_camera(CAMERA)

    def seen(path, time, rng, tilt, shrinking):
        place, _, attitude = path.at(time)
        pixel = lens.pixels(place @ rotations.to_matrix(pointing)) + rng.normal(0, 0.3, 2)
        extent_px = EXTENT_M / np.linalg.norm(place) / lens.angle_of(1, pixel) * rng.normal(shrinking, 0.01)
        from_sight = lens.camera_from_sight(pixel)
        attitude = rotations.compose(attitude, rotations.from_euler(np.radians(tilt)))
        in_sight = rotations.compose(rotations.inverse(rotations.compose(pointing, from_sight)), attitude)
        [fields] = attitude_fields(np.array([[in_sight] * 2]), [Reading(9, (4, 2, 6), 0)], [(from_sight, None)])
        reach = extent_px * np.array([0.5, 0.15])
        box = dict(zip(("x1", "y1", "x2", "y2"), [*(pixel - reach), *(pixel + reach)], strict=True))
        changes = {"box": box, "extent_px": extent_px, "size": {"label": "large", "score": 0.9}, "score": 0.9}
        return Aircraft.model_validate(vars(real.aircraft[0]) | fields | changes)

    def run(path, traffic=None, rules=(), heading_error=0, clock_error=0, tilt=lambda _: (0, 0, 0), size=lambda _: 1):
        observer, rng, tracked, notices = Observer("tower", traffic, rules), np.random.default_rng(0), [], []
        options = CAMERA.model_copy(update={"camera_heading_deg": heading_error})
        for frame, time_s in enumerate(np.arange(0, 10, 1 / FPS).tolist()):
            observer.guidance(time_s)
            aircraft, image = (
                [seen(path, START + time_s, rng, tilt(time_s), size(time_s))],
                ImageSize(width=SIZE[0], height=SIZE[1]),
            )
            found = real.model_copy(update={"aircraft": aircraft, "image": image})
            result, new = observer.update(found, FRAME, options, frame, time_s, START + time_s + clock_error)
            tracked, notices = tracked + result.aircraft, notices + new
        return tracked, notices + observer.finish()

    return run


@pytest.mark.parametrize("flight", [crossing, head_on])
@pytest.mark.parametrize("sign", [-1, 1])
def test_an_aircraft_gets_its_own_identity_and_never_that_of_one_ahead_or_behind(watch, flight, sign):
    others = flight(address="aaaaaa", delay_s=70), flight(address="bbbbbb", delay_s=-70)
    errors = {"heading_error": 2 * sign, "clock_error": sign}
    tracked, _ = watch(flight(), traffic_of(flight(), *others), **errors)
    names = [aircraft.identity and aircraft.identity.icao24 for aircraft in tracked]
    assert set(names) == {None, "abc123"}
    assert set(names[(2 if flight is crossing else 4) * FPS :]) == {"abc123"}
    assert tracked[-1].position.source == "traffic"
    assert tracked[-1].position.range_m == pytest.approx(np.linalg.norm(flight().at(START + 9.8)[0]), rel=0.05)
    assert not any(aircraft.identity for aircraft in watch(flight(), traffic_of(*others), **errors)[0])


def test_an_identity_outlasts_a_box_that_loses_the_wings(watch):
    tracked, _ = watch(head_on(), traffic_of(head_on()), size=lambda time_s: np.interp(time_s, [5, 9], [1, 0.6]))
    assert all(aircraft.identity for aircraft in tracked[4 * FPS :])


def test_two_aircraft_that_both_fit_leave_it_anonymous(watch):
    tracked, _ = watch(crossing(), traffic_of(crossing(), crossing(address="aaaaaa", delay_s=0.3)))
    assert not any(aircraft.identity for aircraft in tracked)


FLAWS = {
    "wild altitudes": lambda own, now: own | ({"alt_baro": 36000} if now % 7 < 3 else {}),
    "no speeds": lambda own, now: {key: own[key] for key in ("hex", "lat", "lon", "alt_baro", "seen_pos")},
    "gaps": lambda own, now: {"hex": own["hex"]} if now % 8 > 3 else own,
    "no altitude": lambda own, now: own | {"alt_baro": None},
    "odd fields": lambda own, now: own | {"flight": 7, "type": "adsb_icao", "mlat": []},
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_feed_still_names_the_aircraft_and_gives_its_height_and_crab(watch, flaw):
    last = watch(crossing(), traffic_of(crossing(), change=FLAWS[flaw]))[0][-1]
    true = place_of(crossing().at(START + 9.8)[0], CAMERA.place)
    assert last.identity.icao24 == "abc123"
    assert last.position.altitude_m == pytest.approx(true.altitude_m, abs=15)
    assert last.crab_deg == pytest.approx(-6, abs=3)


def test_without_traffic_the_position_comes_from_the_size(watch):
    last = watch(crossing())[0][-1]
    position, true = last.position, crossing().at(START + 9.8)[0]
    offset = offsets_of(position.latitude_deg, position.longitude_deg, position.altitude_m, CAMERA.place)
    assert (last.identity, last.crab_deg, position.source) == (None, None, "size")
    assert np.linalg.norm(offset - true) < 0.15 * np.linalg.norm(true)


def alerts(notices):
    return [(notice.rule, round(notice.at.timestamp() - START, 1)) for notice in notices if notice.kind == "alert"]


def test_an_alert_needs_its_time_and_a_margin_over_that_angles_uncertainty_and_fires_once(watch):
    rules = [Rule(name=f"over {limit}", bank_over_deg=limit, for_s=2) for limit in (10, 28)]
    _, notices = watch(crossing(), rules=rules, tilt=lambda time_s: (0, 0, 28 * (time_s < 1 or time_s > 4)))
    [(name, at)] = alerts(notices)
    assert (name, 6 <= at <= 7) == ("over 10", True)


def corners(*offsets):
    return [place_of(np.array([*own, 0.0]), CAMERA.place)[:2] for own in offsets]


@pytest.mark.parametrize(
    ("condition", "fires"),
    [
        ({"heading_outside_deg": (350, 20)}, True),
        ({"heading_outside_deg": (350, 100)}, False),
        ({"pitch_outside_deg": (10, 20)}, True),
        ({"pitch_outside_deg": (-5, 2)}, False),
        ({"zone_px": [(640, 0), (1280, 0), (1280, 720), (640, 720)]}, True),
        ({"zone_px": [(0, 600), (1280, 600), (640, 720)]}, False),
        ({"zone": corners((1600, 0), (2000, 0), (2000, 400), (1600, 400))}, True),
        ({"zone": corners((600, 0), (1000, 0), (1000, 400), (600, 400))}, False),
        ({"heading_outside_deg": (350, 20), "no_identity": True}, False),
    ],
)
def test_each_condition(watch, condition, fires):
    assert len(alerts(watch(crossing(), traffic_of(crossing()), [Rule(name="a", **condition)])[1])) == fires


def test_an_aircraft_that_the_feed_lacks_sets_off_an_alert_and_a_dead_feed_does_not(watch):
    rules = [Rule(name="silent", no_identity=True)]
    assert len(alerts(watch(crossing(), traffic_of(head_on(delay_s=60)), rules)[1])) == 1
    assert alerts(watch(crossing(), Traffic(), rules)[1]) == []


def test_a_track_starts_and_ends_with_a_summary(watch):
    started, ended = watch(crossing(), traffic_of(crossing()))[1]
    summary = ended.summary
    assert (started.kind, started.at, ended.kind) == (
        "track_started",
        datetime.fromtimestamp(START, UTC),
        "track_ended",
    )
    assert (summary.identity.callsign, summary.duration_s, summary.frames) == ("DEMO1", 9.8, 50)
    assert (summary.heading_deg.low, summary.heading_deg.high) == pytest.approx((84, 84), abs=1.5)
    assert summary.picture.startswith("data:image/jpeg;base64,/9j/")


def test_passing_traffic_gives_a_cameras_orientation_and_lens(watch, tmp_path):
    paths = [
        crossing(),
        straight([900, 200, -40], [10, -60, 0], "aaaaaa", delay_s=20),
        straight([4000, 700, -400], [-20, -90, 4], "bbbbbb", delay_s=40),
        straight([2500, -500, 17], [-30, 50, 0], "cccccc", delay_s=60),
    ]
    documents = [document for path in paths for document in feed_of([path], CAMERA.place, np.random.default_rng(0))]
    (tmp_path / "feed").write_text("\n".join(map(json.dumps, documents)))
    results = [
        SimpleNamespace(
            image=ImageSize(width=SIZE[0], height=SIZE[1]),
            time_s=20 * number + frame / FPS,
            aircraft=[aircraft.model_copy(update={"track_id": number})],
        )
        for number, path in enumerate(paths)
        for frame, aircraft in enumerate(watch(replace(path, times=path.times - 20 * number))[0])
    ]
    fit = from_traffic(results, Replay(tmp_path / "feed", START + 1), START + 1, CAMERA.place, 7, None)
    assert math.remainder(fit.camera_heading_deg, 360) == pytest.approx(0, abs=0.5)
    assert (fit.camera_pitch_deg, fit.hfov_deg) == (pytest.approx(2, abs=1), pytest.approx(26, abs=1.5))


@given(generators)
def test_a_flight_is_found_between_stale_and_late_places(rng):
    path = straight(rng.uniform(-3000, 3000, 3) * [1, 1, 0] - [0, 0, 300], rng.uniform(-90, 90, 3) * [1, 1, 0])
    traffic, held = Traffic(), None
    for document in feed_of([FlightPath("abc123", path.times[400:560], path.places[400:560])], CAMERA.place, rng):
        [aircraft] = document["aircraft"]
        held = aircraft if held is None or rng.random() < 0.6 else held | {"seen_pos": None}
        traffic.add(Document.model_validate(document | {"aircraft": [held]}))
    [heard] = traffic.near(CAMERA.place, START + 5)
    assert math.dist(flight_at(heard.reports, START + 5, CAMERA.place).place[:2], path.at(START + 5)[0][:2]) < 60


def test_the_oldest_reports_go_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(traffic_module, "_MAX_REPORTS", 200)
    traffic = traffic_of(crossing(), crossing(address="aaaaaa"))
    assert [heard.address for heard in traffic.near(CAMERA.place, START)] == ["aaaaaa"]


def test_an_aircraft_that_cannot_be_read_costs_only_itself():
    listed = [{"hex": "~4B1803", "alt_baro": "ground"}, {"hex": "abc123", "lat": 400}, {"lat": 1}, 7]
    document = read_document(b"\xef\xbb\xbf" + json.dumps({"now": 1, "aircraft": listed}).encode())
    assert [aircraft.hex for aircraft in document.aircraft] == ["~4B1803"]


def test_a_recording_may_be_out_of_order_and_cut_short(tmp_path, caplog):
    lines = [json.dumps({"now": now, "aircraft": []}) for now in (3, 1, 2)]
    (tmp_path / "feed").write_bytes("\r\n".join([*lines, "", lines[0][:12]]).encode("utf-8-sig"))
    assert [document.now for document in Recording(tmp_path / "feed").between(1, 3)] == [1, 2]
    assert "line 5" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (json.dumps({"now": 1, "aircraft": []}, indent=1).encode(), "on one line"),
        (json.dumps({"now": 1, "aircraft": []}).encode("utf-16"), "UTF-16"),
    ],
)
def test_a_recording_that_cannot_be_read_says_why(tmp_path, content, cause):
    (tmp_path / "feed").write_bytes(content)
    with pytest.raises(InvalidRequestError, match=cause):
        Recording(tmp_path / "feed")


def flags(**options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


DEMO_FLAGS = [
    "--traffic",
    DEMO / "traffic.jsonl",
    *flags(**PLACE, hfov_deg=26, camera_heading_deg=252, camera_pitch_deg=4.5),
]


def test_the_command_names_the_airliner_of_a_rendered_video_and_not_the_other(tmp_path):
    start = "--start-time=2027-01-01T13:00:01+01:00"
    table = airpose("track", DEMO / "tower.mp4", start, *DEMO_FLAGS, "--notices", tmp_path / "notices").stdout
    notices = [json.loads(line) for line in (tmp_path / "notices").read_text().splitlines()]
    names = [own["summary"]["identity"] for own in notices if own["summary"] and own["summary"]["duration_s"] > 3]
    assert names == [None, {"icao24": "f00001", "callsign": "DEMO1", "type": "A320"}]
    assert "DEMO1" in table


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (DEMO_FLAGS, "start time"),
        ([*DEMO_FLAGS, "--start-time=2027-01-01T12:00:00"], "zone"),
        ([*DEMO_FLAGS, "--start-time=2027-01-01T13:00:00Z"], "runs from 2027-01-01T11:59"),
        ([*DEMO_FLAGS[:2], "--start-time=2027-01-01T12:00:00Z"], "place"),
    ],
)
def test_traffic_that_could_name_nothing_is_refused(arguments, cause):
    assert cause in airpose("track", DEMO / "tower.mp4", *arguments, check=False).stderr


def test_a_towers_video_is_rendered_along_a_recorded_feed_where_its_truth_says(estimator, tmp_path):
    start = "--start-time=2027-01-01T12:00:12Z"
    airpose("render", "--kind=tower", "--count=2", "--size", 1280, 720, "--out", tmp_path, start, *DEMO_FLAGS)
    [true] = json.loads((tmp_path / "truth.jsonl").read_text().splitlines()[-1])["aircraft"]
    tracked = json.loads(airpose("track", tmp_path / "tower.mp4", "--json", *DEMO_FLAGS[2:]).stdout.splitlines()[-1])
    assert list(tracked["aircraft"][0]["box"].values()) == pytest.approx(true["box_xyxy"], abs=8)
    assert (true["icao24"], true["range_m"]) == ("f00001", pytest.approx(1205, abs=40))
