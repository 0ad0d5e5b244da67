"""Every config key, with its default, what it affects and its meaning. The defaults are the `cpu` preset."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from ifckt_ray.config.documents import flatten, nest, parse
from ifckt_ray.config.settings import (
    ADAPTING_I,
    ADAPTING_II,
    GRAPH,
    NOTHING,
    PATH,
    STAGE_I,
    STAGE_II,
    WARM_UP,
    declared_settings,
    setting,
)

STRIDE = 8
"""Image pixels to one cell of a feature map or a density map, along each side."""
FROZEN_STRIDE = 16
"""The same, within a network whose encoder is frozen. Its density map is resampled to `STRIDE` afterwards."""
FPS = 1.0
DINOV2, RESNET18, DETR = "vit_small_patch14_reg4_dinov2.lvd142m", "resnet18.a1_in1k", "facebook/detr-resnet-50"

Preset = Literal["paper", "gpu", "cpu", "edge", "smoke"]
PathText = Annotated[str, BeforeValidator(lambda v: os.fspath(v) if isinstance(v, os.PathLike) else v)]
OptionalPath = Annotated[PathText | None, AfterValidator(lambda path: path or None)]
Paths = Annotated[PathText | tuple[PathText, ...] | None, AfterValidator(lambda paths: _simplest(paths))]
EncoderName = Annotated[str, Field(pattern=r"^[\w.\-]+(\+[\w.\-]+)*$")]
"""A timm name, or several joined by ``+``."""
EncoderStrides = Annotated[tuple[Annotated[int, Field(ge=4, le=32)], ...], Field(min_length=1)]
Width = Annotated[int, Field(ge=1, le=2048)]
Scales = Annotated[int, Field(ge=1, le=6)]
Rounds = Annotated[int, Field(ge=1, le=16)]
Factor = Annotated[float, Field(le=1e30)]
"""A number that multiplies float32 tensors, which overflow not far above this limit."""


def _class_name(name: str) -> str:
    module, _, own = name.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in (*module.split("."), own)):
        raise PydanticCustomError("class_name", "should be module:Class, such as mine:Motion for a class in mine.py")
    return name


ClassName = Annotated[str, AfterValidator(_class_name)]
ClassNames = Annotated[tuple[ClassName, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def _simplest(paths: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
    several = tuple(dict.fromkeys(filter(None, [paths] if isinstance(paths, str) else paths or ())))
    return several if len(several) > 1 else next(iter(several), None)


def numbered_paths(key: str, paths: str | Sequence[str] | None) -> dict[str, str]:
    """Name each path of a setting: ``source``, then ``source-2``, and so on."""
    listed = [paths] if isinstance(paths, str) else paths or ()
    return {key if number == 1 else f"{key}-{number}": path for number, path in enumerate(listed, 1)}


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
    variant: Literal["no-adapt", "ifckt", "ifckt-plus"] = setting(
        "ifckt-plus", STAGE_I, "Source only, for as many steps as `ifckt-plus`; stage I; both stages"
    )
    gamma0: Factor = setting(1.0, ADAPTING_I, "γ0, the weight of the decoupling losses. The paper fixes it at 1", ge=0)
    gamma1: Factor = setting(1.0, ADAPTING_I, "γ1, the weight of the density bridge loss", ge=0)
    gamma2: Factor = setting(0.3, ADAPTING_I, "γ2, the weight of the feature bridge loss", ge=0)
    gamma3: Factor = setting(1.0, ADAPTING_II, "γ3, the weight of stage II's adversarial loss", ge=0)
    lambda_: float = setting(
        0.74, ADAPTING_II, "λ, the share of target images that are confident", alias="lambda", ge=0, le=1
    )
    N: Scales = setting(3, GRAPH, "Pyramid scales, and so nodes in each set of a graph")
    K: Rounds = setting(3, GRAPH, "Rounds of message passing")
    repaired: bool = setting(True, ADAPTING_I, "Use our recipe; if false, both stages are as printed")
    distance: Literal["pooled", "poisson", "squared"] = setting(
        "pooled",
        WARM_UP,
        "Between density maps: the Poisson deviance of cells and of their 4 x 4 sums; of cells; the squared error",
    )
    graphs: bool = setting(True, GRAPH, "Use the relation graphs. The bridge and the ranking need them")
    bridge: bool = setting(True, ADAPTING_I, "Use the two bridge losses")
    ranking: bool = setting(True, ADAPTING_II, "Rank the target in stage II; if false, all of it is confident")
    keep_aligning: bool = setting(
        True, ADAPTING_II, "Stage I's losses stay on in stage II; if false, stage II reads only the target"
    )
    warmup_objective: ClassName | None = setting(None, WARM_UP, "Your own `module:Class`, also for all of `no-adapt`")
    stage1_objective: ClassName | None = setting(None, ADAPTING_I, "The same for stage I")
    stage2_objective: ClassName | None = setting(None, ADAPTING_II, "The same for stage II", also="objective loss")


class Model(Section):
    encoder: EncoderName = setting(
        f"{DINOV2}+{RESNET18}",
        WARM_UP,
        "A convolutional network or, if frozen, a vision transformer, by its timm name. `+` joins frozen ones",
        also="backbone arch",
    )
    frozen: bool = setting(True, WARM_UP, "Train only the layers after the encoder")
    light: bool = setting(
        False, WARM_UP, "If the encoder trains, build for speed: narrow layers after it, and one resizing of a frame"
    )
    encoder_strides: EncoderStrides = setting(
        (8, 16), WARM_UP, "Which of a convolutional encoder's feature maps are read; deeper layers are dropped"
    )
    weights: PathText = setting(
        "pretrained",
        WARM_UP,
        "The encoders': `pretrained`, `random`, or the path or URI of a state dict, which serves those that it fits",
        fixed=True,
    )
    freeze_early: bool = setting(True, WARM_UP, "If the encoder trains, freeze its pretrained layers up to stride 4")
    train_batch_norm: bool = setting(
        False, WARM_UP, "Update the batch-norm statistics of an encoder that trains, until the last fifth of stage II"
    )
    width: Width = setting(
        64, WARM_UP, "Channels of the decoupled features and of the graphs; if frozen, these have a quarter"
    )
    shortcut: bool = setting(True, WARM_UP, "A graph adds to the invariant features, and starts by adding nothing")
    critic_widths: tuple[Width, ...] = setting(
        (16, 16, 16, 16), WARM_UP, "Hidden channels of each discriminator", min_length=1
    )

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in ("pretrained", "random") else self.weights

    @property
    def stride(self) -> int:
        return FROZEN_STRIDE if self.frozen else STRIDE


def _of_labels(default: Any, text: str, **limits: Any) -> Any:
    """Declare a setting of the pseudo-labels. They also judge a search's trials, so it cannot be searched."""
    return setting(default, ADAPTING_II, text, fixed=True, **limits)


