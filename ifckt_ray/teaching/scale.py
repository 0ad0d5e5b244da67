"""Chooses the scale at which the target is counted.

Small heads are easier to count when enlarged. Once enlarging only shows blur, the teachers begin to disagree. Like all
of training, this ignores the target's regions, which a user may change on a finished run.
"""

from itertools import pairwise, product
from statistics import median

import numpy as np

from ifckt_ray.data.density import regridded
from ifckt_ray.engine.job import Job
from ifckt_ray.teaching.asking import Asker, Question
from ifckt_ray.teaching.joining import disagreement

SCALES = (1, 1.6, 2.5)
TOLERANCE = 1.05
"""Frames are enlarged until the teachers' disagreement rises by this factor."""
FRAMES = 8


def choose_scale(ask: Asker, job: Job) -> float:
    frames, teachers = job.data.split.every[:FRAMES].tolist(), range(len(ask.teachers))
    max_size = job.cfg.data.max_size
    side = median(max(job.data.target.image(frame).size) for frame in frames)
    scales = [scale for scale in SCALES if scale * side <= max_size]
    if len(scales) < 2 or len(teachers) < 2:
        return 1
    questions = [Question(one, frame, scale, max_size) for one, frame, scale in product(teachers, frames, scales)]
    maps = ask("choosing the scale", questions)

    def on_the_plain_grid(frame: int, scale: float) -> list[np.ndarray]:
        """A finer grid would show more disagreement by itself, so all scales are compared on that of scale 1."""
        cells = maps[Question(0, frame, 1, max_size)].shape
        return [regridded(maps[Question(teacher, frame, scale, max_size)], cells) for teacher in teachers]

    def at(scale: float) -> float:
        return disagreement([on_the_plain_grid(frame, scale) for frame in frames])

    return next((scale for scale, larger in pairwise(scales) if at(larger) > TOLERANCE * at(scale)), scales[-1])
