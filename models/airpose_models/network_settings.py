"""The sections of a preset. Each field's docstring is its row in the manual."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from airpose.keypoints import KEYPOINTS
from airpose.options import MAX_DETECTOR_SCALE

_Side = Annotated[int, Field(gt=0, multiple_of=32)]  # the trunks' coarsest stride
_Width = Annotated[int, Field(gt=0, multiple_of=8)]
_Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class TrunkSettings(Section):
    name: str
    """The timm model that turns pixels into features. For DETR, it is the model's name on the hub."""
    pretrained: bool = True
    """Start from that model's published weights."""
    frozen: tuple[str, ...] = ()
    """The modules that are not trained. Freezing the first ones saves time."""
    frozen_norms: bool = False
    """Keep the statistics of the trunk's batch norms."""


class Schedule(Section):
    steps: PositiveInt
    """The budget, unless the command gives one."""
    batch: Annotated[int, Field(ge=2)]  # batch norm needs company
    """The samples in one step of one process."""
    optimiser: Literal["muon", "sgd", "adam"] = "muon"
    """`muon` (with AdamW for all but the weight matrices), `sgd` (with a momentum of 0.9) or `adam`."""
    trunk_rate: PositiveFloat
    """The trunk's highest learning rate."""
    head_rate: PositiveFloat
    """The highest learning rate of everything else."""
    weight_decay: _Share = 0.03
    """The decay of the weight matrices."""
    max_gradient_norm: PositiveFloat = 10.0
    """A longer gradient is scaled down to this length."""
    warmup_share: _Share = 0.02
    """The first share of the budget, in which the rate rises."""
    decay_share: _Share = 0.7
    """The last share of the budget, in which the rate falls to zero."""
    rate_drops: tuple[_Share, ...] = ()
    """The shares of the budget at which the rate is divided by 10."""
    photos_from: _Share = 0
    """Before this share of the budget, only renders are drawn."""
    attention_from: _Share = 0
    """Before this share of the budget, the category attention is not trained."""
    validate_every: PositiveInt = 250
    """The steps between validations."""
    averaged_steps: PositiveInt = 1
    """The saved weights are a moving average over about this many steps, which makes them good at any step."""
    kept_share: _Share = 0
    """The saved weights lie this share of the way back to the starting ones, so that they keep what those knew."""
    bfloat16: bool = False
    """Compute in BF16 on a device that has it, which is about half as fast again."""
    gpu_steps: PositiveInt = 1
    """A GPU takes this many steps' samples in one update, with the rates raised by the cube root of it."""
    gpu_reuse: PositiveInt = 1
    """A GPU learns from each sample about this often, since the CPU cannot draw them as fast."""
    pool: PositiveInt | None = None
    """Draw only this many samples, and reuse them. A guide's frozen blocks then run once for each, at 0.2 MB apiece."""


class GuideSettings(Section):
    name: str
    """A timm vision transformer that also looks at the crop. It makes the network a slow, accurate teacher."""
    input_size: tuple[PositiveInt, PositiveInt]
    """The width and height at which it sees the crop."""
    blocks: PositiveInt
    """How many of its first blocks are kept."""
    tuned_blocks: NonNegativeInt = 0
    """How many of the last kept blocks are trained."""
    trunk_dropout: _Share = 0.5
    """The share of samples in which it must do without the trunk."""


class LossWeights(Section):
    points: NonNegativeFloat = 1.0
    """The weight of the keypoints' and the box's loss."""
    early_stages: NonNegativeFloat = 0.4
    """The weight of each earlier hourglass stage, as a share of the last one's."""
    size: NonNegativeFloat = 0.5
    """The weight of the size class's loss."""
    attitude: NonNegativeFloat = 0.5
    """The weight of the attitude's loss."""


class NetworkSettings(Section):
    input_size: tuple[_Side, _Side]
    """The input's width and height, in multiples of 32."""
    width: _Width
    """The channels of the heads."""
    trunk: TrunkSettings
    schedule: Schedule
    photo_share: _Share
    """The share of samples that start from a labelled photo. The others are pasted together."""


