"""Chooses the size at which each camera's frames are counted, from the size of its people.

Like all of training, this ignores the target's regions, which a user may change on a finished run.
"""

import math
from statistics import fmean

import numpy as np

from ifckt_ray.config.schema import Data
from ifckt_ray.inference.closer import finds_more
from ifckt_ray.runs.scales import MAX_SCALE, MIN_SCALE, CameraScale, Scales
from ifckt_ray.teaching.asking import Asker, Question
from ifckt_ray.teaching.cameras import TargetCamera
from ifckt_ray.teaching.teacher import Sighting

PERSON = 88
"""Counters do best where a person's box has about this side, in pixels, if it were square."""
STEP = 1.6
"""Sizes go up and down by this factor. Finer steps would follow the noise of a few frames."""
FRAMES, FRAMES_IN_ALL = 6, 48
MIN_BOXES, SURE = 4, 0.7
MAX_ENLARGEMENT = 2.56
MORE = 1.05
"""A larger size must find this many times the people. The mean of several frames can show so small a rise."""
NEARLY = 1.2
"""Sizes that differ by less than this factor count alike."""


def choose_scales(ask: Asker, cameras: list[TargetCamera], settings: Data) -> Scales:
    """Start from the size that the detector's boxes ask for. Then go up while that finds clearly more people.

    The detector sees only the nearest people of a deep or a large frame. The second step finds the far ones.
    """
    each = min(FRAMES, max(1, FRAMES_IN_ALL // len(cameras)))
    frames = [np.unique(one.places[np.linspace(0, len(one.places) - 1, each).astype(int)]).tolist() for one in cameras]
    cameras, frames = cameras[:FRAMES_IN_ALL], frames[:FRAMES_IN_ALL]
    sides = _by_the_boxes(ask, cameras, frames, settings)
    rising, measured = set(range(len(cameras))), any(teacher.gives_boxes for teacher in ask.teachers)
    while larger := {n: side for n in sorted(rising) if (side := _next_side(sides[n], cameras[n], settings, measured))}:
        pairs = {n: [_questions(0, frames[n], cameras[n], one) for one in (sides[n], larger[n])] for n in larger}
        seen = ask("choosing the scale", [question for pair in pairs.values() for one in pair for question in one])
        counts = {n: [fmean(_people(seen[q]) for q in one) for one in pair] for n, pair in pairs.items()}
        rising = {n for n, (before, after) in counts.items() if finds_more(before, after, MORE)}
        sides = [larger[n] if n in rising else side for n, side in enumerate(sides)]

    max_size = max(settings.max_size, *sides)
    scales = [
        CameraScale(name=one.name, size=one.size, appearance=one.appearance, scale=_scale(side, one, max_size))
        for one, side in zip(cameras, sides, strict=True)
    ]
    return Scales(max_size=max_size, scale=scales[0].scale, cameras=scales)


def _by_the_boxes(ask: Asker, cameras: list[TargetCamera], frames: list[list[int]], settings: Data) -> list[int]:
    """Return the longer side that gives each camera's people the size `PERSON`."""
    capped = [min(camera.longest, settings.max_size) for camera in cameras]
    detector = next((number for number, teacher in enumerate(ask.teachers) if teacher.gives_boxes), None)
    if detector is None:
        return capped
    questions = [_questions(detector, *one) for one in zip(frames, cameras, capped, strict=True)]
    seen, sides = ask("measuring the people", [question for one in questions for question in one]), []
    for camera, asked, side in zip(cameras, questions, capped, strict=True):
        boxes = np.concatenate([one for question in asked if (one := seen[question].boxes) is not None])
        sure = boxes[boxes[:, 4] > SURE]
        if len(sure) < MIN_BOXES:  # if there are people, they are too small for it
            sides.append(min(round(STEP * side), settings.max_size))
            continue
        shape = min(camera.size) / max(camera.size) if camera.size else 3 / 4
        person = side * np.median(np.sqrt((sure[:, 2:4] - sure[:, :2]).prod(1) * shape))
        steps = math.log(PERSON / person, STEP)
        wanted = side * STEP ** (round(steps) if steps > 0 else math.ceil(steps))  # too large hurts less than too small
        wanted = camera.longest if 1 / NEARLY < wanted / camera.longest < NEARLY else wanted
        # Photos of several sizes are not one view, so what suits a typical one must not make all of them costly.
        most = settings.largest_size if camera.size else settings.max_size
        sides.append(round(min(wanted, MAX_ENLARGEMENT * camera.longest, most)))
    return sides


def _next_side(side: int, camera: TargetCamera, settings: Data, measured: bool) -> int | None:
    """Stop at the frame's own size. Beyond it, a count would go on rising in a crowd that is only a blur.

    If no detector has `measured` the people, one step beyond it is tried, where that fits the usual size.
    """
    if not measured and side == camera.longest and STEP * side <= settings.max_size:
        return round(STEP * side)
    larger = min(round(STEP * side), camera.longest, settings.largest_size)
    return larger if larger > NEARLY * side else None


def _questions(teacher: int, frames: list[int], camera: TargetCamera, side: int) -> list[Question]:
    return [Question(teacher, frame, max(1, side / camera.longest), side) for frame in frames]


def _people(sighting: Sighting) -> float:
    if sighting.density is not None:
        return float(sighting.density.sum())
    return 0 if sighting.boxes is None else float((sighting.boxes[:, 4] > SURE).sum())


def _scale(side: int, camera: TargetCamera, max_size: int) -> float:
    return min(max(round(side / min(camera.longest, max_size), 2), MIN_SCALE), MAX_SCALE)
