"""Every config key, with its default and its meaning. The defaults are the `cpu` preset."""

import os
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ifckt_ray.config.documents import flatten, nest, parse

STRIDE = 8
"""Image pixels to one cell of a feature map or a density map, along each side."""
FPS = 1.0

Preset = Literal["paper", "gpu", "cpu", "smoke"]
PathText = Annotated[str, BeforeValidator(lambda v: os.fspath(v) if isinstance(v, os.PathLike) else v)]
EncoderName = Annotated[str, Field(pattern=r"^[\w.\-]+$")]
EncoderStrides = Annotated[tuple[Annotated[int, Field(ge=4, le=32)], ...], Field(min_length=1)]
Width = Annotated[int, Field(ge=1, le=2048)]
Scales = Annotated[int, Field(ge=1, le=6)]
Rounds = Annotated[int, Field(ge=1, le=16)]
Factor = Annotated[float, Field(le=1e30)]
"""It multiplies float32 tensors, which cannot hold much more."""


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
    )


class Method(Section):
    variant: Literal["no-adapt", "ifckt", "ifckt-plus"] = Field(
        "ifckt-plus", description="Source only, for as many steps as `ifckt-plus`; stage I; both stages"
    )
    gamma1: Factor = Field(1.0, ge=0, description="γ1, the weight of the density bridge loss")
    gamma2: Factor = Field(0.3, ge=0, description="γ2, the weight of the feature bridge loss")
    gamma3: Factor = Field(1.0, ge=0, description="γ3, the weight of stage II's adversarial loss")
    lambda_: float = Field(
        0.74, alias="lambda", ge=0, le=1, description="λ, the share of target images that are confident"
    )
    N: Scales = Field(3, description="Pyramid scales, and so nodes in each set of a graph")
    K: Rounds = Field(3, description="Rounds of message passing")
    repaired: bool = Field(True, description="Use our repairs of both stages; if false, they are as printed")
    distance: Literal["poisson", "squared"] = Field(
        "poisson", description="Between density maps: the Poisson deviance, or the printed squared error"
    )
    graphs: bool = Field(True, description="Use the relation graphs. The bridge and the ranking need them")
    bridge: bool = Field(True, description="Use the two bridge losses")
    ranking: bool = Field(True, description="Rank the target in stage II; if false, all of it is confident")


class Model(Section):
    encoder: EncoderName = Field("resnet18.a1_in1k", description="A convolutional network, by its timm name")
    encoder_strides: EncoderStrides = Field(
        (8, 16), description="Which of the encoder's feature maps are read; deeper layers are dropped"
    )
    weights: PathText = Field(
        "pretrained", description="The encoder's: `pretrained`, `random`, or a state dict's path or URI"
    )
    freeze_early: bool = Field(True, description="Do not train the encoder up to stride 4, unless it is `random`")
    train_batch_norm: bool = Field(False, description="Update the encoder's batch-norm statistics")
    width: Width = Field(32, description="Channels of the decoupled features and of the graphs")
    shortcut: bool = Field(True, description="A graph adds to the invariant features, and starts by adding nothing")
    critic_widths: tuple[Width, ...] = Field(
        (32, 32, 16, 16), min_length=1, description="Hidden channels of each discriminator"
    )


class Data(Section):
    crop: int = Field(192, ge=32, multiple_of=32, description="Side of a training crop, in pixels")
    crops_per_image: int = Field(1, ge=1, description="Crops in a row from one decoding, so that loading keeps up")
    max_size: int = Field(1024, ge=32, description="Longer images are shrunk to this; stored with the model")
    zoom: float = Field(1.3, ge=1, le=8, description="Crops are enlarged or shrunk by up to this factor")
    jitter: float = Field(0.2, ge=0, lt=1, description="Range of brightness, contrast and saturation changes")
    sigma: Factor = Field(8.0, gt=0, description="Width of a head's Gaussian, in pixels; narrower in crowds")
    density_scale: Factor = Field(10.0, gt=0, description="The network predicts densities times this")
    fps: Factor = Field(FPS, gt=0, description="Frames a second that are taken from a target's videos")
    val_share: float = Field(0.1, gt=0, lt=1, description="Share of the source held back for validation")


