"""A preset: the TOML file that says which networks to build and how to train them."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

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


class Preset(_Section):
    name: str
    detector: NetworkSettings
    pose: PoseSettings


def load_preset(name_or_path: str) -> Preset:
    built_in = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    path = built_in.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise TrainingInputError(f"{name_or_path} is neither a preset file nor one of: {', '.join(built_in)}")
    try:
        return Preset.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        raise TrainingInputError(f"{path}: {describe_invalid(error.errors())}") from error
    except ValueError as error:
        raise TrainingInputError(f"{path}: {error}") from error
