"""The space of a search: the one that was given, the one that its folder has, or one that suits its recipe."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from ifckt_ray.config import Config
from ifckt_ray.config.documents import parse
from ifckt_ray.config.inheriting import FROM_INIT
from ifckt_ray.config.schema import RESNET18
from ifckt_ray.runs.claim import SEARCH_SPACE
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.tune.space import Space, SpaceLike
from ifckt_ray.utils import Location

LIGHT_ENCODERS = ("mobilenetv3_large_100.ra_in1k", RESNET18)


def space_of_search(given: SpaceLike, replace: bool, cfg: Config) -> Space:
    """`cfg` is the plan's config, which has its preset."""
    if given is None and not replace and (claim := SearchFolder(Location.of(str(cfg.output))).claimed()):
        given = claim.experiment.get(SEARCH_SPACE)
    if given is None:
        return Space.load(default_space(cfg)).around(cfg).including(cfg)
    return Space.load(given).around(cfg)


def default_space(cfg: Config) -> Mapping[str, Any]:
    if cfg.search.max_ms:
        return _for_speed(cfg)
    name = "printed" if not cfg.method.repaired else "default" if cfg.method.keep_aligning else "target-only"
    space = parse(files(__package__).joinpath(f"{name}.yaml").read_text(encoding="utf-8"), name)
    return {key: one for key, one in space.items() if not (cfg.init and key in FROM_INIT.values())}


def _for_speed(cfg: Config) -> dict[str, Any]:
    """Return the keys that decide a frame's time. A model that starts from `init` keeps its encoder and width."""
    model, space = cfg.model, dict[str, Any]()
    if cfg.taught:
        space["data.rescale"] = {"times": [0.4, 2 if model.light else 1]}
    if cfg.method.graphs:
        space["method.graphs"] = {"choice": [True, False]}
    if not cfg.init:
        others = LIGHT_ENCODERS if model.light and model.weights == "pretrained" else model.encoder.split("+")
        space["model.encoder"] = {"choice": [model.encoder, *others]}
        space["model.width"] = {"choice": [model.width, max(4, model.width // 2), min(2048, 2 * model.width)]}
    return space
