"""Raw folders to ingested data sets, and opening either."""

from collections.abc import Iterator, Mapping

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.manifest import MANIFEST, Manifest, Shard
from ifckt_ray.data.raw import RawData
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import SHARD_BYTES, SHARD_IMAGES, write_shard
from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location


def open_data(
    root: Location, labels: bool = True, fps: float = FPS, options: Mapping[str, str] | None = None
) -> Manifest | RawData:
    manifest = Manifest.find(root)
    if manifest and not (options or {}).items() <= manifest.options.items():
        raise UserError(f"--option: {root} was ingested otherwise. Give the raw folder.")
    return manifest or RawData.open(root, labels=labels, fps=fps, options=options)


def ingest(raw: RawData, destination: Location) -> Manifest:
    """Write shards, then the manifest. A data set already there stays whole until the new one replaces it."""
    destination.check_writable()
    old = Manifest.find(destination)
    if old is None and (destination / MANIFEST).is_file():
        raise UserError(f"{destination} holds a {MANIFEST} that is not ifckt's. Choose another destination.")
    if f"{raw.listing.root}/" == f"{destination}/":
        raise UserError(f"{destination} is the source folder. Choose another destination.")
    old_files = old.files() if old else set()
    written: set[str] = set()

    def store(split: str, samples: Iterator[Sample]) -> list[Shard]:
        shards = []
        for group in _groups(samples):
            shards.append(write_shard(group, destination, split))
            written.add(shards[-1].file)
        return shards

    try:
        manifest = raw.read(store)
    except BaseException:
        _remove(destination, written - old_files)
        raise
    manifest.write(destination)
    _remove(destination, old_files - written)
    return manifest


def _groups(samples: Iterator[Sample]) -> Iterator[list[Sample]]:
    group: list[Sample] = []
    size = 0
    for sample in samples:
        group.append(sample)
        size += len(sample.content)
        if size >= SHARD_BYTES or len(group) == SHARD_IMAGES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _remove(root: Location, files: set[str]) -> None:
    for file in files:
        (root / file).remove()
