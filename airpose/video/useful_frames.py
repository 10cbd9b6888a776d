"""Picks the frames of videos that a model would learn most from: the doubtful ones, and those unlike the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from airpose.estimator import Estimator
from airpose.geometry import boxes, rotations
from airpose.imaging.images import as_jpeg
from airpose.options import DEFAULT_MIN_SCORE, Options
from airpose.results import Aircraft, Result
from airpose.video.addresses import address_of
from airpose.video.reading import read_frames

_THUMBNAIL = (8, 6)
_VAGUE_DEG = 45
_LEAST_WORTH = 0.25  # of a frame that the model is sure of, or that is empty, beside 1 for the most doubtful
_SAME = 0.08  # frames that lie nearer than this teach the same
_SPARE = 3  # times the wanted number are held, so that memory does not grow with the footage


@dataclass(frozen=True, eq=False)
class Candidate:
    video: Path
    number: int
    result: Result
    jpeg: bytes
    worth: float
    traits: np.ndarray  # (F,): frames are as different as these lie apart


def candidates(estimator: Estimator, video: Path, options: Options, every_s: float) -> Iterator[Candidate]:
    """A frame for every `every_s` seconds of the video."""
    due_s = 0.0
    for frame in read_frames(address_of(str(video)), live=False):
        if frame.time_s >= due_s:
            due_s, pixels = frame.time_s + 0.999 * every_s, frame.pixels()
            [result] = estimator.run([estimator.prepare(pixels, options)])
            doubts = list(map(_doubt, result.aircraft))
            subject = result.aircraft[int(np.argmax(doubts))] if doubts else None
            worth = _LEAST_WORTH + (1 - _LEAST_WORTH) * max(doubts, default=0)
            yield Candidate(video, frame.number, result, as_jpeg(pixels, 95), worth, _traits(pixels, subject))


def most_useful(offered: Iterable[Candidate], count: int) -> list[Candidate]:
    """At most `count`, in the order offered. There are fewer if the rest only repeat those."""
    held: list[Candidate] = []
    for candidate in offered:
        held.append(candidate)
        if len(held) >= _SPARE * count:
            held = _spread(held, (_SPARE - 1) * count)
    return _spread(held, count)


def _spread(held: Sequence[Candidate], count: int) -> list[Candidate]:
    """Takes in turn the one whose worth, times its distance from those taken, is greatest."""
    traits, worths = np.array([own.traits for own in held]), np.array([own.worth for own in held])
    apart, taken = np.full(len(held), 1e3), list[int]()
    while len(taken) < count and apart.max(initial=0) >= _SAME:
        taken.append(best := int((worths * apart * (apart >= _SAME)).argmax()))
        apart = np.minimum(apart, np.linalg.norm(traits - traits[best], axis=1))
    return [held[index] for index in sorted(taken)]


def _doubt(aircraft: Aircraft) -> float:
    """From 0 to 1: about whether it is an aircraft, or about its attitude."""
    about_being = 1 - abs(aircraft.score - DEFAULT_MIN_SCORE) / (1 - DEFAULT_MIN_SCORE)
    return max(about_being, min(aircraft.attitude.uncertainty_deg / _VAGUE_DEG, 1))


def _traits(pixels: np.ndarray, subject: Aircraft | None) -> np.ndarray:
    """The scene's colours, and the aircraft's attitude, size and place. A quarter turn counts about 1."""
    scene = cv2.resize(pixels[::4, ::4], _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel() / 255
    own = np.zeros(12)
    if subject:
        box, axes = np.array(subject.box.xyxy), rotations.to_matrix(subject.attitude.quaternion.wxyz)
        place = boxes.centre(box) / pixels.shape[1::-1]
        own = np.concatenate([axes.ravel() / 2, [np.log2(boxes.long_side(box)) / 2], place / 2])
    return np.concatenate([3 * scene / np.sqrt(scene.size), own])