class TeacherSection(Section):
    settings: tuple[str, ...] | None = setting(
        None,
        ADAPTING_I,
        "The teachers' own preset, and keys of `model`, `data` and `train`, as `KEY=VALUE`. By default, the run's",
        fixed=True,
    )
    encoders: tuple[EncoderName, ...] = setting(
        (DINOV2, RESNET18),
        ADAPTING_I,
        "A counter each: the first locates people, and the others may add to its count. `[]` is `model.encoder`",
        fixed=True,
    )
    steps: int | None = setting(
        None,
        ADAPTING_I,
        "Steps that each of them trains. By default the warm-up's, or the preset's with `init` or no warm-up",
        ge=1,
        fixed=True,
    )
    detector: OptionalPath = setting(
        DETR,
        ADAPTING_I,
        "An object detector that finds people: its name on the Hugging Face hub, or its folder. `null` is none",
        fixed=True,
    )
    extra: ClassNames = setting((), ADAPTING_I, "Your own teachers, as `module:Class`", fixed=True, also="custom class")
    confidence: float = _of_labels(0.9, "The detector's confidence from which a box is a person", gt=0, le=1)
    scenery: bool = _of_labels(True, "In a fixed view, take what looks the same at times far apart for scenery")
    min_agreement: float = _of_labels(
        0.3, "The share of the people whom two teachers must both find, for the model to be trusted", ge=0, le=1
    )
    frames: int = _of_labels(96, "Whole target frames that the teachers label for stage II", ge=1)
    enlargement: float = _of_labels(2, "At scale 1, the first counter also sees frames this much larger", ge=1, le=4)
    compare_radius: int = _of_labels(1, "Cells around a cell over which the counters are compared", ge=0, le=99)
    max_gain: Factor = _of_labels(4, "The most by which another counter multiplies the first one's count", ge=1)
    patch_radius: int = _of_labels(2, "Cells around a cell that make its patch", ge=0, le=99)
    nobody: float = _of_labels(0.2, "A patch with fewer people than this is emptied", ge=0, le=1)
    somebody: float = _of_labels(0.5, "A patch with more people than this is kept whole", ge=0, le=1)
    max_completion: Factor = _of_labels(1.25, "The most by which a doubtful person is raised towards one", ge=1)


