"""Adds a teacher's labels to the sources of a run. They are kept in the run's folder, as model-labelled sets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from rich.progress import Progress

from airpose.imaging.images import image_files
from airpose_models.data.label_files import LABELS_NAME, read_labels, write_labels
from airpose_models.data.labels import LabelledImage
from airpose_models.data.photo_cache import cached_photo
from airpose_models.data.sources import Sources
from airpose_models.training.teacher import Teacher


def with_model_labels(
    sources: Sources, make_teacher: Callable[[], Teacher], unlabelled: Sequence[Path], run: Path, display: Progress
) -> Sources:
    """Boxes for the unlabelled photos, poses for boxes that have none, and the detector's mistakes as lookalikes."""
    teacher = cache(make_teacher)  # a resumed run needs none

    def stored(
        name: str, label: Callable[[Teacher, LabelledImage], LabelledImage], images: Iterable[LabelledImage]
    ) -> list[LabelledImage]:
        folder = run / "model-labelled" / name
        if not (folder / LABELS_NAME).exists():
            offered = list(images)
            labelled = (label(teacher(), image) for image in display.track(offered, description=name))
            kept = [image for image in labelled if image.aircraft]
            folder.mkdir(parents=True, exist_ok=True)
            write_labels(folder, kept)
            display.console.print(f"{name}: kept {len(kept)} of {len(offered)} photos", highlight=False)
        return read_labels(folder)

    known = [image for images in sources.photo_sets for image in images]
    # A folder given as unlabelled may well hold labelled photos too, and among them those kept for validation.
    taken = sources.held_out | {image.path.resolve() for image in known}
    fresh = (
        LabelledImage(file, ()) for folder in unlabelled for file in image_files(folder) if file.resolve() not in taken
    )
    photo_sets = [*sources.photo_sets, stored("boxes", _with_boxes, fresh)]
    posed = [
        stored(f"poses-{number}", _with_poses, filter(_lacks_points, images))
        for number, images in enumerate(photo_sets, 1)
    ]
    empty = [LabelledImage(path, ()) for path in sources.backdrops.photos]
    lookalikes, clutter = stored("lookalikes", _with_lookalikes, empty), stored("clutter", _with_lookalikes, known)
    return replace(sources, photo_sets=photo_sets, model_poses=posed, lookalikes=lookalikes, clutter=clutter)


def _lacks_points(image: LabelledImage) -> bool:
    return not image.has_points and any(not label.loose for label in image.aircraft)


def _with_boxes(teacher: Teacher, image: LabelledImage) -> LabelledImage:
    return replace(image, aircraft=tuple(teacher.find_boxes(cached_photo(image.path))))


def _with_poses(teacher: Teacher, image: LabelledImage) -> LabelledImage:
    photo = cached_photo(image.path)
    return replace(image, aircraft=tuple(filter(None, (teacher.add_pose(photo, label) for label in image.aircraft))))


def _with_lookalikes(teacher: Teacher, image: LabelledImage) -> LabelledImage:
    return LabelledImage(image.path, tuple(teacher.find_lookalikes(cached_photo(image.path), image.aircraft)))
