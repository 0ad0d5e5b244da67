"""Sets a rehearsal up, and turns what it has booked into a `Cost`."""

import dataclasses
import logging
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.cost import Cost, CostPart
from ifckt_ray.runs.folder import STAGES, RunFolder
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.cost.ledger import Ledger
from ifckt_ray.runtime.cost.rehearsal import LABELLING, TEACHERS, UNADAPTED, Rehearsal
from ifckt_ray.runtime.cost.training import FEATURES, SCORING
from ifckt_ray.runtime.preflight import Plan
from ifckt_ray.teaching.labelling import label_target
from ifckt_ray.utils import Location, log

IMPORT_SECONDS = time.process_time()
"""What this process has needed so far: about the time in which one of Ray's imports torch and this package."""
RAY_STARTS, GROUP_STARTS, POOL_STARTS = 1.5, 2, 1
"""In that unit, the time to start Ray, a group of training workers with its loaders, and the workers that label."""
RAY_GB, PROCESS_GB = 1.5, 0.5
"""The memory of Ray's own processes, and of each that only imports torch: the driver, and a group's controller."""
GB = 1e9
STARTING, RAY, FINISHING = "starting, and reading the data", "starting Ray's workers", "the model and its report"
_ORDER = STARTING, RAY, TEACHERS, FEATURES, LABELLING, *(one.title for one in StageId), SCORING, UNADAPTED, FINISHING
NO_GPU = "The workers have GPUs and this machine has none, so nothing was timed. Run this on a machine like theirs."
_OF_A_REHEARSAL = {"score.guard": False}
"""A model that has taken a few steps looks collapsed."""


class SearchWork(NamedTuple):
    """All that a search trains, apart from the teachers and the unadapted model."""

    first: Config
    """The config of the trial that is timed. A step of any other trial is taken to cost the same."""
    steps: Mapping[StageId, int]
    """Each stage's steps, added up over all trials."""
    models: int
    """How many models are scored and stored."""
    at_once: int


def estimate_run(plan: Plan[RunFolder], adapt: Callable[[Plan[RunFolder], Job], object]) -> Cost:
    """Estimate what is left of a run. `adapt` is all that a run does with its job."""
    if plan.cfg.gpus_per_worker and not torch.cuda.is_available():
        return Cost(note=NO_GPU)
    with _rehearsed(plan, runs=1) as (rehearsed, job, runtime):
        if runtime.resumed and plan.folder.finished() and plan.folder.result().scoring == job.scoring:
            return Cost(minutes=0, memory_gb=0, disk_gb=0, note=f"{plan.folder.root} holds this run, finished.")
        _label(job, runtime)
        with runtime.ledger.part(FINISHING):
            adapt(rehearsed, job)
        return _cost(plan, runtime)


def estimate_search(plan: Plan[Any], work: SearchWork) -> Cost:
    """Estimate a whole search. The first trial pays for what later ones reuse, so a second one is timed too."""
    if plan.cfg.gpus_per_worker and not torch.cuda.is_available():
        return Cost(note=NO_GPU)
    with _rehearsed(plan, work.at_once) as (_, job, runtime):
        ledger, labelled = runtime.ledger, _label(job, runtime)

        def trial(name: str) -> Job:
            folder = RunFolder(job.folder.root / name)
            cfg = work.first.changed(_OF_A_REHEARSAL | {"cpus_per_worker": job.cfg.cpus_per_worker})
            return dataclasses.replace(labelled, cfg=cfg, folder=folder, candidate=folder)

        first, second = trial("first"), trial("second")
        _train(first, runtime, SCORING)
        if job.cfg.has_baseline:
            _train(first.baseline(job.folder.unadapted), runtime, UNADAPTED)
        trained, parts = set(runtime.step_seconds), {name: one.copy() for name, one in ledger.parts.items()}
        no_stages = job.cache._replace(stages=second.folder.root / STAGES, borrowed_stages=())
        with ledger.measure() as further:
            _train(dataclasses.replace(second, cache=no_stages), runtime, SCORING)
        further[0] = ledger.parts[SCORING][0] - parts[SCORING][0]  # its steps are counted below
        ledger.parts, runs = parts, runtime.real_capacity.runs
        parts[SCORING] += further * ((work.models - 1) / runs, work.models)  # best/ holds a copy
        for stage, seconds in runtime.step_seconds.items():
            own = len(steps_of(work.first)[stage])
            steps = max(0, work.steps[stage] - (0 if stage in trained else own))
            # The checkpoints were booked with their stage, and their removal with the scoring.
            parts[SCORING][1] += parts[stage.title][1] if stage in trained else 0
            parts[stage.title] = np.array([seconds * max(min(steps, own), steps / runs), 0])
        return _cost(plan, runtime)


