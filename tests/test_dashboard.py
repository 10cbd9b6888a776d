"""The page, in a real Chromium."""

import os
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from airpose_client import Client
from conftest import PHOTO, program, serving

KEY = "sésame"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def url():
    with serving(AIRPOSE_API_KEY=KEY) as (_, http):
        yield str(http.base_url)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser, url):
    """With the key entered, by keyboard, and the sample showing."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith((url, "blob:", "data:")) or faults.append(request.url))
    page.on("websocket", lambda socket: "same" in socket.url and faults.append(socket.url))
    page.goto(url)
    expect(page.get_by_role("alert")).to_contain_text("needs its API key")
    page.get_by_role("button", name="Key and camera").press("Enter")
    page.keyboard.type(KEY + "\n")
    expect(page.get_by_role("radio")).to_have_count(3)
    yield page
    page.close()
    assert faults == []


def test_the_arrow_keys_choose_an_aircraft_and_the_instruments_follow(page, estimator):
    page.get_by_role("radio").first.press("ArrowDown")
    attitude = estimator.predict(PHOTO).aircraft[1].attitude
    expect(page.locator("#heading")).to_have_text(f"{attitude.yaw_deg:z.0f}°".replace("-", "\N{MINUS SIGN}"))
    expect(page.locator("#needle")).to_have_attribute("transform", f"rotate({attitude.yaw_deg})")
    assert page.locator("#airframe polygon").count() > 20


def test_a_bad_file_is_explained_and_its_name_stays_text(page):
    page.set_input_files("#file", {"name": "<img src=x>.jpg", "mimeType": "image/jpeg", "buffer": b"words"})
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    expect(page.get_by_role("status")).to_have_text("<img src=x>.jpg")


def test_a_video_is_tracked_and_plotted(page, flight_video):
    page.set_input_files("#file", flight_video)
    expect(page.get_by_role("button", name="Replay")).to_be_visible()
    expect(page.get_by_role("radio")).to_have_count(1)
    assert "L" in page.locator("#plot-yaw").get_attribute("d")


def test_a_live_camera_shows_with_its_heading(page, url):
    stopped = threading.Event()

    def send():
        with Client(url, KEY) as client, client.stream("tower", hfov_deg=40, camera_heading_deg=90) as stream:
            while not stopped.wait(0.1):
                stream.track(PHOTO)

    threading.Thread(target=send).start()
    try:
        page.get_by_label("Live camera").select_option("tower")
        expect(page.locator("#remark")).to_contain_text("Bearing")
        expect(page.locator("#heading-name")).to_have_text("Heading")
    finally:
        stopped.set()


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#picture").bounding_box()["width"] > 320


def test_the_api_page_works_behind_a_prefix_and_loads_nothing_from_elsewhere(browser, url):
    page, prefix, strays = browser.new_page(), f"{url.rstrip('/')}/airpose/", []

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
