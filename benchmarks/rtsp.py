"""Cameras on loopback: a real RTSP server that plays a video in a loop, in real time."""

import json
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path

import av

FPS = 30


@contextmanager
def rtsp_cameras(mediamtx: str, port: int, video: Path, names: Sequence[str], login: str) -> Iterator[list[str]]:
    """Gives each camera's URL. `login` is USER:PASSWORD."""
    user, password = login.split(":")
    config = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": user, "pass": password, "permissions": [{"action": "publish"}, {"action": "read"}]}
        ],
        "paths": {"all_others": None},
        "logLevel": "error",
    } | dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    urls, stopped = [f"rtsp://{login}@127.0.0.1:{port}/{name}" for name in names], threading.Event()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (Path(folder) / "mediamtx.yml").write_text(json.dumps(config))
        server = stack.enter_context(subprocess.Popen([mediamtx, "mediamtx.yml"], cwd=folder))
        stack.callback(server.kill)
        while server.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        camera_file = Path(folder) / "camera.mkv"
        _encode_as_a_camera(video, camera_file)
        source = stack.enter_context(av.open(camera_file))
        packets = [bytes(packet) for packet in source.demux() if packet.size]
        for url in urls:
            output = stack.enter_context(av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}))
            output.add_stream_from_template(source.streams.video[0])
            output.start_encoding()
            publisher = threading.Thread(target=_publish, args=(output, packets, stopped))
            publisher.start()
            stack.callback(publisher.join)
            stack.callback(stopped.set)
        yield urls


def _encode_as_a_camera(video: Path, out: Path) -> None:
    """H.264 at about 3 Mbit/s for 720p, with a key frame each second and no reordering."""
    with av.open(video) as source, av.open(out, "w") as output:
        stream = output.add_stream("libx264", FPS, {"preset": "veryfast", "tune": "zerolatency", "g": str(FPS)})
        encoder, decoder = stream.codec_context, source.streams.video[0].codec_context
        encoder.width, encoder.height = decoder.width, decoder.height
        encoder.bit_rate = 3 * decoder.width * decoder.height
        for number, frame in enumerate(source.decode(video=0)):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, FPS), av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))


def _publish(output: av.container.OutputContainer, packets: list[bytes], stopped: threading.Event) -> None:
    started = time.monotonic()
    for number in count():
        if stopped.wait(started + number / FPS - time.monotonic()):
            return
        packet = av.Packet(packets[number % len(packets)])
        packet.stream, packet.time_base, packet.pts, packet.dts = output.streams[0], Fraction(1, FPS), number, number
        output.mux(packet)
