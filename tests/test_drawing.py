import cv2
import numpy as np
import pytest

from airpose.imaging.drawing import draw_result
from airpose.imaging.images import load_image
from conftest import SAMPLE


@pytest.mark.parametrize("corner", [(0, 0), (900, 500), (1740, 960)])
def test_small_aircraft_stay_untouched_and_are_shown_enlarged(estimator, corner):
    photo, frame = load_image(SAMPLE), np.full((1080, 1920, 3), 170, np.uint8)
    scale, (left, top) = 170 / photo.shape[1], corner
    small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame[top : top + small.shape[0], left : left + small.shape[1]] = small
    [box, *_] = [np.multiply(own.box.xyxy, scale) + corner * 2 for own in estimator.predict(photo).aircraft]
    changed = (draw_result(frame, estimator.predict(frame, boxes=[box.tolist()])) != frame).any(-1)
    x1, y1, x2, y2 = box.round().astype(int)
    assert not changed[y1:y2, x1:x2].any()
    assert changed.sum() > 10 * (x2 - x1) * (y2 - y1)


@pytest.mark.parametrize("size", [(1, 1), (40, 3), (90, 60)])
def test_a_picture_with_no_room_for_labels_is_still_drawn(estimator, size):
    frame = cv2.resize(load_image(SAMPLE), size)
    assert draw_result(frame, estimator.predict(frame, boxes=[(0, 0, *size)])).shape == frame.shape
