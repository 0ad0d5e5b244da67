"""All that one worker does: resume, train, score, and leave a model and a result in the candidate's folder."""

import copy

import torch

from ifckt_ray.config.stages import StageId
from ifckt_ray.engine.candidates import guard
from ifckt_ray.engine.gallery import heat_maps, ranked_images
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.journal import Journal
from ifckt_ray.engine.loop import train
from ifckt_ray.engine.scoring import score_model
from ifckt_ray.engine.shared_stages import find_stage
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import OUT_OF_MEMORY, TrainingError
from ifckt_ray.model.file import Provenance, read_model, save_model
from ifckt_ray.model.network import Network
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.formats import __version__
from ifckt_ray.runs.results import Score
from ifckt_ray.storage import Location


def run_worker(job: Job, world: World) -> None:
    try:
        (_score_again if job.candidate.finished() else _train_and_score)(job, world)
    except (MemoryError, RuntimeError) as error:  # on this worker alone, perhaps, so the runtime must stop the others
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise TrainingError(OUT_OF_MEMORY) from None
        raise


def _train_and_score(job: Job, world: World) -> None:
    """A model that diverges or collapses is an outcome like any other: the result records it as a failure."""
    state = TrainState(job.cfg, world.device)
    journal = Journal(state, job, world)
    journal.resume()
    score = failure = stopped = None
    try:
        with journal.saving_if_stopped():
            if not (stopped := _train_past_milestones(state, job, world, journal)):
                score, evidence = score_model(state.network, state.warmed, job, world)
                failure = guard(job, score, evidence)
    except TrainingError as error:
        failure = str(error)
    if world.leads:
        if score:
            save_model(state.network, _provenance(job, score), job.candidate.model)
            pictures = heat_maps(state.network, job) | ranked_images(state.confident, job)
            job.candidate.write_evidence(evidence.model_copy(update=pictures))
        result = job.result(state.step, journal.tick(), score, failure)
        job.candidate.write_result(result.model_copy(update={"reused_steps": state.reused_steps, "stopped": stopped}))


def _train_past_milestones(state: TrainState, job: Job, world: World, journal: Journal) -> str | None:
    """Train to the end, or return the milestone at which the search said no."""
    for milestone in job.milestones:
        train(state, job, world, journal, until=milestone.step)
        if state.step == milestone.step and job.goes_on:
            score, evidence = score_model(state.network, state.warmed, job, world)
            value = None if guard(job, score, evidence) else score.value
            if not world.unanimous(not world.leads or job.goes_on(milestone, value)):
                return str(milestone)
    train(state, job, world, journal)
    return None


def _provenance(job: Job, score: Score) -> Provenance:
    cfg = job.cfg
    source, target = (Location.of(str(path)).name for path in (cfg.source, cfg.target))
    return Provenance(
        preset=cfg.preset, variant=cfg.method.variant, release=__version__, source=source, target=target, score=score
    )


def _score_again(job: Job, world: World) -> None:
    """Score a stored model on other target images or regions. Nothing is trained, and the model file stays."""
    candidate = job.candidate
    network = read_model(candidate.model).network.to(world.device)
    score, evidence = score_model(network, _warmed(network, job, world), job, world)
    if world.leads:
        stored, earlier = candidate.result(), candidate.evidence() or evidence
        pictures = heat_maps(network, job) | earlier.model_dump(include={"confident", "uncertain"})
        candidate.write_evidence(evidence.model_copy(update=pictures))
        result = job.result(stored.steps, stored.seconds, score, guard(job, score, evidence))
        candidate.write_result(result.model_copy(update={"reused_steps": stored.reused_steps}))


def _warmed(network: Network, job: Job, world: World) -> Network | None:
    """The network with its encoder as the warm-up left it, unless the user has deleted every copy of that."""
    if stage := find_stage(StageId.WARM_UP, job, world.warn):
        weights = stage["network"]
    elif not (weights := (Checkpoints(job.folder.root).newest(world.warn) or {}).get("warmed")):
        return None
    warmed = copy.deepcopy(network)
    warmed.load_state_dict({name: w for name, w in weights.items() if name.startswith("encoder.")}, strict=False)
    return warmed
