"""Joins the labels that several files give for one image. Apart, each would leave out the aircraft of the other."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from airpose.geometry import boxes
from airpose_models.data.labels import AircraftLabel, LabelledImage

_SAME_AIRCRAFT = 0.5  # IoU; a skeleton's bounds are a little smaller than the rectangle around its aircraft


def merged(images: Iterable[LabelledImage]) -> list[LabelledImage]:
    """One record for each image of each split."""
    by_place: dict[tuple[Path, str | None], LabelledImage] = {}
    for image in images:
        first = by_place.setdefault((image.path, image.split), image)
        if first is not image:
            aircraft = _joined(first.aircraft, image.aircraft)
            by_place[image.path, image.split] = replace(
                first, aircraft=aircraft, single=first.single and len(aircraft) == 1
            )
    return list(by_place.values())


def _joined(known: tuple[AircraftLabel, ...], others: tuple[AircraftLabel, ...]) -> tuple[AircraftLabel, ...]:
    joined, free = list(known), set(range(len(known)))
    for new in others:
        index = max(free, key=lambda own: _likeness(known[own], new), default=None)
        if index is None or _likeness(known[index], new) < _SAME_AIRCRAFT:
            joined.append(new)
            continue
        free.remove(index)
        posed, plain = (new, known[index]) if new.states.any() else (known[index], new)
        joined[index] = replace(posed, box=plain.box, loose=plain.loose, size=posed.size or plain.size)
    return tuple(joined)


def _likeness(one: AircraftLabel, other: AircraftLabel) -> float:
    return float(boxes.iou(one.box, other.box))
