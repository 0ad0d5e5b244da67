"""One adaptation, from a config to a model."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ifckt_ray.config import Config, ConfigLike
from ifckt_ray.engine import candidates
from ifckt_ray.engine.choice import publish_winner
from ifckt_ray.engine.job import Job
from ifckt_ray.report import write_report
from ifckt_ray.runs.cost import Cost
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.runtime.preflight import Plan, preflight
from ifckt_ray.teaching.labelling import label_target
from ifckt_ray.utils import TrainingError, log


def run_adaptation(
    cfg: ConfigLike | None = None, *, replace: bool = False, callbacks: Sequence[Any] = (), **settings: Any
) -> RunResult:
    """Train a counter on `source`, adapt it to `target`, and hand out the better of it and the unadapted counter.

    Without a source, it learns from the detector and from time alone.
    Called again, it resumes. `cfg` is a `Config`, a nested dict, a YAML file's path or URI, or a finished run or
    search; `settings` override its keys. With `replace`, what else the output folder holds is replaced. Raises
    `UserError` for a mistake in the config or in the data, and `TrainingError` if neither model is usable. Ctrl-C,
    SIGTERM and a closed terminal save first. `callbacks` are Ray Tune's, which see each of the two models as a trial.
    """
    config = open_config({} if cfg is None else cfg, changes=settings)
    with preflight(config, RunFolder, replace, callbacks=callbacks) as plan, claimed_job(plan) as job:
        result = _adapt(plan, job)
    if not result.winner:
        raise TrainingError(f"{result.failure or result.reason} See {result.output}.")
    if result.trusted is False or (job.cfg.has_baseline and (result.unadapted_wins or not result.unadapted_score)):
        log.warning(result.verdict())
    return result


def estimate_adaptation(cfg: Config, replace: bool = False) -> Cost:
    """Check the config, and estimate what `run_adaptation` would cost. Nothing is written to the output folder."""
    from ifckt_ray.runtime.cost.estimate import estimate_run

    with preflight(cfg, RunFolder, replace) as plan:
        return estimate_run(plan, _adapt)


def _adapt(plan: Plan[RunFolder], job: Job) -> RunResult:
    jobs = [job, job.baseline(plan.folder.unadapted)] if job.cfg.has_baseline else [job]
    for one in jobs:
        _reopen(one, plan.folder)
    if any(one.needs_workers() for one in jobs):
        has_stage_two = job.cfg.method.variant == "ifckt-plus"
        labels = label_target(job, plan.runtime, for_training=job.cfg.taught and has_stage_two)
        jobs = [dataclasses.replace(one, pseudo_labels=labels) for one in jobs]
    for one in jobs:
        if one.candidate.finished():
            log.info(f"{one.candidate.root} holds this model, trained.")
        else:
            log.info(f"Training {one.cfg.method.variant} with the {one.cfg.preset} preset, into {one.folder.root}")
        candidates.complete(one, plan.runtime.train)
    result = publish_winner(jobs, plan.folder)
    write_report(plan.folder)
    return result


def _reopen(job: Job, folder: RunFolder) -> None:
    """Restore the job's model if the folder has a copy, and forget a result that must be made again."""
    if folder.finished() and (folder.result().variant != "no-adapt") == job.cfg.adapts:
        candidates.recover(job, folder)
    candidates.forget_out_of_memory(job)
    candidates.forget_lost_model(job)
