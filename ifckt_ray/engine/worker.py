"""All that one worker does: resume, train, score, and leave a model and a result in the run folder."""

import math

import torch
from PIL import Image

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.journal import Journal
from ifckt_ray.engine.loop import train
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import TrainingError
from ifckt_ray.evaluation.label_free import SourceCount, collapse, count_views, label_free_score
from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.file import save_model
from ifckt_ray.model.network import Network
from ifckt_ray.runs.folder import MODEL
from ifckt_ray.runs.results import Score


def run_worker(job: Job, world: World) -> None:
    """A model that diverges or collapses is an outcome like any other: the result records it as a failure."""
    state = TrainState(job.cfg, world.device)
    journal = Journal(state, job, world)
    journal.resume()
    score = failure = None
    try:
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


def score_model(network: Network, job: Job, world: World) -> Score:
    network.encoder.mixed_precision = False  # as it will count once saved
    counter = Counter(network.eval())
    max_size = job.cfg.data.max_size
    source = world.survey(
        "scoring on the source",
        WholeImages(job.split_source()[1], max_size),
        lambda row: SourceCount(counter.count(row["image"]), row["count"].item()),
    )
    target = world.survey(
        "scoring on the target",
        WholeImages(job.scored_target(), max_size),
        lambda row: count_views(counter, Image.fromarray(row["image"])),
    )
    score = label_free_score(source, target, job.source_mean)
    if not math.isfinite(score.value):
        raise TrainingError("Training diverged: the model's counts are not finite. Try a lower train.lr.")
    return score
