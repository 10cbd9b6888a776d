from pathlib import Path
import cv2, numpy as np


def load_image(p):
    return cv2.imdecode(np.fromfile(p, np.uint8), cv2.IMREAD_COLOR_RGB)


def image_files(p):
    return sorted(Path(p).rglob("*.jpg"))
