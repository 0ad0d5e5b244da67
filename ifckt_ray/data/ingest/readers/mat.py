"""A MAT file of points for each image, under any names, as people's own scripts save them."""

from ifckt_ray.data.ingest.readers.matlab import read_points
from ifckt_ray.data.ingest.readers.sidecars import binary_reader

READER = binary_reader("mat", (".mat",), read_points)