class DetectorSettings(NetworkSettings):
    architecture: Literal["pyramid", "centres", "regions", "detr"] = "centres"
    """`pyramid` has three heads and `centres` has one. `regions` is the AirPose paper's, and `detr` comes trained."""
    cut_out_share: _Share = 0
    """The share of pasted aircraft that are real ones, cut out of photos with a plain sky."""
    least_verdict: _Share = 0
    """The pose network's probability of an aircraft counts as at least this. It suits a detector that errs little."""
    score_power: Annotated[float, Field(gt=0, le=1)] = 1
    """For `pyramid`: its scores are raised to this power. Below 1, the pose network gets to judge fainter finds."""
    large_frame_scale: Annotated[int, Field(ge=1, le=MAX_DETECTOR_SCALE)] = 1
    """The `detector_scale` at which the bundle searches frames of 1,200 px or more by default."""
    blended_boxes: bool = True
    """For `centres`: take a box as the weighted mean of its 3x3 cells, which steadies it."""


class PoseSettings(NetworkSettings):
    architecture: Literal["compact", "regions", "caldn"] = "compact"
    """`compact` is the shipped one. `regions` and `caldn` are the two papers'."""
    keypoints: Annotated[tuple[str, ...], Field(min_length=4)] = KEYPOINTS
    """The points that it learns. The others are `null` in results."""
    context_width: Annotated[int, Field(gt=0, multiple_of=32)] = 128
    """The channels of the transformer layers, which look at the whole crop."""
    context_layers: NonNegativeInt = 2
    """The number of those layers."""
    hourglass_stages: PositiveInt = 1
    """The stages that refine the heatmaps."""
    landmark_trunk: str = "hrnet_w32"
    """For `caldn`: its HRNet, by its name in timm."""
    category_attention: bool = False
    """Let the size class gate the features' channels, as CALDN does."""
    category_concatenation: bool = False
    """Append the size class's feature to the others instead, or as well."""
    category_supervision: bool = True
    """Let the size labels shape the features."""
    true_category: bool = False
    """Steer by the labelled size class. Such a run is only for studies, and cannot be exported."""
    fusion: Annotated[tuple[Literal["colour", "heatmaps", "fused-image"], ...], Field(min_length=1)] = ("colour",)
    """What the attitude is read from: any of `colour`, `heatmaps` and `fused-image`."""
    fusion_width: _Width | None = None
    """The channels of the colour feature. By default it is `width`."""
    orientation: Literal["fourier", "free", "regression"] = "fourier"
    """The bins' logits come from `fourier` coefficients or are `free`. `regression` learns one quaternion instead."""
    soft_bins: bool = True
    """Teach a Gaussian over the nearest bins, and not only the nearest one."""
    heatmap_loss: Literal["cross-entropy", "l2", "mse"]
    """`cross-entropy` or `l2` on a spatial softmax, or the papers' `mse` against Gaussians of height 1."""
    recentrings: NonNegativeInt = 2
    """How often the window around a heatmap's peak is moved onto its own mean, which steadies the point."""
    loss_weights: LossWeights = LossWeights()
    empty_share: _Share = 0
    """The share of crops without an aircraft, from which it learns to reject the detector's mistakes."""
    verdict_offset: FiniteFloat = -2.0
    """Added to its verdict's logit at export. A network that has seen few backgrounds needs a low one."""
    sky_offset: Annotated[float, Field(ge=-10, le=10)] = 0
    """Added as well for a far find in a plain sky. A higher one finds more far aircraft, and more birds."""
    boxed_share: _Share = 0.12
    """The share of photos that have only a box, and teach only what a real aircraft looks like."""
    far_share: _Share = 0.2
    """The share of crops that are shrunk and enlarged again, as a far aircraft's is."""
    surface_head: bool = False
    """In training, also learn where on the airframe each cell lies. This tells above from below."""
    pooled_orientation: bool = False
    """Add a path from the pooled feature to the orientation bins."""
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
