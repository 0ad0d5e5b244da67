"""Prepares the two teachers: trains each on the source, or finds it in the stage cache, and chooses the camera's scale.

A teacher is the warm-up of another config, so it is trained, resumed and cached by the same code as any counter.
"""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from statistics import median
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F

from ifckt_ray.config import Config, StageId
from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.loop import Trainer
from ifckt_ray.engine.pseudo_labels import Teachers, disagreement
from ifckt_ray.engine.scoring import as_counter
from ifckt_ray.engine.stage_cache import find_stage, stage_file
from ifckt_ray.model.initial import teacher_configs
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import digest
from ifckt_ray.runs.folder import RunFolder

SCALES = (1, 1.6, 2.5)
TOLERANCE = 1.05
"""Frames are enlarged until the teachers' disagreement rises by this factor."""
SCALE_IMAGES = 8


def prepare_teachers(job: Job, worker: Worker) -> Teachers | None:
    """Return the job's teachers. If the worker's last job had the same ones, they are ready."""
    if not (configs := teacher_configs(job.cfg)):
        return None
    stages = [stage_file(StageId.WARM_UP, replace(job, cfg=cfg)) for cfg in configs]
    key = stages, job.digests("target"), job.arrays
    if worker.kept.get(Teachers, (None,))[0] != key:
        worker.kept[Teachers] = key, _teachers(configs, job, worker)
    return cast(Teachers, worker.kept[Teachers][1])


def _teachers(configs: list[Config], job: Job, worker: Worker) -> Teachers:
    first, second = (_teacher(number, cfg, job, worker) for number, cfg in enumerate(configs, 1))
    store = job.arrays
    if store.root:
        weights = (tensor.cpu().numpy() for network in (first, second) for tensor in network.state_dict().values())
        store = store.within("teachers' maps", first.spec, second.spec, digest(*weights))
    return Teachers(first, second, choose_scale(first, second, job, worker), store)


def _teacher(number: int, cfg: Config, job: Job, worker: Worker) -> Network:
    job = replace(job, cfg=cfg, milestones=())
    folder = RunFolder(job.folder.root / "teachers" / stage_file(StageId.WARM_UP, job).name.removesuffix(".pt"))
    show = worker.on_progress
    worker = replace(worker, on_progress=lambda update: show(update._replace(task=f"teacher {number}, {update.task}")))
    trainer = Trainer(replace(job, folder=folder, candidate=folder), worker)
    cached = find_stage(StageId.WARM_UP, job, worker.warn)
    if worker.all_agree(cached is not None) and cached is not None:
        trainer.state.load_stage(cached, with_graph=False)
    else:
        trainer.train()
    network = trainer.state.network.requires_grad_(False).eval()
    network.precision = torch.float32
    return network


def choose_scale(first: Network, second: Network, job: Job, worker: Worker) -> float:
    """Return the scale at which to count the target.

    Small heads are easier to count when enlarged. Once enlarging only shows blur, the teachers begin to disagree.
    Like all of training, this ignores the target's regions, which a user may change on a finished run.
    """
    images = WholeImages(job.sampled_target(SCALE_IMAGES), job.cfg.data.max_size)
    sides = worker.map_images("measuring the target", images, lambda row: max(row["image"].shape[:2]))
    scales = [scale for scale in SCALES if scale * median(sides) <= images.max_size]

    @cache
    def apart(scale: float) -> float:
        counters = as_counter(first, scale), as_counter(second, scale)

        def measure(row: Row) -> list[float]:
            maps = (torch.tensor(counter.density(row["image"])) for counter in counters)
            cells = (F.avg_pool2d(one[None, None], 2, ceil_mode=True, divisor_override=1) for one in maps)
            return disagreement(*cells)[0].tolist()

        difference, people = np.sum(worker.map_images(f"trying the scale {scale:g}", images, measure), axis=0)
        return float(difference / (people + 2 * len(images)))  # as when images are ranked

    return next((scale for scale, larger in pairwise(scales) if apart(larger) > TOLERANCE * apart(scale)), scales[-1])
