import io

import numpy as np
import pytest
from PIL import Image

from airpose import Options
from airpose.errors import InvalidImageError
from airpose.geometry import boxes, crops
from airpose.geometry.crops import size_of
from airpose.imaging import frames
from airpose.imaging.frames import Frame
from airpose.imaging.images import load_image
from conftest import SAMPLE


def jpeg(size, orientation=1, mode="RGB", **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.open(SAMPLE).resize(size).convert(mode).save(file, "JPEG", exif=exif, quality=92, **options)
    return file.getvalue()


@pytest.fixture
def reductions(monkeypatch):
    noted, decode = [], frames.decode
    monkeypatch.setattr(frames, "decode", lambda *arguments: noted.append(arguments[2]) or decode(*arguments))
    return noted


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(1600, 904), (901, 1603), (1203, 1201)])
def test_a_reduced_decoding_has_the_size_and_the_crops_of_the_full_one(size, orientation):
    encoded = jpeg(size, orientation)
    frame, full = Frame(encoded, min_side=200), load_image(encoded)
    assert frame.size == size_of(full)
    transform = crops.crop_from_image(np.outer([0.2, 0.8], frame.size).ravel(), (192, 128))
    frame.sharpen(transform.diagonal()[:2].max())
    assert np.abs(frame.warp(transform, (192, 128)) - crops.warp(full, transform, (192, 128)).astype(int)).mean() < 2


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_other_colour_spaces_reduce_too(mode, reductions):
    encoded, eighth = jpeg((1600, 904), mode=mode), crops.scaling(1 / 8)
    reduced, full = (
        Frame(encoded, min_side=400).warp(eighth, (200, 113)),
        crops.warp(load_image(encoded), eighth, (200, 113)),
    )
    assert reductions == [4, 1]
    assert np.abs(reduced - full.astype(int)).mean() < 2


def test_a_large_jpeg_is_decoded_only_as_finely_as_its_crops_need(estimator, reductions):
    encoded = jpeg((5760, 3240))
    reduced = estimator.predict(encoded)
    assert reductions[0] == 4 and 1 not in reductions
    full = estimator.predict(load_image(encoded))
    assert reduced.image == full.image
    for aircraft in full.aircraft:
        assert (
            max(boxes.iou(np.array(aircraft.box.xyxy), np.array(other.box.xyxy)) for other in reduced.aircraft) > 0.97
        )
    for box, needed in [((0, 0, 5000, 3000), 8), ((0, 0, 150, 90), 1)]:
        reductions.clear()
        estimator.predict_batch([encoded], Options(boxes=[box]))
        assert reductions == [needed]


@pytest.mark.parametrize("progressive", [False, True])
def test_a_truncated_jpeg_is_refused_at_a_reduced_size_too(progressive):
    encoded = jpeg((1600, 900), progressive=progressive)
    with pytest.raises(InvalidImageError, match="truncated"):
        Frame(encoded[: len(encoded) * 2 // 3], min_side=200)
