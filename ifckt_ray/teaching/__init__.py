"""The teachers, and the stage in which they label the target. Users' own join those that are listed here."""

from ifckt_ray.teaching.detector import Detector
from ifckt_ray.teaching.scenery import Scenery
from ifckt_ray.teaching.source_counter import SourceCounter
from ifckt_ray.teaching.teacher import Sighting as Sighting
from ifckt_ray.teaching.teacher import Teacher

TEACHERS: list[type[Teacher]] = [SourceCounter, Detector, Scenery]
"""The first teacher says where people are. See `joining.join` for what the others add."""
