"""All that one worker does: resume, train, score, and leave a model and a result in the run folder."""

from dataclasses import replace

import torch

from ifckt_ray.engine.gallery import gallery
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.journal import Journal
from ifckt_ray.engine.loop import train
from ifckt_ray.engine.scoring import score_model
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import OUT_OF_MEMORY, TrainingError
from ifckt_ray.evaluation.label_free import collapse
from ifckt_ray.model.file import save_model
from ifckt_ray.runs.folder import MODEL
from ifckt_ray.runs.results import Score


def run_worker(job: Job, world: World) -> None:
    try:
        _run(job, world)
    except (MemoryError, RuntimeError) as error:  # on this worker alone, perhaps, so the runtime must stop the others
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise TrainingError(OUT_OF_MEMORY) from None
        raise


def _run(job: Job, world: World) -> None:
    """A model that diverges or collapses is an outcome like any other: the result records it as a failure."""
    state = TrainState(job.cfg, world.device)
    journal = Journal(state, job, world)
    journal.resume()
    score = failure = stopped = None
    try:
        with journal.saving_if_stopped():
            train(state, job, world, journal, until=job.cfg.train.warmup_steps)
            if (unadapted := job.unadapted()) and not unadapted.folder.finished():
                _run_unadapted(unadapted, world)
            if not (stopped := _train_past_milestones(state, job, world, journal)):
                score, evidence = score_model(state, job, world)
    except TrainingError as error:
        failure = str(error)
    if score and (reason := _collapse(score, job)):
        failure = f"The model collapsed: {reason}. Train for longer, or set score.guard=false to accept it."
    if world.leads:
        if score:
            save_model(state.network, job.folder.root / MODEL)
            job.folder.write_evidence(evidence.model_copy(update=gallery(state, job)))
        result = job.result(state.step, journal.tick(), score, failure)
        job.folder.write_result(result.model_copy(update={"reused_steps": state.reused_steps, "stopped": stopped}))


def _train_past_milestones(state: TrainState, job: Job, world: World, journal: Journal) -> str | None:
    """Train to the end, or return the milestone at which the search said no."""
    for milestone in job.milestones:
        train(state, job, world, journal, until=milestone.step)
        if state.step == milestone.step and job.goes_on:
            score, _ = score_model(state, job, world)
            value = None if _collapse(score, job) else score.value
            if not world.unanimous(not world.leads or job.goes_on(milestone, value)):
                return str(milestone)
    train(state, job, world, journal)
    return None


def _collapse(score: Score, job: Job) -> str | None:
    return collapse(score, len(job.target)) if job.cfg.score.guard else None


def _run_unadapted(job: Job, world: World) -> None:
    if world.leads:
        job.folder.claim(job.cfg, job.contents)
    named = replace(world, on_progress=lambda update: world.show(update._replace(task=f"unadapted, {update.task}")))
    _run(job, named)
