"""The arguments that several commands share."""

import math
from typing import Annotated

from typer import Argument, BadParameter, Option

from ifckt_ray.config import Config
from ifckt_ray.config.loading import is_assignment
from ifckt_ray.config.schema import SETTINGS


def check_rate(fps: float | None) -> float | None:
    if fps is not None and not 0 < fps < math.inf:
        raise BadParameter("it must be above 0")
    return fps


Data = Annotated[str, Argument(metavar="DATA", help="An ingested data set, a raw folder or a video; local or s3://")]
Model = Annotated[
    str, Argument(metavar="MODEL", help="A run or search folder, a model.safetensors or, to count, an .onnx file")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Where to count: cpu, cuda or cuda:N. By default a GPU, if one works")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check the config, and estimate minutes and gigabytes from a few timed steps")
]
Replace = Annotated[
    bool, Option("--replace", help="Allow replacing what this command did not write from the same input")
]
NoPictures = Annotated[bool, Option("--no-pictures", help="Make the page without any frame of the footage")]
Fps = Annotated[
    float, Option(metavar="RATE", callback=check_rate, help="Frames a second to take from videos and streams")
]
Duration = Annotated[
    float | None, Option(metavar="SECONDS", help="How long to read live streams; by default, until Ctrl-C")
]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="The zone of footage whose clock states none, such as Europe/Berlin")
]
Roi = Annotated[
    str | None, Option(metavar="MASK", help="Count only where this image is not black; by default, roi.png")
]
Options = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="For the reader, such as classes=man,woman; see docs/data.md")
]
Settings = Annotated[
    list[str] | None,
    Argument(
        metavar="[CONFIG.yaml | RUN] [KEY=VALUE ...]",
        help="Such as source=DIR target=DIR output=DIR. A finished RUN gives its source, settings and stages",
    ),
]


def config_help() -> str:
    """List the presets and the common keys. The backspace keeps the help's formatter from joining the lines."""
    keys: tuple[str, ...] = ("source", "target", "output", "preset", "target_labels", "target_validation")
    keys += ("runtime", "workers", "search.trials")
    presets = "cpu (a laptop), gpu, edge (small and fast), paper (the printed recipe), smoke (only checks a set-up)"
    lines = [f"  {key:<19}{SETTINGS[key].description.replace('`', '')}" for key in keys]
    return "\n".join([f"Presets: {presets}.\n\n\b\nCommon keys; docs/configuration.md has all:", *lines])


def options_from(given: list[str] | None) -> dict[str, str]:
    return dict(option.lower().partition("=")[::2] for option in given or ())


def config_from(settings: list[str], otherwise: str | None = None, no_pictures: bool = False) -> Config:
    """Load the config from the arguments. The first is its file or a run; if it is ``KEY=VALUE``, `otherwise` is."""
    from ifckt_ray.runtime.continuing import open_config

    settings = [*settings, "pictures=false"] if no_pictures else settings
    if settings and not is_assignment(settings[0]):
        return open_config(settings[0], settings[1:])
    return open_config(otherwise or {}, settings)
