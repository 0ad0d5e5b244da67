"""Turns a config into a plan. Finds every mistake that can be found without writing, before Ray starts."""

import dataclasses
import json
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ifckt_ray.config import Config
from ifckt_ray.config.inheriting import FINE_TUNING, inheriting, max_camera_size, needs_fine_tuning, teacher_steps
from ifckt_ray.config.schema import SETTINGS
from ifckt_ray.config.teaching import shared_by_teachers, teaching_config, with_teachers_files
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.runs.folder import Folder
from ifckt_ray.runs.models import find_model
from ifckt_ray.runs.user_code import NO_CODE, UserCode
from ifckt_ray.runtime import Runtime, open_runtime
from ifckt_ray.runtime.run_data import DATA_SETS, DataSets, check_copy_places, open_split
from ifckt_ray.runtime.user_classes import user_code
from ifckt_ray.utils import Location, UserError, bullets, log

F = TypeVar("F", bound=Folder)


@dataclass(frozen=True)
class Plan(Generic[F]):
    """Everything that is decided before training starts. Later code only reads it."""

    cfg: Config
    """The config with its preset, GPUs and absolute paths filled in, so that it repeats the run anywhere."""
    data: DataSets
    folder: F
    runtime: Runtime
    replace: bool
    preset_by_hardware: bool
    code: UserCode = NO_CODE


@contextmanager
def preflight(
    cfg: Config,
    folder_at: Callable[[Location], F],
    replace: bool = False,
    extremes: Callable[[Config], Sequence[Config]] = lambda cfg: [cfg],
    check_resources: bool = True,
    callbacks: Sequence[Any] = (),
) -> Iterator[Plan[F]]:
    """Check a config and yield its plan, with the runtime open. A search's `extremes` are checked too."""
    found = check_paths(cfg)
    folder = folder_at(Location.of(str(cfg.output)))
    with closing(open_runtime(cfg, callbacks)) as runtime:
        plan = resolve(cfg, found, folder, runtime, replace)
        with user_code([plan.cfg, *extremes(plan.cfg)]) as code:
            check_recipes(extremes(plan.cfg))
            if check_resources:
                runtime.check(plan.cfg)
            runtime.check_code(code)
            yield dataclasses.replace(plan, code=code)


def check_paths(cfg: Config) -> dict[str, Any]:
    """Check every path in the config, and report all bad ones in one error. Return what each holds, by key."""
    checks: dict[str, Callable[[Location], Any]] = {"output": Location.check_writable, "init": find_model}
    checks["cache"] = Location.check_writable
    found, problems = {}, []
    for key, path in cfg.paths(*DATA_SETS, *checks).items():
        try:
            found[key] = checks[key](Location.of(path)) if key in checks else open_split(key, cfg)
        except UserError as error:
            problems.append(f"{key.partition('-')[0]}: {error}")
    for key in ("source", "target") if not problems else ():
        places = [Location.of(path).real() for path in cfg.paths(key).values()]
        problems += [f"{key}: {place} is given twice. Keep one." for place in {*places} if places.count(place) > 1]
    if problems:
        raise UserError(bullets("The config has mistakes:", problems))
    return found


def resolve(cfg: Config, found: dict[str, Any], folder: F, runtime: Runtime, replace: bool) -> Plan[F]:
    """Fill in what the config leaves open, and refuse an output folder that holds something else."""
    paths = {key: value for key, value in cfg.flat().items() if SETTINGS[key].affects.path}
    paths |= {"model.weights": cfg.model.weights_file, "init": found.get("init")}
    paths |= {"teacher.detector": detector} if (detector := cfg.teacher.detector) and os.path.isdir(detector) else {}
    by_hardware = cfg.preset is None
    cfg = cfg.changed({key: _absolute(path) for key, path in paths.items() if path})
    cfg = with_teachers_files(cfg, _teachers_file)
    cfg = cfg.changed({"preset": cfg.preset or _choose_preset(cfg, folder, runtime)})
    # This comes first, since a size that is inherited would look like one that the user chose.
    cfg = cfg.changed({"data.max_camera_size": max_camera_size(cfg)})
    cfg = _inherited(cfg, folder, replace)
    cfg = cfg.changed({"teacher.steps": teacher_steps(cfg)})
    data = {key: found[key] for key in cfg.paths(*DATA_SETS)}
    folder.resumed_claim(cfg, replace)
    check_copy_places(cfg, [key for key in data if isinstance(data[key], RawData)], folder, replace)
    if cfg.gpus_per_worker is None:
        cfg = cfg.changed({"gpus_per_worker": 1 if runtime.has_gpus() else 0})
    return Plan(cfg, data, folder, runtime, replace, by_hardware)


def _absolute(paths: object) -> str | list[str]:
    return [str(Location.of(path)) for path in paths] if isinstance(paths, list) else str(Location.of(str(paths)))


