"""Footage in which a white square is a person, and teachers who are told what to make of it."""

from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from ifckt_ray.teaching import Sighting, Teacher, labelling
from ifckt_ray.teaching.boxes import head_map


def footage(folder, view=0, size=(192, 128), person=24, frames=range(6), people=2):
    """Write frames of a fixed camera, with people side by side, and their heads into ``points.csv``."""
    scenery = np.random.default_rng(view).integers(40, 180, (24, 32, 3), dtype=np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    rows, lane = ["image,x,y"], size[0] // max(people, 1)
    for number in frames:
        image, rng = Image.fromarray(scenery).resize(size), np.random.default_rng([view, number])
        for place in range(people):
            x, y = place * lane + rng.integers(lane - person), rng.integers(size[1] - person)
            ImageDraw.Draw(image).rectangle((x, y, x + person - 1, y + person - 1), "white")
            rows.append(f"{number:02}.png,{x + person / 2},{y + person / 4}")
        image.save(folder / f"{number:02}.png", compress_level=1)
    (folder / "points.csv").write_text("\n".join(rows))
    return folder


def detector(camera, frame):
    """Finds every white square."""
    image = camera.frames.image(frame)
    squares = ndimage.find_objects(ndimage.label(np.asarray(image).min(2) == 255)[0])
    boxes = np.array([(x.start, y.start, x.stop, y.stop, 1) for y, x in squares], float).reshape(-1, 5)
    return Sighting(boxes=boxes / (*image.size, *image.size, 1))


def counter(camera, frame):
    """Finds the same people, as a density map."""
    return Sighting(density=head_map(detector(camera, frame).boxes, (8, 12)))


def on_the_left(people):
    return Sighting(density=np.tile([1.0, 1, 0, 0], (4, 1)) * people / 8)


def blind(camera, frame):
    return on_the_left(0)


class Toy(Teacher):
    """Answers with a function of the camera and the frame."""

    looks = ()

    def __init__(self, look):
        self._look, self.gives_boxes = look, look is detector

    @classmethod
    def of(cls, job):
        return [cls(look) for look in cls.looks]

    def key(self):
        return self._look.__name__, self.looks.index(self._look)

    def look(self, camera, frame):
        return self._look(camera, frame)


@contextmanager
def taught_by(*looks):
    """Replace the teachers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Toy, "looks", looks)
        patch.setattr(labelling, "TEACHERS", [Toy])
        yield
