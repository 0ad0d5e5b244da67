"""Prepare a label folder: draw frames, guess the heads in those for training, and write the files and the page."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ifckt_ray.commands.label.choice import FRAMES_FOR_A_RANGE, Draw, draw_frames, validation_size
from ifckt_ray.commands.label.folder import LabelFolder, file_mark
from ifckt_ray.commands.label.footage import Footage, FrameName
from ifckt_ray.commands.label.guesses import guess_points
from ifckt_ray.commands.label.layout import camera_folders, mask_files, place_frames
from ifckt_ray.commands.label.page import render_page
from ifckt_ray.config.schema import FPS, STRIDE
from ifckt_ray.data.images import as_ingested, cap_factor, decode
from ifckt_ray.data.region import RegionFinder
from ifckt_ray.data.sample import Sample
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import open_engine
from ifckt_ray.report.next_steps import learning_command
from ifckt_ray.runs.folder import folder_at, owner_of
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, Update, UserError, log, number_of, progress


@dataclass(frozen=True)
class Request:
    """The options of ``ifckt label``."""

    frames: int
    val: int | None = None
    seed: int = 0
    fps: float = FPS
    device: str | None = None
    replace: bool = False


class Prepared(NamedTuple):
    train: int
    val: int
    page: Location
    points: Location
    then: str
    """The command that learns from the labels."""


def prepare_labelling(model: Location, frames: Location, out: Location, request: Request) -> Prepared:
    if request.val is not None and request.val >= request.frames:
        raise UserError(
            f"--val {request.val} leaves none of the {request.frames} frames for training. Raise --frames, or lower it."
        )
    folder = LabelFolder(out, request.replace)
    folder.check_place(frames)
    engine, footage = open_engine(model), Footage(frames, request.fps)
    counter = Counter(engine.to(request.device))
    draw, samples = _read_draw(footage, frames, request)
    drawn = [(file_mark(one.name, one.content), one.region and one.region.png) for one in samples.values()]
    mark = mark_of("label", engine.sha256, len(draw.train), len(draw.val), drawn)
    folder.check_page(mark)

    folders = camera_folders(footage.frames)
    train, val = (
        place_frames(split, {footage.frames[index]: samples[footage.frames[index]] for index in indices}, folders)
        for split, indices in (("train", draw.train), ("val", draw.val))
    )
    guesses = _guesses(counter, train)

    placed, then = train | val, _next_command(model, out)
    files = {name: sample.content for name, sample in placed.items()}
    files |= mask_files(placed, masked_above=RegionFinder().of(folder.page) is not None)
    marks = [mark, *(file_mark(name, content) for name, content in files.items())]
    folder.write(files, render_page(placed, guesses, marks, out, then))
    if len(val) < FRAMES_FOR_A_RANGE[90]:
        needs = " and ".join(f"{size} for {level}%" for level, size in FRAMES_FOR_A_RANGE.items())
        log.info(f"An error range needs validation frames: {needs}. This choice has {len(val)}.")
    return Prepared(len(train), len(val), folder.page, folder.points, shlex.join(then))


def _read_draw(footage: Footage, root: Location, request: Request) -> tuple[Draw, dict[FrameName, Sample]]:
    """Return a draw and its frames. Draw again while any of them is damaged."""
    while total := min(request.frames, len(footage.frames)):
        val = validation_size(total) if request.val is None else min(request.val, total - 1)
        draw = draw_frames([frame.camera for frame in footage.frames], total - val, val, request.seed)
        wanted = [footage.frames[index] for index in sorted(draw.train + draw.val)]
        if len(samples := footage.read(wanted)) == len(wanted):
            if total < request.frames:
                log.warning(f"{root} has only {number_of(total, 'frame')}, so all are taken.")
            return draw, samples
    raise UserError(f"{root} has no frame that can be read. Mend the files, or give other frames.")


def _guesses(counter: Counter, samples: Mapping[str, Sample]) -> dict[str, np.ndarray]:
    guesses = dict[str, np.ndarray]()
    with progress() as show:
        for name, sample in samples.items():
            show(Update("Guessing heads", len(guesses), len(samples)))
            image = decode(sample.content, sample.name, as_ingested)
            cell = STRIDE / cap_factor(image, counter.max_size)
            guesses[name] = guess_points(counter.density(image, sample.region), cell, sample.size)
        show(Update("Guessing heads", len(guesses), len(samples)))
    return guesses


def _next_command(model: Location, out: Location) -> list[str]:
    """Return the command that adapts the model's run again. A model file that lies in no run leaves ``RUN`` open."""
    run = owner_of(model.parent if model.is_file() else model)
    if folder_at(run).claimed():
        return learning_command(run, out)
    return ["ifckt", "adapt", "RUN", f"target_labels={out}", "output=RUN-labelled"]
