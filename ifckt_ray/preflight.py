"""From a config to a job. Every mistake that can be found without training is found here, before Ray starts."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ifckt_ray.config import Config
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.config.schema import FPS
from ifckt_ray.console import number_of, say, some_of
from ifckt_ray.data.ingest import open_data
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.raw import RawData
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.job import Job
from ifckt_ray.errors import UserError, bullets, would_replace
from ifckt_ray.run_data import RunData, check_room
from ifckt_ray.runs import claim as keys
from ifckt_ray.runs.claim import Claim
from ifckt_ray.runs.folder import STAGES, Folder, RunFolder, SearchFolder
from ifckt_ray.runs.models import find_model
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
    """Take the first of the `wanted` splits that there is, and say what that leaves out."""
    data = open_data(root, labels, fps)
    split = next((split for split in wanted if split in data.splits), None)
    if split is None:
        raise UserError(
            f"{root} has no {' or '.join(wanted)} split, only {', '.join(data.splits)}. A run reads no other. "
            "To use these images, give their own folder."
        )
    for name, other in data.splits.items():
        if name != split:
            files = f"{number_of(len(other), 'file')} ({some_of(other, 1)})" if isinstance(other, list) else "images"
            say(f"{root}: only the {split} split is read. Left out: the {name} split's {files}.")
    return data.only([split])


def settle(cfg: Config, inputs: Inputs, folder: Folder, has_gpus: Callable[[], bool], replace: bool = False) -> Config:
    """Fill in what depends on the hardware, spell paths out, and refuse a folder that holds something else."""
    paths = {key: getattr(cfg, key) for key in (*REQUIRED, "target_validation", "init", "cache")}
    if cfg.model.weights not in ("pretrained", "random"):
        paths["model.weights"] = cfg.model.weights
    cfg = cfg.changed({key: str(Location.of(path)) for key, path in paths.items() if path})
    if cfg.preset is None:
        if (claimed := folder.claimed()) and claimed.preset_by_hardware:
            preset, reason = claimed.experiment["preset"], "as when this folder was started"
        elif cfg.gpus_per_worker != 0 and has_gpus():
            preset, reason = "gpu", "since there are GPUs"
        else:
            preset, reason = "cpu", "since there are no GPUs to use"
        say(f"No preset was named: using {preset}, {reason}.")
        cfg = cfg.changed({"preset": preset})
    resumed_claim(cfg, folder, replace)
    check_room(cfg, [role for role, data in inputs._asdict().items() if isinstance(data, RawData)], folder, replace)
    if cfg.gpus_per_worker is None:
        cfg = cfg.changed({"gpus_per_worker": 1 if has_gpus() else 0})
    return cfg


def resumed_claim(cfg: Config, folder: Folder, replace: bool) -> Claim | None:
    """Return the folder's claim if these settings resume it. Anything else that it holds needs `replace`."""
    claim = folder.claimed()
    if claim is None:
        files = folder.files_in_the_way()
        if files and not replace:
            names = some_of([file.uri.removeprefix(f"{folder.root}/") for file in files])
            raise would_replace(f"{folder.root} already holds {names}, which this {folder.job} would replace.")
    elif claim.job != folder.job:
        if not replace:
            raise would_replace(f"{folder.root} holds a {claim.job}, not a {folder.job}.")
    elif changes := claim.changed_settings(cfg):
        if not replace:
            raise would_replace(f"{folder.root} holds a different {folder.job}.", changes)
    else:
        return claim
    return None


def check_recipes(configs: Sequence[Config]) -> None:
    """Check that each config can train. Building its network also fetches the weights, once."""
    import torch

    from ifckt_ray.model.file import open_model
    from ifckt_ray.model.initial import initial_network

    if init := configs[0].init:
        open_model(Location.of(init))  # for its warnings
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


def claim(
    cfg: Config,
    inputs: Inputs,
    folder: Folder,
    replace: bool = False,
    preset_by_hardware: bool = False,
    search_space: dict[str, Any] | None = None,
) -> Job:
    """Ingest raw data into the folder, where every worker can reach it, and mark the folder as this job's."""
    resumed = resumed_claim(cfg, folder, replace)
    data = RunData(cfg, folder, resumed, replace)
    source = data.source(inputs.source)
    target = data.target(inputs.target, unfinished=_has_work_left(cfg, folder) if resumed else False)
    contents = {
        keys.SOURCE_IMAGES: source.split.images_sha256[:16],
        keys.SOURCE_LABELS: source.split.labels_sha256[:16],
        keys.TARGET_IMAGES: target.split.images_sha256[:16],
    }
    if weights := _starting_file(cfg):
        contents[keys.STARTING_WEIGHTS] = hashlib.sha256(weights.read()).hexdigest()[:16]
    experiment = contents | ({keys.SEARCH_SPACE: search_space} if search_space else {})
    changed = resumed.changed_contents(experiment) if resumed else []
    if changed and not replace:
        raise would_replace(f"{folder.root} holds a different {folder.job}.", _describe(changed, cfg))
    validation = data.validation(inputs.target_validation) if inputs.target_validation else None
    if replace and (changed or not resumed):
        if weights in folder.files_in_the_way():
            raise UserError(f"{weights} is what this {folder.job} starts from. Copy it out of {folder.root} first.")
        folder.clear()
    folder.claim(cfg, experiment, preset_by_hardware)
    run = RunFolder(folder.root)
    return Job(
        cfg=cfg,
        folder=run,
        candidate=run.unadapted if cfg.method.variant == "no-adapt" else run.adapted,
        source=LabelledImages.of(*source),
        source_mean=source.split.counted / source.split.labelled,
        target=Images.of(*target),
        target_validation=LabelledImages.of(*validation) if validation else None,
        contents=contents,
        regions_digest=target.split.regions_sha256[:16],
        validation_digest=validation.split.images_sha256[:8] + validation.split.labels_sha256[:8] if validation else "",
        stages=Location.of(cfg.cache) if cfg.cache else folder.root / STAGES,
    )


def _has_work_left(cfg: Config, folder: Folder) -> bool:
    if not folder.finished():
        return True
    if isinstance(folder, SearchFolder):
        return len(folder.result().trials) < cfg.search.trials
    return False


def _describe(changed: list[str], cfg: Config) -> list[str]:
    now = {
        keys.SEARCH_SPACE: f"Give the one that it was started with: --space {cfg.output}/space.yaml",
        keys.STARTING_WEIGHTS: f"Now: {_starting_file(cfg) or 'no file'}",
        keys.TARGET_IMAGES: f"Now: {cfg.target}",
    }
    return [f"{key} changed. {now.get(key, f'Now: {cfg.source}')}" for key in changed]


def _starting_file(cfg: Config) -> Location | None:
    if cfg.init:
        return find_model(Location.of(cfg.init))
    return None if cfg.model.weights in ("pretrained", "random") else Location.of(cfg.model.weights)
