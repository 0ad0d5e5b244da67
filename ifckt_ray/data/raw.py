"""A folder in one of the readers' layouts, read and checked one image at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ifckt_ray.console import Update, progress, warn
from ifckt_ray.data.images import decode
from ifckt_ray.data.manifest import Manifest, Shard
from ifckt_ray.data.readers import choose_reader, list_folder
from ifckt_ray.data.readers.base import Listing, Reader
from ifckt_ray.data.sample import SPLITS, Sample
from ifckt_ray.data.tally import Tally
from ifckt_ray.errors import UserError, bullets
from ifckt_ray.storage import Location

Store = Callable[[str, Iterator[Sample]], list[Shard]]
"""Consumes one split's samples, and returns the shards that it wrote."""


def _discard(split: str, samples: Iterator[Sample]) -> list[Shard]:
    for _ in samples:
        pass
    return []


@dataclass(frozen=True)
class RawData:
    listing: Listing
    reader: Reader
    splits: dict[str, list[str]]
    """The names of each split's images."""
    labels: bool = True
    skip_damaged: bool = False

    @classmethod
    def open(cls, root: Location, layout: str | None = None, labels: bool = True, skip_damaged: bool = False) -> Self:
        """Look at file names only. With `labels` false, no label file is ever opened."""
        listing = list_folder(root)
        reader = choose_reader(listing, layout)
        images = reader.images(listing)
        if not images:
            raise UserError(f"{root} holds no images, and is not an ingested data set. Check the path.")
        splits = {split: [name for name in images if images[name] == split] for split in SPLITS}
        return cls(listing, reader, {s: names for s, names in splits.items() if names}, labels, skip_damaged)

    def only(self, splits: Sequence[str]) -> Self:
        return replace(self, splits={split: self.splits[split] for split in splits})

    def read(self, store: Store = _discard) -> Manifest:
        """Decode every image and check the labels. Raises, after the last image, if anything is wrong."""
        root = self.listing.root
        every = [name for names in self.splits.values() for name in names]
        labels = self.reader.labels(self.listing, every) if self.labels else {}
        tallies = {split: Tally() for split in self.splits}
        damaged: list[str] = []

        def samples(split: str) -> Iterator[Sample]:
            for done, name in enumerate(self.splits[split], start=1):
                try:
                    content = (root / name).read()
                    sample = Sample(name, content, decode(content, name).size, labels.get(name))
                    tallies[split].add(sample)
                except UserError as error:
                    damaged.append(str(error))
                else:
                    yield sample
                show(Update(f"Reading {root.name}, {split}", done, len(self.splits[split])))

        with progress() as show:
            shards = {split: store(split, samples(split)) for split in self.splits}
        if damaged and (not self.skip_damaged or len(damaged) == len(every)):
            heading = f"{root} holds files that cannot be used. Remove them, or ingest with --skip-damaged:"
            raise UserError(bullets(heading, damaged))
        if damaged:
            warn(bullets(f"Skipped in {root}:", damaged))
        for split, tally in tallies.items():
            if problem := tally.wrong_coordinates():
                raise UserError(f"{root}, {split} split: {problem}")
            if labels and tally.labelled < tally.images:
                example = next(name for name in self.splits[split] if name not in labels)
                missing = f"{tally.images - tally.labelled:,} of {tally.images:,} {split} images"
                warn(f"{root}: {missing} have no label, such as {example}.")
        splits = {split: tally.split(shards[split]) for split, tally in tallies.items() if tally.images}
        return Manifest(format=self.reader.NAME, splits=splits)
