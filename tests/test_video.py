"""Videos as cameras and editors write them, and the command that tracks them."""

import gc
import json
import signal
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from airpose.errors import InvalidVideoError
from airpose.geometry import rotations
from airpose.imaging.images import load_image
from airpose.video import track_video
from airpose.video.addresses import address_of
from airpose.video.reading import read_frames
from airpose.video.writing import video_writer
from conftest import SAMPLE, airpose, running

PICTURE = load_image(SAMPLE)[::4, ::4].copy()


def degrees_between(first, second):
    return np.degrees(rotations.angle_between(first, second))


def read_file(path):
    return read_frames(address_of(str(path)))


def encode(path, pixels=PICTURE, frames=30, prepare=lambda stream: None, codec="libx264"):
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, 30, {"g": "10", "bf": "2"})
        stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
        prepare(stream)
        for _ in range(frames):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        video.mux(stream.encode())
    return path


def shows_the_picture(pixels):
    return pixels.shape == PICTURE.shape and np.abs(pixels - PICTURE.astype(int)).mean() < 6


def test_the_command_prints_every_frame_of_a_flight_and_draws_it(flight, flight_video, tmp_path):
    drawn = tmp_path / "12:30.mp4"
    results = list(
        map(
            json.loads, airpose("track", flight_video, "--json", "--draw", drawn.name, cwd=tmp_path).stdout.splitlines()
        )
    )
    assert [(result["frame"], round(30 * result["time_s"])) for result in results] == [(n, n) for n in range(60)]
    assert {aircraft["track_id"] for result in results for aircraft in result["aircraft"]} == {1}
    found = [list(result["aircraft"][0]["attitude"]["quaternion"].values()) for result in results[2:]]
    assert np.median(degrees_between(found, [image.aircraft[0].attitude for image in flight[2:]])) < 12
    assert len(list(read_file(drawn))) == 60
    assert "identity" in airpose("track", drawn).stdout


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_uneven_frame_times_and_odd_sizes_are_kept(tmp_path, suffix):
    times = [0, 0.02, 0.5, 0.53, 1.4]
    with video_writer(tmp_path / f"a{suffix}") as write:
        for time_s in times:
            write(np.zeros((51, 75, 3), np.uint8), time_s)
    assert [frame.time_s for frame in read_file(tmp_path / f"a{suffix}")] == pytest.approx(times, abs=0.002)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_rotation_and_mirror_are_applied(tmp_path, turns, mirrored):
    stored = np.rot90(PICTURE[:, ::-1] if mirrored else PICTURE, -turns)
    path = encode(tmp_path / "a.mp4", stored, 1, lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored))
    assert shows_the_picture(next(read_file(path)).pixels())


def encode_interlaced(path, pictures, codec="libx264", first_field=0):
    """Each two pictures make the fields of one frame."""
    with av.open(path, "w") as video:
        order = "bb" if first_field else "tt"
        stream = video.add_stream(codec, 25, {"flags": "+ildct+ilme", "field_order": order, "b": "20M"})
        stream.codec_context.height, stream.codec_context.width = height, width = pictures[0].shape
        graph = av.filter.Graph()
        source = graph.add_buffer(width=width, height=height, format="yuv420p", time_base=Fraction(1, 25))
        graph.link_nodes(source, graph.add("setfield", "bff" if first_field else "tff"), graph.add("buffersink"))
        for number, (first, second) in enumerate(zip(pictures[::2], pictures[1::2], strict=True)):
            woven = np.where(np.arange(height)[:, None] % 2 == first_field, first, second)
            frame = av.VideoFrame.from_ndarray(np.dstack([woven] * 3), "rgb24").reformat(format="yuv420p")
            frame.pts = number
            graph.push(frame)
            video.mux(stream.encode(graph.pull()))
        video.mux(stream.encode())
    return path


def passing_bar(number, width=160):
    """Above it, still stripes of one line each, which a single field cannot show."""
    picture = np.full((96, width), 200, np.uint8)
    picture[:24:2], picture[40:80, 8 * number : 8 * number + 16] = 100, 30
    return picture


@pytest.mark.parametrize("first_field", [0, 1])
@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_interlaced_video_shows_no_comb_and_keeps_its_still_detail(tmp_path, codec, first_field):
    pictures = [passing_bar(number) for number in range(12)]
    frames = list(read_file(encode_interlaced(tmp_path / "a.ts", pictures, codec, first_field)))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(6) / 25, abs=0.002)
    for frame, picture in zip(frames, pictures[::2], strict=True):
        errors = np.abs(frame.pixels()[..., 1] - picture.astype(int))
        assert errors[44:76].max() < 30
        assert errors[:24].max() < 30 or frame.number == 0


