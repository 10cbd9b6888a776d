"""The page, in a real Chromium."""

import csv
import io
import json
import os
import re
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from airpose.conversions import to_rows
from airpose.imaging.images import load_image
from airpose.video.writing import video_writer
from airpose_client import Client
from conftest import PHOTO, SAMPLE, free_port, program, serving

KEY = "sésame"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), chromium_sandbox=os.geteuid() != 0)


@contextmanager
def visiting(browser, http):
    url, page, faults = str(http.base_url), browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith((url, "blob:", "data:")) or faults.append(request.url))
    page.on("websocket", lambda socket: "same" in socket.url and faults.append(socket.url))
    page.goto(url)
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(browser, http):
    """With the sample showing."""
    with visiting(browser, http) as own:
        expect(own.get_by_role("radio")).to_have_count(3)
        yield own


@pytest.fixture(scope="module")
def long_video(flight, tmp_path_factory):
    with video_writer(path := tmp_path_factory.mktemp("video") / "slow.mp4") as write:
        for number, image in enumerate(flight):
            write(load_image(image.path), number / 10)
    return path


@contextmanager
def sending(http, name, **camera):
    stopped = threading.Event()

    def send():
        with Client(str(http.base_url)) as client, client.stream(name, **camera) as stream:
            while not stopped.wait(0.1):
                stream.track(PHOTO)

    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def upload(page, *files):
    page.set_input_files("#file", [{"name": name, "mimeType": "", "buffer": content} for name, content in files])


def reading(page, name):
    return page.locator(f"[data-reading={name}]")


def set_lens(page, **fields):
    page.get_by_role("button", name="Key and lens").click()
    for name, value in fields.items():
        page.locator(f"[name={name}]").fill(str(value))


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name, exact=True).click()
    return download.value.path().read_bytes()


def canvas(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("#picture").screenshot())).convert("RGB"), int)


def expect_no_claims(page):
    expect(page.locator("#list")).to_be_empty()
    expect(reading(page, "Pitch")).to_have_text("\N{EN DASH}")
    expect(page.get_by_role("status")).not_to_contain_text("aircraft")


def test_a_missing_key_and_a_wrong_one_are_told_apart(browser, flight_video):
    with serving(AIRPOSE_API_KEY=KEY) as (_, http), visiting(browser, http) as page:
        for complaint, key in (("needs its API key", "open"), ("That key is wrong", KEY)):
            expect(page.get_by_role("alert")).to_contain_text(complaint)
            page.get_by_role("button", name="Key and lens").press("Enter")
            page.keyboard.press("Control+a")
            page.keyboard.type(key + "\n")
        expect(page.get_by_role("radio")).to_have_count(3)
        page.set_input_files("#file", flight_video)
        expect(page.get_by_role("radio")).to_have_count(1)


def test_the_arrow_keys_choose_an_aircraft_and_the_words_and_instruments_follow(page, estimator):
    page.get_by_role("radio").first.press("ArrowDown")
    aircraft = estimator.predict(PHOTO).aircraft[1]
    expect(reading(page, "Yaw")).to_contain_text(f"{aircraft.attitude.yaw_deg:z.0f}° ±".replace("-", "\N{MINUS SIGN}"))
    expect(page.locator("#list label:has(:checked)")).to_contain_text(aircraft.view)
    expect(page.get_by_role("radio").nth(1)).to_be_focused()
    assert page.locator(".airframe polygon").count() > 20


def test_the_lens_applies_only_when_it_is_whole_and_confirmed_and_never_to_the_sample(page):
    set_lens(page, camera_heading_deg=90)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("[name=hfov_deg] + small")).to_have_text("A heading needs this too.")
    page.locator("[name=hfov_deg]").fill("40")
    page.get_by_role("button", name="Apply").click()
    for leave in (lambda: page.keyboard.press("Escape"), page.get_by_role("button", name="Cancel").click):
        set_lens(page, camera_heading_deg=200)
        leave()
    page.reload()
    expect(reading(page, "Yaw")).to_contain_text("°")
    upload(page, ("mine.jpg", PHOTO))
    expect(reading(page, "Heading")).to_contain_text("°")
    aircraft = json.loads(saved(page, "JSON"))["aircraft"][0]
    assert (aircraft["world_attitude"]["heading_deg"] - aircraft["attitude"]["yaw_deg"]) % 360 == pytest.approx(
        90, 0.01
    )