class Data(Section):
    crop: int = setting(
        256, WARM_UP, "Side of a training crop, in pixels", ge=32, multiple_of=32, also="crop_size patch_size"
    )
    views: int | None = setting(
        2048,
        WARM_UP,
        "Reuse this many source crops and a third as many of the target, with their features. `null` draws new ones",
        ge=1,
    )
    crops_per_image: int = setting(1, WARM_UP, "Crops in a row from one decoding, so that loading keeps up", ge=1)
    max_size: int = setting(
        1024,
        WARM_UP,
        "Longer images are shrunk to this, unless a camera's people are too small for that; stored with the model",
        ge=32,
        also="imgsz resolution image_size",
    )
    max_camera_size: int | None = setting(
        None,
        ADAPTING_I,
        "The longest side at which small people are counted. By default `data.max_size` if you set that, else 4096",
        ge=32,
        fixed=True,
    )
    rescale: float = setting(
        1, ADAPTING_I, "Each camera is counted at this multiple of the teachers' scale; less is faster", ge=0.1, le=2
    )
    zoom: float = setting(2.5, WARM_UP, "Source crops are enlarged or shrunk by up to this factor", ge=1, le=8)
    camera_zoom: float = setting(1, ADAPTING_I, "The same for a camera's crops, around its scale", ge=1, le=8)
    jitter: float = setting(0.2, WARM_UP, "Range of brightness, contrast and saturation changes", ge=0, lt=1)
    relight: float = setting(
        0.5, ADAPTING_I, "Share of a camera's crops that are shown in another light, with the same label", ge=0, le=1
    )
    degrade: float = setting(
        0, ADAPTING_I, "Share of them that are shown in poor light: dark, shaded, grey, blurred or noisy", ge=0, le=1
    )
    sigma: Factor = setting(8.0, WARM_UP, "Width of a head's Gaussian, in pixels; narrower in crowds", gt=0)
    density_scale: Factor = setting(10.0, WARM_UP, "The network predicts densities times this", gt=0)
    fps: Factor = setting(FPS, NOTHING, "Frames a second that are taken from a target's videos", gt=0)
    val_share: float = setting(0.1, WARM_UP, "Share of the source held back for validation", gt=0, lt=1, fixed=True)

    @property
    def largest_size(self) -> int:
        return max(self.max_size, self.max_camera_size or 0)


class Train(Section):
    batch_size: int = setting(8, WARM_UP, "Crops a step from each domain, over all workers", ge=1)
    micro_batch: int | None = setting(
        None, NOTHING, "Most crops a domain in one pass of a worker; by default all, or as many as fit its GPU", ge=1
    )
    warmup_steps: int = setting(
        1200, WARM_UP, "Steps on the source alone, before stage I", ge=0, also="epochs steps iterations"
    )
    stage1_steps: int = setting(40, STAGE_I, "Steps of stage I", ge=0)
    stage2_steps: int = setting(200, STAGE_II, "Steps of stage II", ge=0)
    optimizer: Literal["adam", "sgd"] = setting("adam", WARM_UP, "For the counter; the critics use Adam")
    warmup_lr: Factor = setting(2e-3, WARM_UP, "The counter's learning rate in the warm-up", gt=0)
    lr: Factor = setting(5e-4, STAGE_I, "The counter's learning rate in stages I and II", gt=0, also="learning_rate")
    critic_lr: Factor = setting(3e-3, ADAPTING_I, "The learning rate of the discriminators and MINE", gt=0)
    schedule: Literal["cosine", "constant"] = setting(
        "cosine", WARM_UP, "Of the counter's rate within each stage; `cosine` ramps up first"
    )
    clip_norm: Factor | None = setting(
        1.0, WARM_UP, "Largest norm of the counter's gradient; 20 times this in our stage II", gt=0
    )
    dropout: float = setting(0.1, WARM_UP, "Share of the decoder's input channels that each crop loses", ge=0, lt=1)
    precision: Literal["auto", "fp32"] = setting(
        "auto",
        WARM_UP,
        "`auto` trains in bfloat16 on GPUs that have it, CPUs with AMX and AMD's since Zen 4. Other GPUs run a "
        "frozen encoder in float16",
        also="amp fp16 bf16",
    )
    log_every: int = setting(20, NOTHING, "Steps between rows of `metrics.jsonl`", ge=1)
    checkpoint_every: int = setting(200, NOTHING, "Steps between checkpoints", ge=1)


class ScoreSection(Section):
    images: int = setting(16, NOTHING, "Target images on which a model is scored", ge=2)
    judge: ClassName | None = setting(
        None, NOTHING, "Your own `module:Class`, in place of the label-free score", also="scorer metric"
    )
    guard: bool = setting(True, NOTHING, "Fail a run whose model has collapsed")
    unadapted: bool = setting(True, NOTHING, "Also train `no-adapt` from the same warm-up, and hand out the better")


