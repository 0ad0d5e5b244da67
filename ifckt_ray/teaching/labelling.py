"""The labelling stage: the teachers label whole frames of the target, for stage II to learn and for the score.

Its result is stored in the stage cache. A run that finds it there neither trains nor loads a teacher.
"""

import numpy as np

from ifckt_ray.config import Config
from ifckt_ray.data.pseudo_labelled import PseudoLabelledImages, PseudoLabels, map_name
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.arrays import Arrays
from ifckt_ray.teaching import TEACHERS
from ifckt_ray.teaching.asking import Asker, Question, Workers, identity
from ifckt_ray.teaching.joining import Joined, join
from ifckt_ray.teaching.scale import choose_scale


def label_target(job: Job, workers: Workers, for_training: bool) -> PseudoLabels:
    """Label the frames on which models are scored and, `for_training`, those that stage II learns from."""
    cfg, target = job.cfg, job.data.target
    teachers = [teacher for kind in TEACHERS for teacher in kind.of(job)]
    ask = Asker(teachers, job, workers)
    store = job.cache.labels.within([*map(identity, teachers)], job.data.footage_digest, target.rows, cfg.data.max_size)
    scale = store.get("scale", lambda: {"scale": np.array([choose_scale(ask, job)], float)})["scale"].item()

    trained = job.data.trained_frames(cfg.data.views, cfg.teacher.frames if for_training else 0)
    scored = job.data.scored_frames(cfg.score.images)

    def compute() -> Arrays:
        joined = _labels(ask, np.union1d(trained, scored).tolist(), scale, cfg)
        maps = {map_name(target, frame): one.density for frame, one in joined.items()}
        return maps | {"uncertainty": np.array([joined[frame].uncertainty for frame in trained], float)}

    file = store.file((scale, cfg.teacher, trained.tolist(), scored.tolist()), compute)
    frames = PseudoLabelledImages(**vars(target), file=file)
    return PseudoLabels(scale, frames.subset(trained), frames.subset(scored))


def _labels(ask: Asker, frames: list[int], scale: float, cfg: Config) -> dict[int, Joined]:
    teachers, max_size, factor = range(len(ask.teachers)), cfg.data.max_size, cfg.teacher.enlargement
    plain = {frame: [Question(teacher, frame, scale, max_size) for teacher in teachers] for frame in frames}
    # Unless the camera's scale enlarges the frames already, the first teacher also sees them enlarged.
    looks_closer = scale == 1 and factor > 1
    closer = {frame: Question(0, frame, factor, round(factor * max_size)) for frame in frames if looks_closer}
    maps = ask("labelling the target", [*(one for each in plain.values() for one in each), *closer.values()])
    return {
        frame: join([maps[one] for one in plain[frame]], maps[closer[frame]] if closer else None, cfg.teacher)
        for frame in frames
    }