class Train(Section):
    batch_size: int = Field(8, ge=1, description="Crops a step from each domain, over all workers")
    warmup_steps: int = Field(1200, ge=0, description="Steps on the source alone, before stage I")
    stage1_steps: int = Field(40, ge=0, description="Steps of stage I")
    stage2_steps: int = Field(120, ge=0, description="Steps of stage II")
    optimizer: Literal["adam", "sgd"] = Field("adam", description="For the counter; the critics use Adam")
    warmup_lr: Factor = Field(3e-4, gt=0, description="The counter's learning rate in the warm-up")
    lr: Factor = Field(2e-4, gt=0, description="The counter's learning rate in stages I and II")
    critic_lr: Factor = Field(1e-4, gt=0, description="The learning rate of the discriminators and MINE")
    schedule: Literal["cosine", "constant"] = Field(
        "cosine", description="Of the counter's rate within each stage; `cosine` ramps up first"
    )
    clip_norm: Factor | None = Field(100.0, gt=0, description="Largest norm of the counter's gradient")
    precision: Literal["auto", "fp32"] = Field(
        "auto", description="`auto` trains in bfloat16 on GPUs that have it, CPUs with AMX and AMD's since Zen 4"
    )
    log_every: int = Field(20, ge=1, description="Steps between rows of `metrics.jsonl`")
    checkpoint_every: int = Field(200, ge=1, description="Steps between checkpoints")


class Score(Section):
    images: int = Field(32, ge=2, description="Target images on which consistency is measured")
    guard: bool = Field(True, description="Fail a run whose model has collapsed")
    unadapted: bool = Field(True, description="Also train `no-adapt` from the same warm-up, and hand out the better")


class Search(Section):
    trials: int = Field(12, ge=1, description="Trials in all")
    hours: float | None = Field(None, gt=0, description="A command starts no trial after this long")
    concurrent: int | None = Field(None, ge=1, description="Trials at a time; by default, as many as fit")
    shared_stages: bool = Field(True, description="Trials share stages; if false, each trains from the start")
    early_stopping: bool = Field(True, description="Stop trials that score behind the others on the way")


class Config(Section):
    """The settings of a run or a search. Keys that are not given come from `preset`, then the defaults."""

    preset: Preset | None = Field(None, description="By default `gpu` where there are GPUs, else `cpu`")
    source: PathText | None = Field(None, description="Labelled data: a raw folder or an ingested data set")
    target: PathText | None = Field(None, description="Images to adapt to; labels are never read")
    target_validation: PathText | None = Field(
        None, description="A few labelled target images. They choose the model, and train nothing"
    )
    output: PathText | None = Field(None, description="The run or search folder")
    init: PathText | None = Field(None, description="A model to start from")
    cache: PathText | None = Field(None, description="A folder in which runs and searches share their stages")
    seed: int = Field(0, ge=0, lt=2**31, description="Of the weights, the crops and the sampler")
    runtime: Literal["ray", "local"] = Field("ray", description="`local` is one process, without Ray")
    workers: int = Field(1, ge=1, description="Data-parallel workers of one run")
    gpus_per_worker: float | None = Field(None, ge=0, le=1, description="By default 1 where there are GPUs")
    cpus_per_worker: int | None = Field(
        None, ge=1, description="By default 1 on a running cluster, else a share of this machine's cores"
    )
    method: Method = Method()
    model: Model = Model()
    data: Data = Data()
    train: Train = Train()
    score: Score = Score()
    search: Search = Search()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("preset") not in get_args(Preset):
            return given
        given = {k: v.model_dump(exclude_unset=True) if isinstance(v, Section) else v for k, v in given.items()}
        return nest(_preset(given["preset"]) | flatten(given))

    @field_validator("source", "target", "target_validation", "output", "init", "cache")
    @classmethod
    def _blank_is_unset(cls, path: str | None) -> str | None:
        return path or None

    def flat(self) -> dict[str, Any]:
        """Every setting by its dotted key, as JSON would hold it."""
        return flatten(self.model_dump(mode="json"))

    def given(self) -> dict[str, Any]:
        """The settings that were stated or come from the preset, by their dotted keys."""
        return flatten(self.model_dump(mode="json", exclude_unset=True))

    def changed(self, changes: dict[str, Any]) -> Self:
        """A validated copy with some dotted keys replaced."""
        return self.model_validate(nest(self.given() | changes))


@cache
def _preset(name: str) -> dict[str, Any]:
    text = files("ifckt_ray.config").joinpath("presets", f"{name}.yaml").read_text(encoding="utf-8")
    return flatten(parse(text, name))