def test_several_photos_give_a_strip_and_every_format_is_shown_as_the_service_reads_it(page):
    tiff, webp, turned = io.BytesIO(), io.BytesIO(), Image.Exif()
    turned[0x0112] = 6
    Image.open(SAMPLE).save(tiff, "TIFF")
    Image.open(SAMPLE).rotate(90, expand=True).save(webp, "WEBP", exif=turned, lossless=True)
    upload(page, ("a.jpg", PHOTO), ("b.tif", tiff.getvalue()), ("c.webp", webp.getvalue()), ("<b>.jpg", b"words"))
    expect(tiles := page.locator("#strip button")).to_have_text([*["3 aircraft"] * 3, "<b>.jpgNot read"])
    shown = canvas(page)
    for index, name in ((1, "b.tif"), (2, "c.webp")):
        tiles.nth(index).click()
        expect(page.get_by_role("status")).to_have_text(f"{name}: 3 aircraft")
        assert abs(canvas(page) - shown).mean() < 2
    tiles.nth(3).click()
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    expect_no_claims(page)


def test_the_last_choice_wins_and_nothing_is_claimed_while_waiting(page):
    held = []
    page.route("**/sample.jpg", lambda route: held.append(route))
    page.get_by_role("button", name="Sample").click()
    expect_no_claims(page)
    upload(page, ("mine.jpg", PHOTO))
    expect(page.get_by_role("status")).to_have_text("mine.jpg: 3 aircraft")
    with page.expect_response("**/v1/predict"):
        held[0].continue_()
    page.wait_for_timeout(200)
    expect(page.get_by_role("status")).to_have_text("mine.jpg: 3 aircraft")


def test_what_is_saved_matches_the_command_lines(page, estimator):
    upload(page, ("=cmd.jpg", PHOTO))
    expect(page.get_by_role("status")).to_have_text("=cmd.jpg: 3 aircraft")
    rows = list(csv.DictReader(io.StringIO(saved(page, "CSV").decode("utf-8-sig"))))
    for row, own in zip(rows, to_rows(estimator.predict(PHOTO)), strict=True):
        assert row.pop("file") == "'=cmd.jpg"
        assert {name for name, cell in row.items() if cell} == {name for name in own if own[name] is not None}
        assert float(row["yaw_deg"]) == pytest.approx(own["yaw_deg"], abs=0.05)
    picture, original = load_image(saved(page, "Picture")), load_image(SAMPLE)
    assert 0.002 < (abs(picture.astype(int) - original).max(-1) > 60).mean() < 0.2


def test_zooming_follows_the_chosen_aircraft_and_a_click_still_picks_it(page):
    whole = canvas(page)
    page.get_by_role("radio").nth(2).check()
    page.get_by_role("button", name="Follow").click()
    for _ in range(3):
        page.get_by_role("button", name="Zoom in").click()
    page.locator("#picture").press("ArrowLeft")  # lets go of it
    page.get_by_role("radio").first.check()
    assert abs(canvas(page) - whole).mean() > 5
    page.locator("#picture").click()
    expect(page.get_by_role("radio").nth(2)).to_be_checked()


def test_tags_cover_no_aircraft_and_angles_wrap(page):
    script = """async () => {
      const [{ claim }, { turn }] = await Promise.all(["overlay", "words"].map(own => import(`./static/${own}.js`)));
      const [cornered, filling, stage] = [[0, 0, 30, 10], [0, 0, 100, 100], [0, 0, 100, 100]];
      const tags = [cornered, filling].map(box => claim(box, [50, 20], stage, [box]));
      return [...tags, turn(359.7, true), turn(199, false)];
    }"""
    assert page.evaluate(script) == [[0, 15], None, "0°", "\N{MINUS SIGN}161°"]