def _label(job: Job, runtime: Rehearsal) -> Job:
    with runtime.ledger.part(LABELLING):
        for_training = job.cfg.taught and job.cfg.method.variant == "ifckt-plus"
        return dataclasses.replace(job, pseudo_labels=label_target(job, runtime, for_training))


def _train(job: Job, runtime: Rehearsal, part: str) -> None:
    """Train one of a search's models, which keeps no checkpoints."""
    job.folder.claim(job.cfg, job.data.contents)
    runtime.train(job)
    with runtime.ledger.part(part):
        Checkpoints(job.folder.root).remove()


@contextmanager
def _rehearsed(plan: Plan[Any], runs: int) -> Iterator[tuple[Plan[RunFolder], Job, Rehearsal]]:
    """Yield a plan and a job that write only into a temporary folder, and read the real caches."""
    log.info("Timing a few steps and frames, in a temporary folder.")
    cfg, root, capacity = plan.cfg, plan.folder.root, plan.runtime.capacity(plan.cfg, runs)
    with TemporaryDirectory(prefix="ifckt-dry-run-") as scratch:
        ledger, folder = Ledger(Path(scratch)), RunFolder(Location.of(scratch))
        ledger.parts[STARTING] += (time.process_time(), 0)
        caches = [cfg.cache or str(root / STAGES), *cfg.paths("reuse").values()]
        changes = {"output": scratch, "cache": None, "reuse": caches, "cpus_per_worker": capacity.threads}
        runtime = Rehearsal(ledger, capacity, folder.root)
        rehearsed = dataclasses.replace(
            plan, cfg=cfg.changed(changes | _OF_A_REHEARSAL), folder=folder, runtime=runtime
        )
        with ledger.part(STARTING), claimed_job(rehearsed) as job, _quiet():
            real, own = plan.folder.resumed_claim(cfg, plan.replace), folder.claimed()
            if real and own and not real.changed_contents(own.experiment):
                runtime.resumed = root
            yield rehearsed, job, runtime


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide what a run says of its models, which have learnt nothing here."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _cost(plan: Plan[Any], runtime: Rehearsal) -> Cost:
    parts, capacity = dict(runtime.ledger.parts), runtime.real_capacity
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / GB
    if plan.cfg.runtime == "ray":
        starts: float = GROUP_STARTS * runtime.groups + POOL_STARTS * runtime.pools
        starts += 0 if plan.runtime.on_cluster() else RAY_STARTS
        parts[RAY] = np.array([starts * IMPORT_SECONDS, 0])
        memory = RAY_GB + PROCESS_GB + capacity.runs * (PROCESS_GB + plan.cfg.workers * memory)
    listed = [
        CostPart(name=name, minutes=max(0, parts[name][0]) / 60, disk_gb=max(0, parts[name][1]) / GB)
        for name in _ORDER
        if name in parts
    ]
    return Cost(
        minutes=sum(part.minutes for part in listed),
        memory_gb=memory,
        gpu_gb=torch.cuda.max_memory_allocated() / GB if plan.cfg.gpus_per_worker else None,
        disk_gb=sum(part.disk_gb for part in listed),
        parts=listed,
    )
