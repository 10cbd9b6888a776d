"""The tracks of one stream. It owns no network, so that many streams can share one batcher."""

import math
from itertools import count

import numpy as np

from airpose.estimator import Estimator
from airpose.geometry import boxes, camera, rotations
from airpose.imaging.images import ImageSource
from airpose.options import Options
from airpose.pipeline.job import Guidance, Proposal
from airpose.results import ImageSize, Result, TrackedResult
from airpose.tracking.association import associate
from airpose.tracking.track import Track

# The detector runs when this many frames, or as many thirtieths of a second, have gone by.
_SEARCH_EVERY, _SEARCH_EVERY_IF_EMPTY = 12, 3
_EMPTY_AFTER = 30  # frames in a row without a track
_FOLLOWED_SCORE = 1.0  # stands in for the detector's, so a track needs less of the pose network than a new find
_FORGET_S = 2.0
_MAX_CLOCK_JITTER_S = 0.5
_MAX_PAN = 0.35  # of the frame's diagonal
_CONFIRMED = 0.25  # the sum of the leads over `min_score`, of detections in a row


class Tracker:
    """For each frame in order: ask for `guidance`, run the estimator with it, and give `update` the result."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._ids, self._frames_unsearched, self._empty_frames, self._searching = count(1), 0, 0, True
        self._time_s = self._searched_at = -math.inf
        self._image: ImageSize | None = None
        self._world_from_camera: np.ndarray | None = None

    def step(
        self, estimator: Estimator, image: ImageSource, options: Options, frame: int, time_s: float
    ) -> TrackedResult:
        """All three, in the calling thread."""
        [found] = estimator.run([estimator.prepare(image, options, self.guidance(time_s))])
        return self.update(found, options, frame, time_s)

    def guidance(self, time_s: float) -> Guidance:
        if time_s < self._time_s - _MAX_CLOCK_JITTER_S:  # a clock that was set back, or a file that starts again
            self._tracks, self._time_s, self._searched_at = [], -math.inf, -math.inf
        time_s = max(time_s, self._time_s)
        # Those seen in the last frame stay however long ago that was, for cameras that send a frame now and then.
        self._tracks = [t for t in self._tracks if time_s - t.seen_at < _FORGET_S or t.seen_at == self._time_s]
        if self._tracks:
            steady = all(track.id is not None and track.seen_at == self._time_s for track in self._tracks)
            every = _SEARCH_EVERY if steady else 1
        else:
            every = _SEARCH_EVERY_IF_EMPTY if self._empty_frames >= _EMPTY_AFTER else 1
        self._searching = self._frames_unsearched + 1 >= every or time_s - self._searched_at > (every + 0.5) / 30
        confirmed = (track for track in self._tracks if track.id is not None)
        return Guidance([Proposal(track.expected_box(time_s), _FOLLOWED_SCORE) for track in confirmed], self._searching)

    def update(self, result: Result, options: Options, frame: int, time_s: float) -> TrackedResult:
        stated_s, time_s = time_s, max(time_s, self._time_s)
        if result.image != self._image:
            self._tracks, self._image, self._empty_frames = [], result.image, 0
        self._empty_frames = 0 if self._tracks else self._empty_frames + 1
        self._frames_unsearched = 0 if self._searching else self._frames_unsearched + 1
        self._searched_at = time_s if self._searching else self._searched_at
        size, self._time_s = (result.image.width, result.image.height), time_s
        self._follow_camera(camera.world_from_camera(options))
        expected = np.array([track.expected_box(time_s) for track in self._tracks])
        slack = np.array([track.slack_px(time_s) for track in self._tracks])
        found = np.array([aircraft.box.xyxy for aircraft in result.aircraft])
        pairs, pan = associate(expected, slack, found, _MAX_PAN * math.hypot(*size))
        owners = {index: self._tracks[row] for row, index in pairs.items()}
        for track in self._tracks:
            track.centre = track.centre + pan
        self._tracks = [track for row, track in enumerate(self._tracks) if row in pairs or track.id is not None]

        tracked = []
        for index, aircraft in enumerate(result.aircraft):
            if (owner := owners.get(index)) is None:
                if any(_is_part_of(found[index], found[other]) for other in owners):
                    continue
                self._tracks.append(owner := Track(aircraft, time_s))
            filtered = owner.see(aircraft, time_s)
            owner.evidence += aircraft.score - options.min_score
            if owner.id is None and owner.evidence >= _CONFIRMED:
                owner.id = next(self._ids)
            if owner.id is not None:
                tracked.append(owner.report(aircraft, filtered, size, options))
        return TrackedResult(
            image=result.image, model=result.model, aircraft=tracked, frame=frame, time_s=round(stated_s, 6)
        )

    def _follow_camera(self, world_from_camera: np.ndarray | None) -> None:
        """So that a known pan does not pass for the aircraft's own turn."""
        before, self._world_from_camera = self._world_from_camera, world_from_camera
        if before is not None and world_from_camera is not None:
            for track in self._tracks:
                track.filter.turn_camera(rotations.compose(rotations.inverse(world_from_camera), before))


def _is_part_of(box: np.ndarray, other: np.ndarray) -> bool:
    return bool(boxes.shared_area(box, other) > 0.8 * min(boxes.area(box), boxes.area(other)))
