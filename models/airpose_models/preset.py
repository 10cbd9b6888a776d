"""A preset: the TOML file that says which networks to build and how to train them."""

import json
import tomllib
from pathlib import Path
from typing import Any

from pydantic import (
    ValidationError,
    model_validator,
)

from airpose.errors import TrainingInputError, describe_invalid
from airpose_models.network_settings import DetectorSettings, PoseSettings, Section
from airpose_models.rendering.randomisation import ALL_ON, Randomisation, Switches

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "airpose-s"
_FINE_TUNING_STEPS = 500
_FINE_TUNING_RATE = 1.5e-4


class Preset(Section):
    name: str
    """The model's name in results."""
    extends: str | None = None
    """A built-in preset, from which this one takes every setting that it does not name."""
    detector: DetectorSettings | None = None  # without one, a run takes the shipped detector
    pose: PoseSettings
    without: tuple[Randomisation, ...] = ()
    """[Randomisations](data.md#randomisations) to leave out. Sprites from `--sprites` keep their light and paint."""
    only_sets: tuple[str, ...] | None = None
    """The only folders of photos that it may train on, by name. It then learns only from models of its own name."""
    stated: tuple[str, ...] = ()  # what a user's file names, so that a resumed run can tell an edit from a new release

    @model_validator(mode="before")
    @classmethod
    def _share_trunk(cls, table: Any) -> Any:
        match table:
            case {"detector": {"architecture": "regions"} as detector, "pose": {"architecture": "regions"} as pose}:
                shared = {key: pose[key] for key in ("trunk", "width", "schedule") if key in pose}
                return table | {"detector": detector | shared}
        return table

    @property
    def shares_trunk(self) -> bool:
        """Then the two networks train as one, with the pose network's trunk, width and schedule."""
        return self.detector is not None and self.detector.architecture == self.pose.architecture == "regions"

    @property
    def switches(self) -> Switches:
        return ALL_ON - set(self.without)

    def for_fine_tuning(self) -> "Preset":
        """Short and gentle, so that the networks keep what they know."""
        rates = {
            "trunk_rate": _FINE_TUNING_RATE,
            "head_rate": 2 * _FINE_TUNING_RATE,
            "weight_decay": 0,
            "kept_share": 0.5,
        }
        shape = {
            "warmup_share": 0.05,
            "decay_share": 0.8,
            "rate_drops": (),
            "photos_from": 0,
            "attention_from": 0,
            "averaged_steps": 1,
            "gpu_steps": 1,
            "gpu_reuse": 1,
        }
        changes = {"photo_share": 0.5, "schedule": {"steps": _FINE_TUNING_STEPS, "validate_every": 100} | rates | shape}
        return self.changed({"pose": changes} | ({"detector": changes} if self.detector else {}))

    def changed(self, changes: dict[str, Any]) -> "Preset":
        """With the settings that `changes` names, laid out as in a preset file."""
        stated = tuple(dict.fromkeys([*self.stated, *_flattened(changes)]))
        return Preset.model_validate(_overlaid(self.model_dump(), changes) | {"stated": stated})

    def edits_since(self, stored: "Preset", section: str) -> list[str]:
        """The settings, of one network or of both, that a user has changed. What is only inherited does not count."""
        now, then = (_flattened(preset.model_dump(mode="json")) for preset in (self, stored))
        others = tuple(f"{name}." for name in ("detector", "pose") if name != section and not self.shares_trunk)
        return [
            f"{name} was {json.dumps(then.get(name))}, and is now {json.dumps(now.get(name))}"
            for name in dict.fromkeys(["name", *(["extends"] if stored.extends else []), *self.stated, *stored.stated])
            if now.get(name) != then.get(name) and not name.startswith(others)
        ]


def load_preset(name_or_path: str) -> Preset:
    built_in = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    path = built_in.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise TrainingInputError(f"{name_or_path} is neither a preset file nor one of: {', '.join(built_in)}")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if (parent := table.pop("extends", None)) is None:
            preset = Preset.model_validate(table | {"stated": tuple(_flattened(table))})
        elif str(parent) in built_in:
            preset = load_preset(parent).changed(table)
        else:
            raise ValueError(f"extends must be one of: {', '.join(built_in)}")
    except ValidationError as error:
        raise TrainingInputError(f"{path}: {describe_invalid(error.errors())}") from error
    except ValueError as error:
        raise TrainingInputError(f"{path}: {error}") from error
    return preset.model_copy(update={"stated": ()} if name_or_path in built_in else {"extends": parent})


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted names, such as `pose.schedule.steps`."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _overlaid(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _overlaid(base.get(key), value) for key, value in changes.items()}
    return changes
