"""The fifth step: where a photo's camera has a known orientation, an upright reading is the likelier one."""

from collections.abc import Sequence

import numpy as np

from airpose.attitude import priors
from airpose.attitude.bins import MIN_RIVAL_WEIGHT
from airpose.geometry import boxes, camera, rotations
from airpose.keypoints import MIRROR_ORDER
from airpose.pipeline.estimate import Finds
from airpose.pipeline.job import Job
from airpose.pipeline.solve import Poses


def settle(jobs: Sequence[Job], finds: Finds, poses: Poses) -> None:
    """In place."""
    for row, index in enumerate(finds.job.tolist()):
        frame, options, guidance = jobs[index]
        pointing = None if guidance.tracked else camera.world_from_camera(options)
        if pointing is None or not (lens := camera.Lens.of(options, frame.size)):
            continue
        world_from_sight = rotations.compose(pointing, lens.camera_from_sight(boxes.centre(finds.box[row])))
        pictured = poses[row]
        readings, weights = priors.readings_of(
            pictured.attitude, pictured.alternative, float(pictured.alternative_probability), float(pictured.extent_px)
        )
        weights *= priors.plausibility(readings, priors.Known(down=rotations.to_matrix(world_from_sight)[2]))
        best, *others = np.argsort(-weights)
        if priors.swaps_sides(readings[0], readings[best]):
            for values in (poses.points, finds.seen.trust, finds.seen.visible, finds.seen.beyond_crop):
                values[row] = values[row, MIRROR_ORDER]
        share = weights[others[0]] / weights.sum() if others else 0.0
        poses.attitude[row], poses.alternative[row] = readings[best], readings[others[0] if others else best]
        poses.alternative_probability[row] = share if share >= MIN_RIVAL_WEIGHT else 0.0
