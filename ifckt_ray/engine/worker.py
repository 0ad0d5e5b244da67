"""The work of one rank: resume, train, score, and write a model and a result to the candidate's folder."""

from typing import Any

from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.gain import fit_gain
from ifckt_ray.engine.gallery import heat_maps, ranked_images, seconds_per_frame, with_galleries
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.loop import Trainer
from ifckt_ray.engine.memory import check_largest_step
from ifckt_ray.engine.provenance import provenance
from ifckt_ray.engine.scoring import score_model
from ifckt_ray.model.devices import float32_math
from ifckt_ray.model.file import read_model, save_model
from ifckt_ray.model.network import Network
from ifckt_ray.utils import TrainingError
from ifckt_ray.utils.errors import OUT_OF_MEMORY
from ifckt_ray.utils.memory import lacks_memory


def run_worker(job: Job, worker: Worker, kind: type[Trainer] = Trainer) -> None:
    try:
        with float32_math(worker.device, tf32=job.cfg.train.precision == "auto"), job.code.explained():
            job.code.import_all()  # so that a node which lacks a library says so before it trains
            if job.candidate.finished():
                _score_again(job, worker)
            else:
                _train_and_score(job, worker, kind)
    except (MemoryError, RuntimeError) as error:  # may hit only this rank, so the runtime must stop the others
        if lacks_memory(error):
            raise TrainingError(OUT_OF_MEMORY) from None
        raise


def _train_and_score(job: Job, worker: Worker, kind: type[Trainer]) -> None:
    """Train and score the model, and write the result. Divergence or collapse is stored there as a failure."""
    if worker.device.type == "cuda":
        for cfg in filter(None, (job.hooks.largest, job.cfg)):
            check_largest_step(cfg, worker.device)
    trainer, score, failure, pruned = kind(job, worker), None, None, None
    state = trainer.state
    if _is_too_slow(state.network, job, worker):
        return
    try:
        if not (pruned := trainer.train()) and job.scored:
            trained_counts = fit_gain(state.network, job, worker)
            score, evidence = score_model(state.network, job, worker)
            evidence.trained_counts = trained_counts
            failure = job.collapse(score, evidence)
    except TrainingError as error:
        failure = str(error)
    if worker.is_main:
        facts: dict[str, Any] = {"reused_steps": state.reused_steps, "stopped": pruned and str(pruned)}
        if score:
            state.network.set_references(job.pseudo_labels.references if job.pseudo_labels else [])
            save_model(state.network, provenance(job, score), job.candidate.model)
            pictures = heat_maps(state.network, job) | ranked_images(state.objective_state.get("confident"), job)
            job.candidate.write_evidence(with_galleries(evidence, pictures))
            facts |= {"scale": state.network.spec.scale, "seconds_per_frame": seconds_per_frame(state.network, job)}
        job.candidate.write_result(job.result(state.step, trainer.metrics.seconds(), score, failure, **facts))


def _is_too_slow(network: Network, job: Job, worker: Worker) -> bool:
    """Time the network before it trains, since its weights do not change that. If it is too slow, write the result."""
    if job.hooks.slowest is None:
        return False
    seconds = seconds_per_frame(network, job) if worker.is_main else 0
    if worker.all_agree(seconds <= job.hooks.slowest):
        return False
    if worker.is_main:
        job.candidate.write_result(job.result(0, 0, None, None, stopped="the start", seconds_per_frame=seconds))
    return True


def _score_again(job: Job, worker: Worker) -> None:
    """Score a stored model on other target images or regions. Nothing is trained, and the model file stays."""
    candidate = job.candidate
    network = read_model(candidate.model).network.to(worker.device)
    network.keep_features_in(job.crop_store)
    score, evidence = score_model(network, job, worker)
    if worker.is_main:
        stored, earlier = candidate.result(), candidate.evidence() or evidence
        of_training = earlier.model_dump(include={"trained_counts", "confident", "uncertain", "captions"})
        candidate.write_evidence(with_galleries(evidence.model_copy(update=of_training), heat_maps(network, job)))
        failure = job.collapse(score, evidence)
        candidate.write_result(job.result(stored.steps, stored.seconds, score, failure, **stored.of_training()))
