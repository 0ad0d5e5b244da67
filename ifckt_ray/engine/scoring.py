"""Scoring a model. The workers share the counting."""

import copy
import math

import numpy as np
from PIL import Image

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.world import World
from ifckt_ray.errors import TrainingError
from ifckt_ray.evaluation.label_free import Count, count_views, label_free_score
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.network import Network
from ifckt_ray.runs.results import Score


def score_model(network: Network, job: Job, world: World) -> Score:
    network = copy.deepcopy(network)  # training may go on
    network.mixed_precision = False  # as it will count once saved
    counter = Counter(network.eval())
    max_size = job.cfg.data.max_size

    def count(task: str, images: LabelledImages) -> list[Count]:
        whole = WholeImages(images, max_size)
        return world.survey(task, whole, lambda row: Count(counter.count(row["image"]), row["count"].item()))

    source = count("scoring on the source", job.split_source()[1])
    target = world.survey(
        "scoring on the target",
        WholeImages(job.scored_target(), max_size),
        lambda row: count_views(counter, Image.fromarray(row["image"])),
    )
    score = label_free_score(source, target, job.source_mean)
    if job.target_validation is not None:
        mae = count_errors(*np.array(count("scoring on target_validation", job.target_validation)).T).mae
        score = score.model_copy(update={"value": mae, "made_of": "target_mae", "target_mae": mae})
    if not math.isfinite(score.value + score.source_error + score.target_inconsistency):
        raise TrainingError("Training diverged: the model's counts are not finite. Try a lower train.lr.")
    return score
