"""From a config to a job. Every mistake that can be found without training is found here, before Ray starts."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ifckt_ray.config import Config
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.config.schema import FPS
from ifckt_ray.console import say
from ifckt_ray.data.ingest import ingest, open_data
from ifckt_ray.data.manifest import Manifest, Split
from ifckt_ray.data.raw import RawData
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.job import TARGET_IMAGES, VALIDATION, Job
from ifckt_ray.errors import UserError, bullets
from ifckt_ray.runs.folder import STAGES, Folder, RunFolder, find_model
from ifckt_ray.storage import Location


class Inputs(NamedTuple):
    """The one split that is read of each data set: ingested, or still raw."""

    source: Manifest | RawData
    target: Manifest | RawData
    target_validation: Manifest | RawData | None


def check_paths(cfg: Config) -> Inputs:
    """Look at every path in the config, write nothing, and list all that are wrong."""
    checks: dict[str, Callable[[Location], Any]] = {
        "source": lambda root: _one_split(root, ("train",), labels=True),
        "target": lambda root: _one_split(root, ("train",), labels=False, fps=cfg.data.fps),
        "target_validation": lambda root: _one_split(root, ("val", "train"), labels=True),
        "output": Location.check_writable,
        "cache": Location.check_writable,
        "init": find_model,
    }
    found, problems = {}, []
    for key, check in checks.items():
        if path := getattr(cfg, key):
            try:
                found[key] = check(Location.of(path))
            except UserError as error:
                problems.append(f"{key}: {error}")
    if problems:
        raise UserError(bullets("The config has mistakes:", problems))
    return Inputs(found["source"], found["target"], found.get("target_validation"))


def _one_split(root: Location, wanted: Sequence[str], labels: bool, fps: float = FPS) -> Manifest | RawData:
    """The first of the `wanted` splits that there is."""
    data = open_data(root, labels, fps)
    for split in wanted:
        if split in data.splits:
            return data.only([split])
    raise UserError(f"{root} has no {' or '.join(wanted)} split, only {', '.join(data.splits)}. A run reads no other.")


def settle(cfg: Config, folder: Folder, has_gpus: Callable[[], bool]) -> Config:
    """Fill in what depends on the hardware, and spell paths out, so that the config repeats the run anywhere."""
    paths = {key: getattr(cfg, key) for key in (*REQUIRED, "target_validation", "init", "cache")}
    if cfg.model.weights not in ("pretrained", "random"):
        paths["model.weights"] = cfg.model.weights
    cfg = cfg.changed({key: str(Location.of(path)) for key, path in paths.items() if path})
    if cfg.preset is None:
        if claimed := folder.claimed():
            preset, reason = claimed["preset"], "as when this folder was started"
        elif cfg.gpus_per_worker != 0 and has_gpus():
            preset, reason = "gpu", "since there are GPUs"
        else:
            preset, reason = "cpu", "since there are no GPUs to use"
        say(f"No preset was named: using {preset}, {reason}.")
        cfg = cfg.changed({"preset": preset})
    folder.check(cfg, {})
    if cfg.gpus_per_worker is None:
        cfg = cfg.changed({"gpus_per_worker": 1 if has_gpus() else 0})
    return cfg


def check_recipes(configs: Sequence[Config]) -> None:
    """Check that each config can train. Building its network also fetches the weights, once."""
    import torch

    from ifckt_ray.model.initial import initial_network

    built = set()
    for cfg in configs:
        if cfg.runtime == "ray" and cfg.workers > cfg.train.batch_size:
            raise UserError(
                f"workers: {cfg.workers} workers cannot share a batch of {cfg.train.batch_size}. "
                "Lower workers, or raise train.batch_size."
            )
        if (cfg.model, cfg.data.density_scale, cfg.init) not in built:
            built.add((cfg.model, cfg.data.density_scale, cfg.init))
            with torch.random.fork_rng(devices=[]):
                initial_network(cfg)


def claim(cfg: Config, inputs: Inputs, folder: Folder, search_space: dict[str, Any] | None = None) -> Job:
    """Ingest raw data into the folder, where every worker can reach it, and mark the folder as this job's."""
    source_root, source = _shards("source", inputs.source, Location.of(str(cfg.source)), folder)
    if source.labelled and source.outside is None:
        raise UserError(f"source: {cfg.source} has counts but no points. Training needs a points.csv (image,x,y).")
    if source.labelled < 2 or not source.counted:
        raise UserError(
            f"source: {cfg.source} has {source.labelled} labelled images and {source.counted} heads in its "
            "train split. It needs two images at least, with people in them: add a points.csv (image,x,y)."
        )
    target_root, target = _shards("target", inputs.target, Location.of(str(cfg.target)), folder)
    contents = {
        "the source's images": source.images_sha256[:16],
        "the source's labels": source.labels_sha256[:16],
        TARGET_IMAGES: target.images_sha256[:16],
    }
    if weights := _starting_file(cfg):
        contents["the starting weights"] = hashlib.sha256(weights.read()).hexdigest()[:16]
    validation = None
    if inputs.target_validation:
        given = Location.of(str(cfg.target_validation))
        root, split = _shards("target_validation", inputs.target_validation, given, folder)
        if not split.labelled:
            raise UserError(f"target_validation: {given} has no labels. Add a counts.csv (image,count).")
        validation = LabelledImages.of(root, split)
        contents[VALIDATION] = split.images_sha256[:8] + split.labels_sha256[:8]
    folder.claim(cfg, contents | ({"the search space": search_space} if search_space else {}))
    return Job(
        cfg=cfg,
        folder=RunFolder(folder.root),
        source=LabelledImages.of(source_root, source),
        source_mean=source.counted / source.labelled,
        target=Images.of(target_root, target),
        target_validation=validation,
        compares=cfg.score.unadapted,
        contents=contents,
        stages=Location.of(cfg.cache) if cfg.cache else folder.root / STAGES,
    )


def _starting_file(cfg: Config) -> Location | None:
    if cfg.init:
        return find_model(Location.of(cfg.init))
    return None if cfg.model.weights in ("pretrained", "random") else Location.of(cfg.model.weights)


def _shards(role: str, data: Manifest | RawData, root: Location, folder: Folder) -> tuple[Location, Split]:
    (name,) = data.splits
    if isinstance(data, Manifest):
        return root, data.splits[name]
    copy = folder.root / f"data/{role}"
    stored = Manifest.find(copy)
    if stored is None or name not in stored.splits or folder.claimed() is None:
        return copy, ingest(data, copy).splits[name]
    # Resuming: keep the shards, but describe the folder as it is now, so that a change to it is refused.
    return copy, data.read().splits[name].model_copy(update={"shards": stored.splits[name].shards})
