"""Write raw folders as ingested data sets, and open either kind."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.ingest.cameras import first_frame, stored_cameras
from ifckt_ray.data.ingest.differences import compare, read_raw, read_stored
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.readers.base import Listing, region_files
from ifckt_ray.data.ingest.totals import Totals
from ifckt_ray.data.manifest import MANIFEST, Manifest, Shard
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import SHARD_BYTES, SHARD_IMAGES, read_rows, shard_problem, write_shard
from ifckt_ray.runs.lease import lease
from ifckt_ray.utils import Location, UserError, bullets, would_replace
from ifckt_ray.utils.prefetch import parallel_map


def open_data(
    root: Location, labels: bool = True, fps: float = FPS, options: Mapping[str, str] | None = None
) -> Manifest | RawData:
    manifest = Manifest.find(root)
    if manifest and not (options or {}).items() <= manifest.options.items():
        raise UserError(f"--option: {root} was ingested otherwise. Give the raw folder.")
    return manifest or RawData.open(root, labels=labels, fps=fps, options=options)


def ingest(raw: RawData, destination: Location, replace: bool = False) -> Manifest:
    """Write a data set to `destination`. Unless `replace` is set, update an existing one only if nothing is lost."""
    destination.check_writable()
    if raw.listing.given.real() == destination.real():
        raise UserError(f"{destination} is the source folder. Choose another destination.")
    lost: list[UserError] = []
    with lease(destination, lost.append):
        if not replace and (destination / MANIFEST).is_file():
            _check_nothing_is_lost(raw, destination)
        return write_data_set(raw, destination, lost=lost)


def check_shards(root: Location, manifest: Manifest) -> None:
    shards = [shard for split in manifest.splits.values() for shard in split.shards]
    if problems := list(filter(None, parallel_map(partial(shard_problem, root), shards))):
        raise UserError(bullets(f"{root} is not whole. Ingest it again:", problems))


def _check_nothing_is_lost(raw: RawData, destination: Location) -> None:
    """Refuse an update that would lose data, as from a reused memory card. Allow new images and corrected labels."""
    old = Manifest.find(destination)
    if old is None:
        raise would_replace(f"{destination / MANIFEST} exists, and is not ifckt's.")
    if old.origin not in (None, raw.origin):
        raise would_replace(f"{destination} holds a data set that was not ingested from {raw.listing.given}.")
    new, now = read_raw(raw)
    difference = compare(read_stored(destination, [s for split in old.splits.values() for s in split.shards]), now)
    drops_labels = not raw.labels or new.format != old.format
    had_labels = any(split.labelled for split in old.splits.values())
    relabelled = difference.relabelled if old.origin is None or (had_labels and drops_labels) else []
    if difference.removed or difference.changed or relabelled:
        lacking = difference._replace(added=[], relabelled=relabelled).describe()
        raise would_replace(f"{destination} holds a data set with what {raw.listing.given} now lacks ({lacking}).")


def write_data_set(
    raw: RawData, destination: Location, copied_by_run: bool = False, lost: Sequence[UserError] = ()
) -> Manifest:
    """Write the shards, then the manifest. An existing data set stays intact until the new one replaces it.

    The caller holds a lease on `destination`. If another command takes over the lease, `lost` receives the error.
    """
    old = Manifest.find(destination)
    old_files = old.files() if old else set()
    written: set[str] = set()

    def store(split: str, samples: Iterator[Sample]) -> list[Shard]:
        shards = []
        for group in _groups(samples):
            shards.append(write_shard(group, destination, split))
            written.add(shards[-1].file)
        return shards

    try:
        manifest = raw.read(store).model_copy(update={"copied_by_run": copied_by_run})
    except BaseException:
        _remove(destination, written - old_files)
        raise
    if lost:
        raise lost[0]
    manifest.write(destination)
    _remove(destination, old_files - written)
    return manifest


def replace_regions(copy: Location, listing: Listing) -> Manifest:
    """Update the regions in a run's stored copy of frames, from the masks in the folder that they came from."""
    old, totals = Manifest.find(copy), Totals()
    assert old is not None
    names: list[str] = []

    def samples(shard: Shard) -> Iterator[Sample]:
        rows = read_rows(copy, shard)
        regions = region_files(listing, [row["name"] for row in rows])
        for row in rows:
            size, region = (row["width"], row["height"]), regions.get(row["name"])
            sample = Sample(row["name"], row["image"], size, None, region, time=row.get("time"))
            totals.add(sample)
            names.append(first_frame(sample.name))
            yield sample

    shards = [write_shard(list(samples(shard)), copy, "train") for shard in old.splits["train"].shards]
    cameras = dict(zip(names, stored_cameras(old.splits["train"], names), strict=True))
    new = old.model_copy(update={"splits": {"train": totals.split(shards, cameras.__getitem__)}})
    new.write(copy)
    _remove(copy, old.files() - new.files())
    return new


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
