"""The labelling stage: the teachers label whole frames of the target, for stage II to learn and for the score.

Its result is stored in the stage cache. A run that finds it there neither trains nor loads a teacher.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from ifckt_ray.config.schema import FROZEN_STRIDE
from ifckt_ray.data.pseudo_labelled import PseudoLabelledImages, PseudoLabels, map_name
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.arrays import Arrays, as_arrays, from_arrays, read_arrays
from ifckt_ray.runs.results import Verdict
from ifckt_ray.runs.scales import Scales
from ifckt_ray.teaching import TEACHERS, trust
from ifckt_ray.teaching.asking import Asker, Question, Workers, identity
from ifckt_ray.teaching.cameras import TargetCamera, target_cameras
from ifckt_ray.teaching.extra import ExtraTeacher
from ifckt_ray.teaching.joining import Testimony, disagreement, join, testimony
from ifckt_ray.teaching.references import References, learn_references
from ifckt_ray.teaching.scale import choose_scales
from ifckt_ray.teaching.teacher import CameraFrames, Teacher
from ifckt_ray.utils import UserError

MIN_FRAMES = 12
LARGE_FRAME = 1.5
"""A frame with over this many times the area of a square of `data.max_size` stands for several frames."""


def label_target(job: Job, workers: Workers, for_training: bool) -> PseudoLabels:
    """Label the frames on which models are scored and, `for_training`, those that stage II learns from."""
    job = job.of_teachers()
    cfg, target = job.cfg, job.data.target
    teachers = _teachers(job)
    cameras = cache(lambda: target_cameras(target))
    ask = cache(lambda: Asker(teachers, cameras(), job, workers))
    sizes = cfg.data.max_size, cfg.data.largest_size
    footage = job.data.footage_digest, target.rows, sorted({*target.cameras})
    store = job.cache.labels.within([*map(identity, teachers)], *footage, sizes)
    scales = from_arrays(Scales, store.get("scales", lambda: as_arrays(choose_scales(ask(), cameras(), cfg.data))))
    shown = from_arrays(References, store.get("references", lambda: as_arrays(learn_references(target, cameras()))))

    trained = job.data.trained_frames(cfg.data.views, _frames_to_label(scales, job) if for_training else 0)
    scored = job.data.scored_frames(cfg.score.images)

    def compute() -> Arrays:
        said = _testimonies(ask(), cameras(), np.union1d(trained, scored), scales, job)
        labels, findings, seen = dict[int, np.ndarray](), {}, dict[int, bool]()
        for camera, frames in said:
            own = join([*frames.values()], cfg.teacher)
            findings[camera.name] = trust.findings([*frames.values()], own, cfg.teacher)
            labels |= dict(zip(frames, own, strict=True))
            if taught := [frame for frame in frames if frame in trained]:  # so that the scored frames teach nothing
                labels |= dict(zip(taught, join([frames[frame] for frame in taught], cfg.teacher), strict=True))
            seen |= dict.fromkeys(frames, not set(findings[camera.name]) & set(trust.UNSEEING))
        by_frame = {frame: one for _, frames in said for frame, one in frames.items()}
        verdict = Verdict(
            doubt=" ".join(trust.sentences(findings, trust.DOUBTS)),
            doubted=[name for name, found in findings.items() if set(found) & set(trust.DOUBTS)],
            advice=trust.sentences(findings, [kind for kind in trust.Finding if kind not in trust.DOUBTS]),
            can_judge=np.mean([seen[frame] for frame in scored]) >= 0.5,
        )
        ranking: Arrays = {
            "uncertainty": np.array([disagreement(by_frame[frame]) for frame in trained], float),
            "seen": np.array([seen[frame] for frame in trained], bool),
        }
        maps = {map_name(target, frame): (label, by_frame[frame].lookalikes) for frame, label in labels.items()}
        return {name: np.array(pair, np.float32) for name, pair in maps.items()} | ranking | as_arrays(verdict)

    file = store.file((scales, cfg.teacher.model_dump_json(), trained.tolist(), scored.tolist()), compute)
    frames, verdict = PseudoLabelledImages(**vars(target), file=file), from_arrays(Verdict, read_arrays(file) or {})
    return PseudoLabels(
        scales, frames.subset(trained), frames.subset(scored), verdict, cfg.data.max_size, shown.cameras
    )


def _teachers(job: Job) -> list[Teacher]:
    """The user's come last, unless they lead, or ours have neither a counter nor a detector."""
    ours, extra = [teacher for kind in TEACHERS for teacher in kind.of(job)], ExtraTeacher.of(job)
    ours_can_count = job.data.source is not None or job.cfg.teacher.detector
    return sorted([*ours, *extra] if ours_can_count else [*extra, *ours], key=lambda teacher: not teacher.leads)


def _frames_to_label(scales: Scales, job: Job) -> int:
    """A 4K frame holds as many crops as ten small ones, and takes as long to label. So fewer of those are needed."""
    usual, areas = job.cfg.data.max_size, []
    for camera in scales.cameras:
        size = camera.size or (usual, usual)
        areas.append(math.prod(size) * (camera.scale * min(1, scales.max_size / max(size))) ** 2)
    wanted = job.cfg.teacher.frames
    return min(wanted, max(MIN_FRAMES, round(wanted * LARGE_FRAME * usual**2 / np.mean(areas))))


def _testimonies(
    ask: Asker, cameras: Sequence[TargetCamera], frames: np.ndarray, scales: Scales, job: Job
) -> list[tuple[TargetCamera, dict[int, Testimony]]]:
    """Ask every teacher about these frames. Return what they say, by camera and by frame."""
    cfg, target, factor = job.cfg, job.data.target, job.cfg.teacher.enlargement
    own = [(camera, places.tolist()) for camera in cameras if len(places := np.intersect1d(camera.places, frames))]
    plain, closer, cells = {}, {}, {}
    for frame in (frame for _, places in own for frame in places):
        image = target.image(frame)
        scale = scales.scale_of(image, target.cameras[frame]) or scales.scale
        width, height = CameraFrames(target, scale, scales.max_size).size(image)
        cells[frame] = height // FROZEN_STRIDE, width // FROZEN_STRIDE
        plain[frame] = [Question(teacher, frame, scale, scales.max_size) for teacher in range(len(ask.teachers))]
        # Unless the camera's scale enlarges the frames already, the first counter also sees them enlarged.
        side = round(scale * min(max(image.size), scales.max_size))
        if scale <= 1 < factor and side <= cfg.data.max_size and not ask.teachers[0].gives_boxes:
            closer[frame] = Question(0, frame, max(1, factor * side / max(image.size)), round(factor * side))
    seen = ask("labelling the target", [*(one for each in plain.values() for one in each), *closer.values()])
    for answers in zip(*plain.values(), strict=True):
        if len({seen[question].density is None for question in answers}) > 1:
            raise UserError("teacher.extra: a teacher gives a density for only some frames. For nobody, give zeros.")

    def of(frame: int) -> Testimony:
        enlarged = seen[closer[frame]].density if frame in closer else None
        return testimony([seen[question] for question in plain[frame]], enlarged, cells[frame], cfg.teacher)

    return [(camera, {frame: of(frame) for frame in places}) for camera, places in own]
