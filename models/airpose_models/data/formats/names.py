"""What other people's labels call the keypoints, the aircraft and the splits."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from airpose.keypoints import KEYPOINTS, SIDES, SIZE_CLASSES

Key = TypeVar("Key")

_SIDED_SYNONYMS = {  # PVALD's and AirPose's
    "{}_wing_front": "wing_root_leading",
    "{}_wing_root": "wing_root_leading",
    "{}_wing_back": "wing_root_trailing",
    "tail_{}": "stabilizer_tip",
    "{}_stabiliser_tip": "stabilizer_tip",
}
_SYNONYMS = {
    "head": "nose",
    "tail": "tail_cone",
    "tail_tip": "tail_cone",
    "tail_up": "fin_tip",
    "tail_front": "fin_root",
}
_SYNONYMS |= {name.format(side): f"{side}_{part}" for name, part in _SIDED_SYNONYMS.items() for side in SIDES}
_AIRCRAFT_WORDS = {"aircraft", "airplane", "aeroplane", "plane", "airliner", "jet", "glider"}
_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


_INDEX_BY_NAME = {_plain(name): KEYPOINTS.index(_SYNONYMS.get(name, name)) for name in (*KEYPOINTS, *_SYNONYMS)}


def keypoint_index(name: str) -> int | None:
    """Its place in `KEYPOINTS`. Case, spaces and hyphens do not count."""
    return _INDEX_BY_NAME.get(_plain(name))


def keypoint_indices(names: Sequence[str]) -> list[int | None]:
    """Each name's place in `KEYPOINTS`; None for one that starts with `_`. Any other name is an error."""
    indices = [None if name.startswith("_") else keypoint_index(name) for name in names]
    if unknown := [repr(name) for name, index in zip(names, indices, strict=True) if index is None and name[:1] != "_"]:
        raise ValueError(
            f"unknown keypoint {', '.join(unknown)}. The names are {', '.join(KEYPOINTS)}; "
            "to leave a point out, start its name with _"
        )
    if twice := [KEYPOINTS[index] for index in indices if index is not None and indices.count(index) > 1]:
        raise ValueError(f"two of the keypoints' names mean {twice[0]}")
    return indices


def has_aircraft_points(names: Sequence[str]) -> bool:
    """A nose and a tail are not enough: a dog has those."""
    return any((keypoint_index(name) or 0) > KEYPOINTS.index("tail_cone") for name in names)


def named_aircraft[Key](classes: Mapping[Key, str]) -> set[Key]:
    """The classes that are named as aircraft, or as a size class."""
    return {
        key
        for key, name in classes.items()
        if _plain(name) in SIZE_CLASSES or _AIRCRAFT_WORDS & {word.removesuffix("s") for word in _words(name)}
    }


def aircraft_classes[Key](classes: Mapping[Key, str]) -> set[Key]:
    """Those that are named as such; or else the only one."""
    named = named_aircraft(classes)
    if not named and len(classes) > 1:
        listed = ", ".join(repr(name.strip()) for name in list(classes.values())[:8])
        raise ValueError(f"which of {listed} are aircraft? Put the word `aircraft` in their names")
    return named or set(classes)


def size_named(name: str) -> str | None:
    return next((word for word in _words(name) if word in SIZE_CLASSES), None)


def split_named(name: str) -> str | None:
    """`person_keypoints_val2017` is `val`."""
    return next((_SPLITS[word] for word in reversed(_words(name)) if word in _SPLITS), None)
