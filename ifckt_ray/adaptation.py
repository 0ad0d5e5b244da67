"""One adaptation, from a config to a model."""

from collections.abc import Sequence
from typing import Any

from ifckt_ray.config import ConfigLike
from ifckt_ray.engine import candidates
from ifckt_ray.engine.choice import hand_out
from ifckt_ray.engine.job import Job
from ifckt_ray.report import write_report
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.utils import TrainingError, log


def run_adaptation(
    cfg: ConfigLike | None = None, *, replace: bool = False, callbacks: Sequence[Any] = (), **settings: Any
) -> RunResult:
    """Train a counter on `source`, adapt it to `target`, and hand out the better of it and the unadapted counter.

    Called again, it resumes. `cfg` is a `Config`, a nested dict, a YAML file's path or URI, or a finished run or
    search; `settings` override its keys. With `replace`, what else the output folder holds is replaced. Raises
    `UserError` for a mistake in the config or in the data, and `TrainingError` if neither model is usable. Ctrl-C,
    SIGTERM and a closed terminal save first. `callbacks` are Ray Tune's, which see each of the two models as a trial.
    """
    config = open_config({} if cfg is None else cfg, changes=settings)
    with preflight(config, RunFolder, replace, callbacks=callbacks) as plan, claimed_job(plan) as job:
        jobs = [job, job.baseline(plan.folder.unadapted)] if job.cfg.adapts and job.cfg.score.unadapted else [job]
        for one in jobs:
            _complete(one, plan.folder, plan.runtime.train)
        result = hand_out(jobs, plan.folder)
        write_report(plan.folder)
    if not result.winner:
        raise TrainingError(f"{result.failure or result.reason} See {result.output}.")
    if len(jobs) > 1 and (result.unadapted_wins or not result.unadapted_score):
        log.warning(result.verdict())
    return result


def _complete(job: Job, folder: RunFolder, train: candidates.Train) -> None:
    if folder.finished() and (folder.result().variant != "no-adapt") == job.cfg.adapts:
        candidates.recover(job, folder)
    candidates.forget_out_of_memory(job)
    candidates.forget_lost_model(job)
    if job.candidate.finished():
        log.info(f"{job.candidate.root} holds this model, trained.")
    else:
        log.info(f"Training {job.cfg.method.variant} with the {job.cfg.preset} preset, into {job.folder.root}")
    candidates.complete(job, train)
