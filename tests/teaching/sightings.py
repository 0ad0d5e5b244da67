"""Made-up sightings, on a grid of 12 x 12 cells."""

import numpy as np

from ifckt_ray import Config
from ifckt_ray.teaching import Sighting, joining

SETTINGS = Config().teacher
LEFT = np.tile(np.arange(12) < 6, (12, 1)).astype(float)


def spot(people, row=2, column=2):
    density = np.zeros((12, 12))
    density[..., row, column] = people
    return density


def box(row=2, column=2, confidence=0.95):
    """A person whose head is in that cell."""
    return [*np.array([column, row + 0.2, column + 1, row + 2.2]) / 12, confidence]


def said(*maps, boxes=None, **unchanged):
    detector = Sighting(boxes=None if boxes is None else np.reshape(boxes, (-1, 5)))
    return joining.testimony([*map(Sighting, maps), detector, Sighting(**unchanged)], None, (12, 12), SETTINGS)


def label(frame):
    return joining.join([frame], SETTINGS)[0]
