"""The arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

from ifckt_ray.config import Config, load_config
from ifckt_ray.config.loading import REQUIRED, is_assignment

Data = Annotated[str, Argument(metavar="DATA", help="An ingested data set or a raw folder, local or s3://")]
Model = Annotated[str, Argument(metavar="MODEL", help="A model.safetensors, or a run or search folder")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output")]
Settings = Annotated[
    list[str] | None,
    Argument(metavar="[CONFIG.yaml] [KEY=VALUE ...]", help="Such as source=DIR target=DIR output=DIR"),
]


def config_from(settings: list[str], otherwise: str | None = None) -> Config:
    """The first argument is the file, unless it is an assignment; `otherwise` is then read instead."""
    if settings and not is_assignment(settings[0]):
        return load_config(settings[0], settings[1:], REQUIRED)
    return load_config(otherwise or {}, settings, REQUIRED)
