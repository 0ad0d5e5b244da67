"""The layout of both UCF data sets: an image beside its ``_ann.mat``, in a folder that may name its split."""

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.matlab import read_points
from ifckt_ray.data.ingest.readers.sidecars import matching, sidecar_reader


def reader(name: str, prefix: str) -> Reader:
    def claims(listing: Listing) -> list[str]:
        return matching(rf"(?:.*/)?{prefix}\d+_ann\.mat", listing) and listing.ending("_ann.mat")

    return sidecar_reader(name, claims, read_points)
