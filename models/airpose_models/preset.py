"""A preset: the TOML file that says which networks to build and how to train them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from airpose.errors import TrainingInputError, describe_invalid

PRESETS = Path(__file__).parent / "presets"

_Side = Annotated[int, Field(gt=0, multiple_of=32)]  # the trunks' coarsest stride
_Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TrunkSettings(_Section):
    name: str
    pretrained: bool = True
    frozen: tuple[str, ...] = ()


class Schedule(_Section):
    steps: PositiveInt
    batch: Annotated[int, Field(ge=2)]  # batch norm needs company
    trunk_rate: PositiveFloat
    head_rate: PositiveFloat
    weight_decay: _Share = 0.03
    warmup_share: _Share = 0.02
    decay_share: Annotated[float, Field(gt=0, le=1)] = 0.7
    validate_every: PositiveInt = 250
    pool: PositiveInt | None = None  # draw this many samples once, and reuse them


class GuideSettings(_Section):
    name: str
    input_size: tuple[PositiveInt, PositiveInt]
    blocks: PositiveInt
    tuned_blocks: NonNegativeInt = 0
    trunk_dropout: _Share = 0.5


class NetworkSettings(_Section):
    input_size: tuple[_Side, _Side]
    width: Annotated[int, Field(gt=0, multiple_of=8)]
    trunk: TrunkSettings
    schedule: Schedule
    photo_share: _Share


class PoseSettings(NetworkSettings):
    context_width: Annotated[int, Field(gt=0, multiple_of=32)]
    context_layers: NonNegativeInt
    hourglass_stages: PositiveInt
    category_attention: bool
    fusion: Annotated[tuple[Literal["colour", "heatmaps", "fused-image"], ...], Field(min_length=1)]
    heatmap_loss: Literal["cross-entropy", "l2"]
    empty_share: _Share
    surface_head: bool = False
    pooled_orientation: bool = False
    guide: GuideSettings | None = None

    @property
    def crop_size(self) -> tuple[int, int]:
        """What the network takes. With a guide that is twice the trunk's `input_size`, for the guide's finer view."""
        zoom = 2 if self.guide else 1
        return zoom * self.input_size[0], zoom * self.input_size[1]


class Preset(_Section):
    name: str
    detector: NetworkSettings
    pose: PoseSettings
    only_sets: tuple[str, ...] | None = None  # the names of the only folders of photos that it may train on


def is_built_in(preset: Preset) -> bool:
    return any(path.stem == preset.name and load_preset(path.stem) == preset for path in PRESETS.glob("*.toml"))


def load_preset(name_or_path: str) -> Preset:
    built_in = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    path = built_in.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise TrainingInputError(f"{name_or_path} is neither a preset file nor one of: {', '.join(built_in)}")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if (parent := table.pop("extends", None)) is not None:
            if str(parent) not in built_in:
                raise ValueError(f"extends must be one of: {', '.join(built_in)}")
            table = _overlaid(load_preset(parent).model_dump(), table)
        return Preset.model_validate(table)
    except ValidationError as error:
        raise TrainingInputError(f"{path}: {describe_invalid(error.errors())}") from error
    except ValueError as error:
        raise TrainingInputError(f"{path}: {error}") from error


def _overlaid(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _overlaid(base.get(key), value) for key, value in changes.items()}
    return changes
