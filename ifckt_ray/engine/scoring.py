"""Scoring a model. The workers share the counting."""

import copy
import math

import numpy as np
from PIL import Image

from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.world import World
from ifckt_ray.errors import TrainingError
from ifckt_ray.evaluation.label_free import Count, count_views, label_free_score
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.network import Network
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score


def as_counter(network: Network) -> Counter:
    """A copy, since training may go on, that counts as it will once saved."""
    network = copy.deepcopy(network)
    network.mixed_precision = False
    return Counter(network.eval())


def score_model(network: Network, job: Job, world: World) -> tuple[Score, Evidence]:
    counter, max_size = as_counter(network), job.cfg.data.max_size

    def count(task: str, images: LabelledImages) -> list[Count]:
        def measure(row: Row) -> Count:
            return Count(counter.count(row["image"], row.get("region")), row["count"].item())

        return world.survey(task, WholeImages(images, max_size), measure)

    source = count("scoring on the source", job.split_source()[1])
    target = world.survey(
        "scoring on the target",
        WholeImages(job.scored_target(), max_size),
        lambda row: count_views(counter, Image.fromarray(row["image"])),
    )
    score = label_free_score(source, target, job.source_mean)
    validation = [] if job.target_validation is None else count("scoring on target_validation", job.target_validation)
    if validation:
        mae = count_errors(*np.array(validation).T).mae
        score = score.model_copy(update={"value": mae, "made_of": "target_mae", "target_mae": mae})
    if not math.isfinite(score.value + score.source_error + score.target_inconsistency):
        raise TrainingError("Training diverged: the model's counts are not finite. Try a lower train.lr.")
    return score, Evidence(source_counts=source, target_counts=validation)
