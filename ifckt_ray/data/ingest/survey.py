"""What `inspect` does: check a data set, and describe its splits and cameras."""

from collections.abc import Iterator
from itertools import chain

from ifckt_ray.data.ingest.cameras import Camera, Picture, cameras_of, stored_pictures
from ifckt_ray.data.ingest.preview import raw_panels, stored_panels, write_preview
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import check_shards
from ifckt_ray.data.manifest import Manifest, Shard
from ifckt_ray.data.sample import Sample
from ifckt_ray.utils import Location, UserError


def survey(
    data: Manifest | RawData, root: Location, preview: Location | None, replace: bool
) -> tuple[Manifest, dict[str, Camera]]:
    """The preview of raw data is written before the checks, since it helps most when they fail."""
    if isinstance(data, Manifest):
        check_shards(root, data)
        stored = stored_pictures(root, data)
        if preview:
            write_preview(stored_panels(root, data, stored), root, preview, replace)
        return data, cameras_of(chain(*stored.values()))
    if preview and root.real() in preview.real().above():
        raise UserError(f"--preview: {preview} would be one of the data set's images. Put it outside {root}.")
    if preview:
        write_preview(raw_panels(data), root, preview, replace)
    pictures: list[Picture] = []

    def note(split: str, samples: Iterator[Sample]) -> list[Shard]:
        pictures.extend(Picture(sample.name, sample.size, data.camera_of(sample.name)) for sample in samples)
        return []

    return data.read(note), cameras_of(pictures)