def test_interlaced_recordings_of_two_sizes_may_be_joined(tmp_path):
    parts = [encode_interlaced(tmp_path / f"{width}.ts", [passing_bar(1, width)] * 4) for width in (160, 96)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert [frame.pixels().shape[1] for frame in read_file(tmp_path / "joined.ts")] == [160, 160, 96, 96]


def test_frames_are_freed_without_the_garbage_collector(tmp_path):
    path = encode(tmp_path / "a.mp4", prepare=lambda stream: stream.set_display_rotation(90))
    gc.collect()
    gc.disable()
    try:
        assert len([frame.pixels().shape for frame in read_file(path)]) == 30
        assert sum(type(thing) is av.VideoFrame for thing in gc.get_objects()) < 3
    finally:
        gc.enable()


def test_joined_recordings_keep_their_shape_and_their_time_rises(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    parts = encode(tmp_path / "a.ts"), encode(tmp_path / "b.ts", PICTURE[:, ::2], prepare=squeeze)
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    times, shown = zip(
        *((f.time_s, shows_the_picture(f.pixels())) for f in read_file(tmp_path / "joined.ts")), strict=True
    )
    assert shown == (True,) * 60
    assert times == pytest.approx(np.arange(60) / 30, abs=0.002)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.h264", "a.flv", "a.mov"])
def test_time_rises_steadily_in_every_container(tmp_path, name):
    times = [frame.time_s for frame in read_file(encode(tmp_path / name))]
    assert times == pytest.approx(np.arange(30) / 30, abs=0.002)


def test_a_damaged_packet_costs_only_itself_and_is_reported(tmp_path, caplog):
    path = encode(tmp_path / "a.mp4")
    with av.open(path) as video:
        start = [packet.pos for packet in video.demux()][13]
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(8) + content[start + 8 :])
    frames = list(read_file(path))
    assert (len(frames) >= 28, frames[-1].number, round(30 * frames[-1].time_s)) == (True, 29, 29)
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_loses_no_frame(tmp_path, name):
    command = [sys.executable, "-m", "airpose", "track", name, "--json"]
    done = subprocess.run(command, input=encode(tmp_path / "a.ts").read_bytes(), capture_output=True, check=True)
    assert [json.loads(line)["frame"] for line in done.stdout.splitlines()] == list(range(30))


def test_a_written_video_has_colour_tags_that_are_true(tmp_path):
    red = np.full((48, 64, 3), (200, 30, 40), np.uint8)
    with video_writer(tmp_path / "a.mp4") as write:
        write(red, 0)
    with av.open(tmp_path / "a.mp4") as video:
        frame = next(video.decode())
    assert (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range) == (1, 1, 1, 1)
    assert np.abs(frame.to_ndarray(format="rgb24") - red.astype(int)).max() <= 4


def test_sigterm_leaves_a_drawn_video_that_plays(tmp_path):
    command = ["track", encode(tmp_path / "a.ts", frames=3000), "--json", "--draw", tmp_path / "drawn.mp4"]
    with running(sys.executable, "-m", "airpose", *command, stdout=subprocess.PIPE) as process:
        for _ in range(5):
            process.stdout.readline()
        assert not (tmp_path / "drawn.mp4").exists()
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    assert process.returncode != 0
    assert 4 <= len(list(read_file(tmp_path / "drawn.mp4"))) < 3000


def test_a_video_is_never_drawn_over_under_any_of_its_names(tmp_path):
    before = (path := encode(tmp_path / "own source.mp4")).read_bytes()
    (tmp_path / "link.mp4").symlink_to(path)
    for source in (path, f"file://{path}", path.as_uri(), tmp_path / "link.mp4"):
        assert "overwrite" in airpose("track", source, "--draw", path, check=False).stderr
    assert path.read_bytes() == before


def test_a_bad_video_is_named_and_costs_no_earlier_output(estimator, tmp_path):
    (tmp_path / "notes.mp4").write_text("words")
    with pytest.raises(InvalidVideoError, match=r"cannot read .*notes\.mp4"), video_writer(tmp_path / "notes.mp4"):
        next(track_video(estimator, tmp_path / "notes.mp4"))
    assert (tmp_path / "notes.mp4").read_text() == "words"