def test_a_video_can_be_sought_replayed_and_given_a_lens(page, flight_video):
    page.set_input_files("#file", flight_video)
    page.get_by_role("button", name="Replay").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.get_by_role("button", name="Replay")).to_be_visible()
    assert {own["track_id"] for result in json.loads(saved(page, "JSON")) for own in result["aircraft"]} == {1}
    assert "L" in page.locator(".curve.turn").get_attribute("d")
    page.locator("#plot svg").click()
    expect(page.locator("#time")).to_have_text(re.compile(r"0:0(0\.[3-9]|1\.0) /"))
    set_lens(page, hfov_deg=40, camera_heading_deg=200)
    page.get_by_role("button", name="Apply").click()
    expect(reading(page, "Heading")).to_contain_text("°")
    expect(page.locator("#history .turn").first).to_have_text("Heading")
    upload(page, ("recording.ts", b"G" * 999))
    expect(page.get_by_role("alert")).to_contain_text("cannot play")
    expect_no_claims(page)


def test_a_video_goes_on_after_the_service_has_restarted(browser, long_video):
    with serving() as (process, http), visiting(browser, http) as page:
        page.set_input_files("#file", long_video)
        expect(page.get_by_role("status")).to_have_text("slow.mp4: 1 aircraft")
        process.kill()
        expect(page.get_by_role("alert")).to_contain_text("The service has not answered since")
        page.wait_for_timeout(7000)  # longer than the video
        expect(page.get_by_role("button", name="Pause")).to_be_visible()
        with serving(port=http.base_url.port):
            expect(page.get_by_role("button", name="Replay")).to_be_visible()
            expect(page.get_by_role("alert")).to_be_hidden()
        assert np.diff([own["time_s"] for own in json.loads(saved(page, "JSON"))]).max() < 3


def test_a_camera_is_watched_across_a_reload_and_stops_looking_live_when_it_stops(page, http):
    with sending(http, "upload-1", hfov_deg=40, camera_heading_deg=90):
        page.get_by_label("Live camera").select_option("upload-1")
        page.reload()
        expect(reading(page, "Bearing")).to_contain_text("°")
        expect(page.locator("#plan .ray")).to_have_count(3)
        expect(page.locator("#notices")).to_contain_text("is in view")
    expect(page.get_by_role("alert")).to_contain_text("Camera upload-1 has sent no picture since")
    expect_no_claims(page)
    expect(page.locator("#picture")).to_have_class("stale")
    page.get_by_label("Live camera").select_option("")
    expect(page.locator("#picture")).to_be_hidden()


def test_the_page_names_what_is_down_as_the_service_hangs_and_restarts(browser, tmp_path):
    (cameras := tmp_path / "cameras.toml").write_text(f'cameras.gate.url = "rtsp://127.0.0.1:{free_port()}/live"')
    with serving("--demo", "--cameras", cameras) as (process, http), visiting(browser, http) as page:
        expect(page.locator("#list")).to_contain_text("DEMO")
        expect(page.locator("#plan .tracked").first).to_be_visible()
        expect(page.locator("#health")).to_contain_text("The traffic feed is live")
        process.send_signal(signal.SIGSTOP)
        expect(page.get_by_role("alert")).to_contain_text("The service has not answered since")
        expect_no_claims(page)
        process.send_signal(signal.SIGCONT)
        expect(page.get_by_role("status")).to_contain_text("aircraft")
        page.get_by_label("Live camera").select_option("gate")
        expect(page.locator("#placeholder")).to_have_text("Offline")
        process.kill()
        expect(page.get_by_role("alert")).to_contain_text("The service has not answered since")
        with serving("--cameras", cameras, port=http.base_url.port):
            expect(page.get_by_role("alert")).to_contain_text("Camera gate is offline since")


@pytest.mark.parametrize(("width", "height"), [(320, 568), (740, 360)])
def test_it_fits_a_phone_and_its_cards_keep_their_places(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#stage").bounding_box()["height"] < height
    before = page.evaluate("document.documentElement.scrollHeight")
    upload(page, ("a name that is far longer than a phone is wide, and then some more of it.jpg", b"words"))
    expect(page.get_by_role("alert")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollHeight") == before


def test_the_api_page_works_behind_a_prefix_and_loads_nothing_from_elsewhere(browser, http):
    page, prefix, strays = browser.new_page(), str(http.base_url.join("/airpose/")), []

    def proxy(route):
        if route.request.url.startswith(prefix):
            route.fulfill(response=route.fetch(url=route.request.url.replace("/airpose/", "/", 1)))
        else:
            strays.append(route.request.url)
            route.abort()

    page.route("**/*", proxy)
    page.goto(f"{prefix}docs")
    page.get_by_text("/health/live").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
    assert strays == []
