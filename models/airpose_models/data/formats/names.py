"""What other people's labels call the keypoints, the aircraft and the splits."""

import re
from collections.abc import Iterable, Mapping, Sequence

from airpose.keypoints import KEYPOINTS, SIDES, SIZE_CLASSES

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
_OTHER_THINGS = {
    *("bird", "gull", "seagull", "goose", "crow", "insect", "animal", "cat", "dog", "person", "people", "pedestrian"),
    *("drone", "uav", "quadcopter", "helicopter", "balloon", "kite", "parachute", "paraglider", "airship", "rocket"),
    *("car", "truck", "bus", "van", "tug", "tractor", "cart", "vehicle", "bicycle", "train", "boat", "ship", "ski"),
    *("bridge", "stair", "building", "hangar", "tower", "windsock", "runway", "tree", "cloud", "contrail", "shadow"),
    *("background", "negative", "other"),
}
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


def _is_other_thing(name: str) -> bool:
    """By its last word, so that a `jet bridge` is one."""
    return not _OTHER_THINGS.isdisjoint(form for word in _words(name)[-1:] for form in (word, word.removesuffix("s")))


def is_aircraft(name: str) -> bool:
    return _plain(name) in SIZE_CLASSES or not _AIRCRAFT_WORDS.isdisjoint(w.removesuffix("s") for w in _words(name))


def aircraft_classes[Key](classes: Mapping[Key, str], groups: Mapping[Key, str] | None = None) -> set[Key]:
    """Those that are named as aircraft, or whose group is; or else the only one, unless it names another thing."""
    open_to_doubt = {key: name for key, name in classes.items() if not _is_other_thing(name)}
    if named := {
        key for key, name in open_to_doubt.items() if is_aircraft(name) or is_aircraft((groups or {}).get(key, ""))
    }:
        return named
    if open_to_doubt and len(classes) > 1:
        raise ValueError(doubt_about(list(classes.values())))
    return set(open_to_doubt)


def unclear_classes(names: Iterable[str]) -> list[str]:
    return [name for name in names if not (_is_other_thing(name) or is_aircraft(name))]


def doubt_about(names: Sequence[str]) -> str:
    listed = ", ".join(repr(name.strip()) for name in names[:8])
    return f"which of {listed} are aircraft? Put the word `aircraft` in their names, and end the others' with `other`"


def size_named(name: str) -> str | None:
    return next((word for word in _words(name) if word in SIZE_CLASSES), None)


def split_named(name: str) -> str | None:
    """`person_keypoints_val2017` is `val`."""
    return next((_SPLITS[word] for word in reversed(_words(name)) if word in _SPLITS), None)
