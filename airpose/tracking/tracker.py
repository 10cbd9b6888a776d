"""The tracks of one stream. It owns no network, so that many streams can share one batcher."""

import math
from itertools import count

import numpy as np

from airpose.estimator import Estimator
from airpose.geometry import boxes, camera, rotations
from airpose.geometry.crops import Size
from airpose.imaging.frames import Frame
from airpose.imaging.sources import ImageSource
from airpose.options import Options
from airpose.pipeline.job import Guidance, Origin, Proposal
from airpose.results import Aircraft, Result, TrackedAircraft, TrackedResult
from airpose.tracking.association import Expected, associate
from airpose.tracking.background import Background
from airpose.tracking.sweep import Sweep
from airpose.tracking.track import Track, Viewpoint

_SEARCH_FRAMES, _SEARCH_FRAMES_IF_EMPTY = 12, 3  # that one whole search is spread over
_FRAMES_TO_SEARCH_ALL = 2  # after a track is lost
_EMPTY_AFTER = 30  # frames in a row without a track
_FORGET_S = 2.0
_MAX_CLOCK_JITTER_S = 0.5
_MOTION_S = 0.19  # between two measurements of it
_MAX_PAN = 0.35  # of the frame's diagonal
# The sum of the leads over `min_score`, of detections in a row, by the box's long side. A far bird looks like an
# aircraft for a moment of each wingbeat.
_CONFIRMED_PX, _CONFIRMED = (32, 64), (0.6, 0.25)
_SURE_DETECTION = 0.6  # the detector then sees an aircraft of its own, and no part of the one behind it


