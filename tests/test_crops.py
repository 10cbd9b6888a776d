import cv2
import numpy as np
import pytest
from hypothesis import given

from airpose.geometry import boxes, crops
from strategies import generators


@given(generators)
def test_a_spot_lands_where_the_transform_says(rng):
    scale = np.exp(rng.uniform(np.log(0.04), np.log(3))) * np.array([1, rng.uniform(1, 2)])
    spot, sigma = rng.uniform(400, 600, 2), max(2.5, 2.5 / scale.min())
    profiles = np.exp(-0.5 * ((np.arange(1000) + 0.5 - spot[:, None]) / sigma) ** 2)
    image = np.dstack([np.outer(profiles[1], profiles[0]) * 255 + 0.5] * 3).astype(np.uint8)
    target = rng.uniform(60, 68, 2)
    transform = (
        crops.scaling(1, target=target)
        @ crops.mirror_and_turn(rng.random() < 0.5, rng.normal())
        @ crops.scaling(scale, spot)
    )
    warped = crops.warp(image, transform, (128, 128), (0, 0, 0))[..., 0]
    found = [np.average(np.arange(128) + 0.5, weights=warped.sum(axis)) for axis in (0, 1)]
    assert found == pytest.approx(target, abs=0.1)


@given(generators)
def test_a_whole_image_lands_on_the_canvas_as_a_warp_would_put_it(rng):
    width, height = rng.integers(40, 1500, 2).tolist()
    image = cv2.resize(rng.integers(256, size=(6, 6, 3), dtype=np.uint8), (width, height))
    transform = crops.canvas_from_image((width, height), (384, 256))
    nudged = crops.scaling(1, target=(1e-6, 0)) @ transform
    differs = np.abs(crops.warp(image, transform, (384, 256)) - crops.warp(image, nudged, (384, 256)).astype(int)) > 2
    assert differs.mean() < 0.05  # along the image's edge, which a warp blends with the padding


def test_fine_stripes_shrink_to_grey():
    stripes = np.zeros((900, 1200, 3), np.uint8)
    stripes[:, ::2] = 255
    assert np.abs(crops.warp(stripes, crops.scaling(0.23), (256, 192))[4:-4, 4:-4] - 127.5).max() < 3


@given(generators)
def test_a_crop_holds_its_box_with_the_margin_and_a_limited_stretch(rng):
    corner = rng.uniform(-50, 500, 2)
    box = np.r_[corner, corner + np.exp(rng.uniform(0, 8, 2))]
    transform = crops.crop_from_image(box, (192, 128))
    corners = crops.apply(transform, box.reshape(2, 2))
    assert corners.mean(0) == pytest.approx((96, 64))
    assert ((corners[1] - corners[0]) * 1.3 / (192, 128)).max() == pytest.approx(1)
    assert abs(crops.log_stretch(transform)) <= 1 + 1e-9


def test_what_lies_beyond_the_image_is_padding():
    assert (crops.warp(np.zeros((8, 8, 3), np.uint8), crops.scaling(1, (50, 50)), (4, 4)) == crops.PADDING).all()


def test_suppression_keeps_the_best_of_each_group():
    found = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [30, 0, 40, 10.0]])
    assert boxes.suppress_overlaps(found, np.array([0.5, 0.9, 0.7]), 0.5) == [1, 2]
