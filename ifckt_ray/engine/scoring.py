"""Scoring a model. The workers share the counting."""

import copy
import math

import numpy as np
import torch
from PIL import Image

from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.data.region import Region
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import TrainingError
from ifckt_ray.evaluation import reverse
from ifckt_ray.evaluation.label_free import Count, TargetCounts, altered_views, label_free_score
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


def score_model(state: TrainState, job: Job, world: World) -> tuple[Score, Evidence]:
    counter, warmed, max_size = as_counter(state.network), state.warmed or state.frozen_copy(), job.cfg.data.max_size
    channels = warmed.encoder.channels + 1
    lessons = torch.zeros(channels, channels + 1, dtype=torch.float64, device=world.device)

    def count(row: Row) -> Count:
        return Count(counter.count(row["image"], row.get("region")), row["count"].item())

    def on_source(row: Row) -> tuple[Count, np.ndarray]:
        within = Region.of(row["region"], "a region").cells(row["region"].shape[::-1]) if "region" in row else 1
        return count(row), (reverse.features(warmed, row["image"]).cpu().numpy() * within).sum((1, 2), np.float64)

    def on_target(row: Row) -> TargetCounts:
        maps = [counter.density(view) for view in altered_views(Image.fromarray(row["image"]))]
        lessons.add_(reverse.lesson(reverse.features(warmed, row["image"]), maps[0]))
        return TargetCounts([float(one.sum(dtype=np.float64)) for one in maps], row["image"][..., 0].size)

    def validated(images: LabelledImages | None) -> list[Count]:
        task = "scoring on target_validation"
        return [] if images is None else world.survey(task, WholeImages(images, max_size), count)

    held = WholeImages(job.split_source()[1], max_size)
    source, totals = zip(*world.survey("scoring on the source", held, on_source), strict=True)
    target = world.survey("scoring on the target", WholeImages(job.scored_target(), max_size), on_target)
    learnt = reverse.learnt_counts(world.mean(lessons), np.array(totals))
    score = label_free_score(source, target, learnt, job.source_mean)
    if not math.isfinite(score.value):
        raise TrainingError("Training diverged: the model's counts are not finite. Try a lower train.lr.")
    if validation := validated(job.target_validation):
        mae = count_errors(*np.array(validation).T).mae
        score = score.model_copy(update={"value": mae, "made_of": "target_mae", "target_mae": mae})
    return score, Evidence(source_counts=source, target_counts=validation)
