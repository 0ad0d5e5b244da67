"""All that one worker does: resume, train, score, and leave a model and a result in the run folder."""

from dataclasses import replace

import torch

from ifckt_ray.engine.job import Job
from ifckt_ray.engine.journal import Journal
from ifckt_ray.engine.loop import train
from ifckt_ray.engine.scoring import score_model
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import TrainingError
from ifckt_ray.evaluation.label_free import collapse
from ifckt_ray.model.file import save_model
from ifckt_ray.runs.folder import MODEL


def run_worker(job: Job, world: World, origin: Journal | None = None) -> None:
    """A model that diverges or collapses is an outcome like any other: the result records it as a failure."""
    state = TrainState(job.cfg, world.device)
    journal = Journal(state, job, world)
    if origin:
        journal.branch_from(origin)
    journal.resume()
    score = failure = None
    try:
        train(state, job, world, journal, stages=1)
        if (unadapted := job.unadapted()) and not unadapted.folder.finished():
            _run_unadapted(unadapted, world, journal if state.step == job.cfg.train.warmup_steps else None)
        train(state, job, world, journal)
        score = score_model(state.network, job, world)
    except TrainingError as error:
        failure = str(error)
    except torch.OutOfMemoryError:  # on this worker alone, perhaps, so the runtime must stop the others
        raise TrainingError("A GPU ran out of memory. Add workers, or lower train.batch_size.") from None
    if score and job.cfg.score.guard and (reason := collapse(score, len(job.target))):
        failure = f"The model collapsed: {reason}. Train for longer, or set score.guard=false to accept it."
    if world.leads:
        if score:
            save_model(state.network, job.folder.root / MODEL)
        job.folder.write_result(job.result(state.step, journal.tick(), score, failure))


def _run_unadapted(job: Job, world: World, warm_up: Journal | None) -> None:
    if world.leads:
        job.folder.claim(job.cfg, job.contents)
    named = replace(world, on_progress=lambda update: world.show(update._replace(task=f"unadapted, {update.task}")))
    run_worker(job, named, warm_up)
