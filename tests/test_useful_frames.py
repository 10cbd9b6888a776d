import numpy as np

from airpose.imaging.images import load_image
from airpose.video.useful_frames import Candidate, most_useful
from airpose.video.writing import video_writer
from airpose_models.data.formats import read_photos
from conftest import airpose


def test_a_video_gives_its_different_frames_as_a_set_to_train_on(tmp_path, renders):
    with video_writer(video := tmp_path / "apron.mp4") as write:
        for second, image in enumerate([renders[0]] * 20 + renders[1:4] + [renders[4]] * 20):
            write(load_image(image.path), second)
    airpose("frames", video, "--out", tmp_path / "frames", "--count", 8)
    images = read_photos(tmp_path / "frames")
    numbers = [int(image.path.stem.removeprefix("apron-")) for image in images]
    assert {20, 21, 22} < set(numbers)
    assert len(numbers) <= 6
    assert sum(image.has_points for image in images) >= 3
    assert "not empty" in airpose("frames", video, "--out", "frames", check=False, cwd=tmp_path).stderr


def test_doubtful_frames_come_first_wherever_they_lie_in_long_footage():
    rng, doubtful = np.random.default_rng(0), {3, 250, 498}
    offered = (Candidate(None, n, None, b"", 1 if n in doubtful else 0.25, rng.normal(size=20)) for n in range(500))
    taken = [own.number for own in most_useful(offered, 5)]
    assert doubtful < set(taken)
    assert taken == sorted(taken)
    assert most_useful([], 5) == []
