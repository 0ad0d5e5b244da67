"""An engine without torch, for which a pixel with full red is a person. Its model file is a `CountingSpec`, as JSON."""

import numpy as np
from PIL import Image

from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.runs.outputs import mark_of

TILES = []
"""The size of each tile that it was given."""


class ToyEngine:
    seen, batch_size = (), 1

    def __init__(self, file):
        self.spec, self.sha256 = CountingSpec.model_validate_json(file.read()), mark_of("toy", file.read())

    def to(self, device, warn=None, threads=None):
        return self

    def density(self, pixels):
        TILES.append(pixels.shape[:2])
        people = pixels[..., 0] / 255 / self.spec.scale**2
        for axis in (0, 1):
            people = np.add.reduceat(people, range(0, people.shape[axis], self.spec.stride), axis)
        return people

    def resize(self, pixels, height, width):
        return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST))