class Tracker:
    """For each frame in order: ask for `guidance`, run the estimator with it, and give `update` the result."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._ids, self._sweep, self._empty_frames = count(1), Sweep(), 0
        self._time_s, self._size = -math.inf, (0, 0)
        self._viewpoint, self._background, self._moved_at = Viewpoint(), Background(), -math.inf

    @property
    def tracks(self) -> dict[int, Track]:
        """The confirmed ones by their ids, with those that are hidden but not yet forgotten."""
        return {track.id: track for track in self._tracks if track.id is not None}

    def step(
        self, estimator: Estimator, image: ImageSource, options: Options, frame: int, time_s: float
    ) -> TrackedResult:
        """All three, in the calling thread."""
        [found] = estimator.run([estimator.prepare(image, options, self.guidance(time_s))])
        return self.update(found, options, frame, time_s, image)

    def forget(self) -> None:
        """Ends all tracks. Their ids are not used again."""
        self._tracks, self._time_s, self._sweep = [], -math.inf, Sweep()

    def guidance(self, time_s: float) -> Guidance:
        if time_s < self._time_s - _MAX_CLOCK_JITTER_S:  # a clock that was set back, or a file that starts again
            self.forget()
        time_s = max(time_s, self._time_s)
        self._tracks = [track for track in self._tracks if self._is_remembered(track, time_s)]
        if self._tracks:  # the camera may have jerked, and an aircraft that is just lost may be anywhere
            just_lost = any(0 < track.missed_frames <= _FRAMES_TO_SEARCH_ALL for track in self._tracks)
            frames = 1 if just_lost else _SEARCH_FRAMES
        else:
            frames = _SEARCH_FRAMES_IF_EMPTY if self._empty_frames >= _EMPTY_AFTER else 1
        confirmed = (track for track in self._tracks if track.id is not None)
        followed = [Proposal(track.expected_box(time_s), Origin.FOLLOWED, track.detector_score) for track in confirmed]
        unsure = [track for track in self._tracks if track.id is None or track.missed_frames]
        watched = [boxes.centre(track.expected_box(time_s)) for track in unsure]
        return Guidance(followed, self._sweep.advance(frames, time_s), tracked=True, watched=watched)

    def update(
        self, result: Result, options: Options, frame: int, time_s: float, image: ImageSource | None = None
    ) -> TrackedResult:
        """Without the camera's orientation, the `image` lets it tell an aircraft's motion from the camera's."""
        now_s, size = max(time_s, self._time_s), (result.image.width, result.image.height)
        if size != self._size:
            self._tracks, self._size, self._empty_frames = [], size, 0
        self._empty_frames = 0 if self._tracks else self._empty_frames + 1
        self._follow_camera(Viewpoint(camera.Lens.of(options, size), camera.world_from_camera(options)))
        owners = self._owners(result.aircraft, now_s)
        self._time_s = now_s
        if now_s - self._moved_at >= _MOTION_S and result.aircraft:
            self._measure_motion(result.aircraft, owners, image)
        tracked = self._tracked(result.aircraft, owners, options)
        return TrackedResult(
            image=result.image, model=result.model, aircraft=tracked, frame=frame, time_s=round(time_s, 6)
        )

    def _is_remembered(self, track: Track, time_s: float) -> bool:
        """One that was in the last frame stays however long ago that was, for cameras that send few frames."""
        if track.seen_at == self._time_s:
            return True
        centre = boxes.centre(track.expected_box(time_s))
        return time_s - track.seen_at < _FORGET_S and bool(((centre > 0) & (centre < self._size)).all())

    def _owners(self, found: list[Aircraft], time_s: float) -> dict[int, Track]:
        """The track of each aircraft that has one, by its index. Unconfirmed tracks that find none are dropped."""
        tracks, found_boxes = self._tracks, np.array([aircraft.box.xyxy for aircraft in found]).reshape(-1, 4)
        places = np.array([track.expected_box(time_s) for track in tracks]).reshape(-1, 4)
        in_last_frame = np.array([track.seen_at == self._time_s for track in tracks], bool)
        # In its place from frame to frame, it is the same aircraft however its silhouette is read.
        possible = (boxes.iou(places[:, None], found_boxes) > 0.3) & in_last_frame[:, None]
        for row in np.flatnonzero(~possible.any(1)):
            possible[row] = [tracks[row].could_have_turned_to(aircraft) for aircraft in found]
        slack = np.array([track.slack_px(time_s) for track in tracks])
        staying = np.array([not track.is_leaving(time_s, self._size) for track in tracks], bool)
        expected = Expected(places, slack, possible, in_last_frame & staying)
        pairs, pan = associate(expected, found_boxes, _MAX_PAN * math.hypot(*self._size))
        for row, track in enumerate(tracks):
            track.centre, track.missed_frames = track.centre + pan, 0 if row in pairs else track.missed_frames + 1
        self._tracks = [track for row, track in enumerate(tracks) if row in pairs or track.id is not None]
        return {index: tracks[row] for row, index in pairs.items()}

    def _tracked(self, found: list[Aircraft], owners: dict[int, Track], options: Options) -> list[TrackedAircraft]:
        tracked = []
        for index, aircraft in enumerate(found):
            if (owner := owners.get(index)) is None:
                if any(_is_part_of(aircraft, found[other]) for other in owners):
                    continue
                self._tracks.append(owner := Track(aircraft, self._time_s))
            filtered = owner.see(aircraft, self._time_s, self._viewpoint)
            owner.evidence += aircraft.score - options.min_score
            if owner.id is None and owner.evidence >= _evidence_needed(aircraft):
                owner.id = next(self._ids)
            if owner.id is not None:
                tracked.append(owner.report(aircraft, filtered, self._viewpoint))
        return tracked

    def _follow_camera(self, now: Viewpoint) -> None:
        """So that a known pan or zoom does not pass for the aircraft's own turn or motion."""
        before, self._viewpoint = self._viewpoint, now
        if before.world_from_camera is None or now.world_from_camera is None or not (before.lens and now.lens):
            return
        if before.lens != now.lens or (before.world_from_camera != now.world_from_camera).any():
            turn = rotations.compose(rotations.inverse(now.world_from_camera), before.world_from_camera)
            for track in self._tracks:
                track.filter.turn_camera(turn)
                track.motion.turn_camera(turn, before.lens, now.lens)

    def _measure_motion(self, found: list[Aircraft], owners: dict[int, Track], image: ImageSource | None) -> None:
        self._moved_at, found_boxes = self._time_s, np.array([aircraft.box.xyxy for aircraft in found])
        if self._viewpoint.world_from_camera is None:
            shift = None if image is None else self._background.shift(image, found_boxes)
            for track in self._tracks:
                track.motion.shift(shift)
        whole = [index for index in owners if is_whole(found[index], self._size)]
        end_on = [index for index in whole if owners[index].is_far_and_end_on]
        frame = Frame(image) if end_on and image is not None else None
        for index in whole:
            owners[index].motion.step(self._time_s, found[index].box, frame if index in end_on else None)


def is_whole(aircraft: Aircraft, size: Size) -> bool:
    """Whether it is clear of the frame's edges. The middle and the size of a cut aircraft mean little."""
    box = aircraft.box
    return min(box.x1, box.y1, size[0] - box.x2, size[1] - box.y2) > 1


def _evidence_needed(aircraft: Aircraft) -> float:
    return float(np.interp(boxes.long_side(np.array(aircraft.box.xyxy)), _CONFIRMED_PX, _CONFIRMED))


def _is_part_of(new: Aircraft, tracked: Aircraft) -> bool:
    box = np.array(new.box.xyxy)
    lies_inside = boxes.shared_area(box, np.array(tracked.box.xyxy)) > 0.8 * boxes.area(box)
    return bool(lies_inside) and (new.detector_score or 1) < _SURE_DETECTION