class Search(Section):
    trials: int = setting(12, NOTHING, "Trials in all", ge=1, also="n_trials num_samples")
    hours: float | None = setting(None, NOTHING, "A command starts no trial after this long", gt=0, also="timeout")
    concurrent: int | None = setting(
        None, NOTHING, "Trials at a time; by default as many as fit, and as leave the sampler something to learn", ge=1
    )
    sampler: Literal["tpe", "gp", "random"] = setting("tpe", NOTHING, "Optuna's TPE, Gaussian process or random draws")
    shared_stages: bool = setting(True, NOTHING, "Trials share stages; if false, each trains from the start")
    screening: float = setting(
        1, NOTHING, "The share of their steps that trials train. Below 1, only the finalists train in full", gt=0, le=1
    )
    confirm: int = setting(2, NOTHING, "Leading trials that train again with another seed, as the defaults do", ge=0)
    max_ms: float | None = setting(None, NOTHING, "Milliseconds that the winner may take for a frame", gt=0)
    early_stopping: bool = setting(False, NOTHING, "Stop trials that score behind the others on the way")


class Config(Section):
    """The settings of a run or a search. Keys that are not given come from `preset`, then the defaults."""

    preset: Preset | None = setting(None, NOTHING, "By default `gpu` where there are GPUs, else `cpu`")
    source: Paths = setting(
        None, PATH, "Labelled photos, if you have any: a raw folder or an ingested data set, or a list", also="dataset"
    )
    target: Paths = setting(None, PATH, "Images to adapt to, or a list of such sets; labels are never read")
    target_labels: OptionalPath = setting(
        None, PATH, "Target frames with points. `train` frames train; `val` frames choose and calibrate", also="labels"
    )
    target_validation: OptionalPath = setting(
        None, PATH, "A few labelled target images. They choose the model, and train nothing", also="val validation"
    )
    output: OptionalPath = setting(None, PATH, "The run or search folder", also="out output_dir save_dir")
    init: OptionalPath = setting(None, PATH, "A model to start from", also="checkpoint finetune")
    cache: OptionalPath = setting(None, PATH, "A folder in which runs and searches share their stages")
    reuse: Paths = setting(
        None, PATH, "Other runs' `stages/`, which are read and never written. A run in the config's place sets this"
    )
    seed: int = setting(0, WARM_UP, "Of the weights, the crops and the sampler", ge=0, lt=2**31)
    runtime: Literal["ray", "local"] = setting("ray", NOTHING, "`local` is one process, without Ray")
    workers: int = setting(1, NOTHING, "Data-parallel workers of one run", ge=1, also="num_workers world_size")
    gpus_per_worker: float | None = setting(
        None, NOTHING, "By default 1 where there are GPUs", ge=0, le=1, also="gpu gpus device"
    )
    cpus_per_worker: int | None = setting(
        None, NOTHING, "By default 1 on a running cluster, else a share of this machine's cores", ge=1
    )
    pictures: bool = setting(
        True, NOTHING, "Whether reports and `evidence.json` hold frames. `--no-pictures` clears it"
    )
    method: Method = Method()
    model: Model = Model()
    teacher: TeacherSection = TeacherSection()
    data: Data = Data()
    train: Train = Train()
    score: ScoreSection = ScoreSection()
    search: Search = Search()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("preset") not in get_args(Preset):
            return given
        given = {k: v.model_dump(exclude_unset=True) if isinstance(v, Section) else v for k, v in given.items()}
        return nest(_preset(given["preset"]) | flatten(given))

    @property
    def adapts(self) -> bool:
        return self.method.variant != "no-adapt"

    @property
    def taught(self) -> bool:
        """Whether the teachers choose the counter's scale and its pseudo-labels. Otherwise they only judge it."""
        return self.adapts and self.method.repaired

    @property
    def distils(self) -> bool:
        """Whether a light network learns the target's cameras from larger teachers. It need not count other scenes."""
        return self.taught and self.model.light and self.teacher.settings is not None

    @property
    def has_baseline(self) -> bool:
        """Whether an unadapted model is trained beside the adapted one. It needs a source."""
        return self.adapts and self.score.unadapted and self.source is not None

    def paths(self, *keys: str) -> dict[str, str]:
        """Return the paths that these settings hold, as `numbered_paths` names them."""
        return {name: path for key in keys for name, path in numbered_paths(key, getattr(self, key)).items()}

    def flat(self) -> dict[str, Any]:
        """Return every setting by its dotted key, as a JSON value."""
        return flatten(self.model_dump(mode="json"))

    def given(self) -> dict[str, Any]:
        """Return the settings that the user or the preset gave, by their dotted keys."""
        return flatten(self.model_dump(mode="json", exclude_unset=True))

    def changed(self, changes: dict[str, Any]) -> Self:
        """Return a validated copy with some dotted keys replaced."""
        return self.model_validate(nest(self.given() | changes))


SETTINGS = declared_settings(Config)


@cache
def _preset(name: str) -> dict[str, Any]:
    text = files("ifckt_ray.config").joinpath("presets", f"{name}.yaml").read_text(encoding="utf-8")
    return flatten(parse(text, name))
