"""A preset: the TOML file that says which networks to build and how to train them."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from airpose.errors import TrainingInputError, describe_invalid
from airpose.keypoints import KEYPOINTS
from airpose_models.rendering.randomisation import ALL_ON, Randomisation, Switches

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "airpose-s"
_FINE_TUNING_STEPS = 500
_FINE_TUNING_RATE = 1.5e-4

_Side = Annotated[int, Field(gt=0, multiple_of=32)]  # the trunks' coarsest stride
_Width = Annotated[int, Field(gt=0, multiple_of=8)]
_Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TrunkSettings(_Section):
    name: str
    pretrained: bool = True
    frozen: tuple[str, ...] = ()
    frozen_norms: bool = False


class Schedule(_Section):
    steps: PositiveInt
    batch: Annotated[int, Field(ge=2)]  # batch norm needs company
    optimiser: Literal["muon", "sgd", "adam"] = "muon"
    trunk_rate: PositiveFloat
    head_rate: PositiveFloat
    weight_decay: _Share = 0.03
    max_gradient_norm: PositiveFloat = 10.0
    warmup_share: _Share = 0.02
    decay_share: _Share = 0.7
    rate_drops: tuple[_Share, ...] = ()  # the shares of the budget at which the rate is divided by 10
    photos_from: _Share = 0  # before this share of the budget, only renders are drawn
    attention_from: _Share = 0  # before this share, the category attention is not trained
    validate_every: PositiveInt = 250
    averaged_steps: PositiveInt = 1  # the weights that are saved are a moving average over about this many steps
    bfloat16: bool = False  # where the device has it
    pool: PositiveInt | None = None  # draw this many samples once, and reuse them


class GuideSettings(_Section):
    name: str
    input_size: tuple[PositiveInt, PositiveInt]
    blocks: PositiveInt
    tuned_blocks: NonNegativeInt = 0
    trunk_dropout: _Share = 0.5


class LossWeights(_Section):
    points: NonNegativeFloat = 1.0
    early_stages: NonNegativeFloat = 0.4  # of the last stage's weight
    size: NonNegativeFloat = 0.5
    attitude: NonNegativeFloat = 0.5


class NetworkSettings(_Section):
    input_size: tuple[_Side, _Side]
    width: _Width
    trunk: TrunkSettings
    schedule: Schedule
    photo_share: _Share


class DetectorSettings(NetworkSettings):
    architecture: Literal["pyramid", "centres", "regions"] = "centres"
    cut_out_share: _Share = 0
    blended_boxes: bool = False


class PoseSettings(NetworkSettings):
    architecture: Literal["compact", "regions", "caldn"] = "compact"
    keypoints: Annotated[tuple[str, ...], Field(min_length=4)] = KEYPOINTS
    context_width: Annotated[int, Field(gt=0, multiple_of=32)] = 128
    context_layers: NonNegativeInt = 2
    hourglass_stages: PositiveInt = 1
    landmark_trunk: str = "hrnet_w32"
    category_attention: bool = False
    category_concatenation: bool = False
    category_supervision: bool = True
    true_category: bool = False
    fusion: Annotated[tuple[Literal["colour", "heatmaps", "fused-image"], ...], Field(min_length=1)] = ("colour",)
    fusion_width: _Width | None = None  # of the colour feature; by default `width`
    orientation: Literal["fourier", "free", "regression"] = "fourier"
    soft_bins: bool = True
    heatmap_loss: Literal["cross-entropy", "l2", "mse"]
    recentrings: NonNegativeInt = 0
    loss_weights: LossWeights = LossWeights()
    empty_share: _Share = 0
    surface_head: bool = False
    pooled_orientation: bool = False
    guide: GuideSettings | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if unknown := [name for name in self.keypoints if name not in KEYPOINTS or self.keypoints.count(name) > 1]:
            raise ValueError(f"the keypoint {unknown[0]!r} is unknown or repeated; choose from {', '.join(KEYPOINTS)}")
        if self.guide and self.architecture != "compact":
            raise ValueError("only the compact architecture takes a guide")
        return self

    @property
    def crop_size(self) -> tuple[int, int]:
        """What the network takes. With a guide that is twice the trunk's `input_size`, for the guide's finer view."""
        zoom = 2 if self.guide else 1
        return zoom * self.input_size[0], zoom * self.input_size[1]


class Preset(_Section):
    name: str
    detector: DetectorSettings | None = None  # without one, a run takes the shipped detector
    pose: PoseSettings
    without: tuple[Randomisation, ...] = ()
    only_sets: tuple[str, ...] | None = None  # the names of the only folders of photos that it may train on
    # These two record where a user's preset came from, so that a resumed run can tell an edit from a new release.
    extends: str | None = None
    stated: tuple[str, ...] = ()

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
        rates = {"trunk_rate": _FINE_TUNING_RATE, "head_rate": 2 * _FINE_TUNING_RATE, "weight_decay": 0}
        shape = {
            "warmup_share": 0.05,
            "decay_share": 0.8,
            "rate_drops": (),
            "photos_from": 0,
            "attention_from": 0,
            "averaged_steps": 1,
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
            for name in dict.fromkeys(["name", *["extends"] * bool(stored.extends), *self.stated, *stored.stated])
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