def _teachers_file(key: str, path: str) -> str:
    try:
        return str(find_model(Location.of(path)) if key == "init" else Location.of(path))
    except UserError as error:
        raise UserError(f"teacher.settings: {key}: {error}") from None


def _architecture(cfg: Config) -> dict[str, Any]:
    """Return the settings that `init` brings."""
    if not cfg.init:
        return {}
    from ifckt_ray.model.initial import architecture

    return architecture(Location.of(cfg.init))


def _inherited(cfg: Config, folder: Folder, replace: bool) -> Config:
    """Take the architecture from `init`. A folder keeps the defaults that it began with, if a release changed them."""
    of_init = _architecture(cfg)
    if of_init and cfg.model.light and not cfg.model.frozen and not of_init["model.light"]:
        raise UserError(
            f"init: {cfg.init} is a large network, and a small one cannot start from it. Leave init out. "
            "To learn from the teachers of its run, give that run: ifckt adapt RUN preset=edge output=FOLDER"
        )
    cfg = inheriting(cfg, of_init)
    claim = None if replace else folder.claimed()
    kept = claim.defaults() if claim and claim.experiment["preset"] == cfg.preset else {}
    return inheriting(cfg, (FINE_TUNING if needs_fine_tuning(cfg) else {}) | shared_by_teachers(cfg) | kept)


def _choose_preset(cfg: Config, folder: Folder, runtime: Runtime) -> str:
    if (claim := folder.claimed()) and claim.preset_by_hardware:
        preset, reason = claim.experiment["preset"], "as when this folder was started"
    elif _architecture(cfg).get("model.light"):
        preset, reason = "edge", "since init is a small network"
    elif cfg.gpus_per_worker != 0 and runtime.has_gpus():
        preset, reason = "gpu", "since there are GPUs"
    else:
        preset, reason = "cpu", "since there are no GPUs to use"
    log.info(f"No preset was named: using {preset}, {reason}.")
    return preset


def check_recipes(configs: Sequence[Config]) -> None:
    """Check that each config can train, by building its network. That also downloads the weights, once."""
    import torch

    from ifckt_ray.model.detector import PersonDetector
    from ifckt_ray.model.file import open_model
    from ifckt_ray.model.initial import initial_network, teacher_configs

    if init := configs[0].init:
        open_model(Location.of(init))  # for its warnings
    for cfg in configs:
        _check_without_source(cfg)
        _check_it_learns(cfg)
        if cfg.runtime == "ray" and cfg.workers > cfg.train.batch_size:
            raise UserError(
                f"workers: {cfg.workers} workers cannot share a batch of {cfg.train.batch_size}. "
                "Lower workers, or raise train.batch_size."
            )
    with _naming_teachers(configs[0]):
        teachers = teacher_configs(configs[0])
    for cfg in {(cfg.model, cfg.data.density_scale): cfg for cfg in [*configs, *teachers]}.values():
        with torch.random.fork_rng(devices=[]), _naming_teachers(configs[0]) if cfg in teachers else nullcontext():
            initial_network(cfg)
    if detector := configs[0].teacher.detector:
        PersonDetector(detector, torch.device("cpu"))


@contextmanager
def _naming_teachers(cfg: Config) -> Iterator[None]:
    """If the teachers have settings of their own, say that the cure for an error of theirs belongs there."""
    try:
        yield
    except UserError as error:
        if cfg.teacher.settings is None:
            raise
        example = shlex.quote(f"teacher.settings={json.dumps([*cfg.teacher.settings, 'KEY=VALUE'])}")
        raise UserError(f"{error} This is a teacher, so give its keys in their own list: {example}") from None


def _check_it_learns(cfg: Config) -> None:
    """The edge preset has only stage II. `ifckt` leaves that out, and the printed recipe has no teachers in it."""
    needs_earlier_stages = cfg.adapts and (cfg.method.variant == "ifckt" or not cfg.method.repaired)
    if cfg.model.light and needs_earlier_stages and not (cfg.init or cfg.train.warmup_steps or cfg.train.stage1_steps):
        given = "method.variant=ifckt" if cfg.method.variant == "ifckt" else "method.repaired=false"
        raise UserError(
            f"{given} learns from the source before stage II, and those stages have no steps here. "
            "Leave it out, or set train.warmup_steps and train.stage1_steps."
        )


def _check_without_source(cfg: Config) -> None:
    """Without labelled photos, the detector's labels are all that a model can learn from."""
    if cfg.source is not None:
        return
    if cfg.method.variant != "ifckt-plus" or not cfg.method.repaired:
        raise UserError("source: missing. The printed recipe, `no-adapt` and `ifckt` learn from it. Add source=PATH.")
    can_count = cfg.teacher.detector or cfg.teacher.extra
    if not can_count and not (teaching_config(cfg).preset == "smoke" and cfg.teacher.scenery):
        raise UserError("source: missing, and teacher.detector is null, so nothing can teach. Give one of the two.")
