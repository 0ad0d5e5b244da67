"""The data sets of a run. Raw folders are ingested into the output's ``data/``, where every worker can reach them."""

import dataclasses
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ifckt_ray.config import Config
from ifckt_ray.config.schema import FPS, numbered_paths
from ifckt_ray.data.ingest.differences import Difference, compare, read_raw, read_stored
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import open_data, replace_regions, write_data_set
from ifckt_ray.data.manifest import MANIFEST, Manifest, Split
from ifckt_ray.data.shards import Images, shard_problem
from ifckt_ray.runs.claim import Claim, content_key
from ifckt_ray.runs.folder import Folder
from ifckt_ray.utils import Location, UserError, log, number_of, some_of, would_replace

Some = TypeVar("Some", bound=Images)


class Role(NamedTuple):
    splits: tuple[str, ...]
    """Split names in order of preference. Only the first that the data set has is read, unless `reads_all`."""
    labels: bool
    reads_all: bool = False


DATA_SETS = {
    "source": Role(("train",), labels=True),
    "target": Role(("train",), labels=False),
    "target_validation": Role(("val", "train"), labels=True),
    "target_labels": Role(("train", "val"), labels=True, reads_all=True),
}
"""How a run reads each data set, by config key."""
DataSets = dict[str, Manifest | RawData]
"""By the keys of `Config.paths`, such as ``source`` and ``source-2``."""


def role(key: str) -> Role:
    return DATA_SETS[key.partition("-")[0]]


class Shards(NamedTuple):
    key: str
    root: Location
    split: Split

    @property
    def digests(self) -> dict[str, str]:
        """The digests of the parts of the data set that the run reads."""
        labels = {content_key(self.key, "labels"): self.split.labels_sha256[:16]} if role(self.key).labels else {}
        return {content_key(self.key, "images"): self.split.images_sha256[:16]} | labels


def joined(kind: type[Some], parts: Sequence[Shards]) -> Some:
    first, *others = (kind.of(part.root, part.split) for part in parts)
    return first.joined(*others)


def open_split(key: str, cfg: Config) -> Manifest | RawData:
    """Open the splits that a run reads of a data set, and log those that are left out."""
    root, (wanted, labels, reads_all) = Location.of(cfg.paths(*DATA_SETS)[key]), role(key)
    data = open_data(root, labels, FPS if labels else cfg.data.fps)
    read = [split for split in wanted if split in data.splits][: None if reads_all else 1]
    if not read:
        raise UserError(
            f"{root} has no {' or '.join(wanted)} split, only {', '.join(data.splits)}. A run reads no other. "
            "To use these images, give their own folder."
        )
    for name, other in data.splits.items():
        if name not in read:
            files = f"{number_of(len(other), 'file')} ({some_of(other, 1)})" if isinstance(other, list) else "images"
            log.info(f"{root}: only the {' and '.join(read)} split is read. Left out: the {name} split's {files}.")
    return data.only(read)


def check_copy_places(cfg: Config, raw_keys: Sequence[str], folder: Folder, replace: bool) -> None:
    """Check that the copy of a raw folder would not overwrite one of the user's inputs or data sets."""
    for key in raw_keys:
        copy = folder.root / f"data/{key}"
        for other, path in cfg.paths(*DATA_SETS).items():
            if Location.of(path).real() == copy.real():
                raise UserError(f"{other}: {copy} is where a run keeps its copy of the {key}. Choose another output.")
        if (copy / MANIFEST).is_file() and not replace and not _is_copy(copy, key, folder):
            raise would_replace(f"{copy} holds a data set that no run put there, and this run would replace it.")


def _is_copy(place: Location, key: str, folder: Folder) -> bool:
    manifest, claim = Manifest.find(place), folder.claimed()
    if manifest is None or manifest.origin is not None or claim is None:
        return bool(manifest and manifest.copied_by_run)
    # Version 1 does not mark its copies. A copy holds only the split that the run trained on, and is not its input.
    splits, given = list(manifest.splits.values()), claim.experiment.get(key)
    return len(splits) == 1 and given != place.uri and claim.knows_images(key, splits[0].images_sha256)


@dataclass(frozen=True)
class RunData:
    cfg: Config
    data: DataSets
    folder: Folder
    resumed: Claim | None
    """The experiment that the folder holds, if this command resumes it."""
    replace: bool

    def source(self, key: str) -> Shards:
        if isinstance(data := self.data[key], RawData) and (stored := self._stored(key)):
            now, difference = _compare(data, stored)
            shards = stored if now.digests == stored.digests else self._changed(key, difference)
        else:
            shards = self._shards(key)
        path, split = self._path(key), shards.split
        if split.labelled and split.outside is None:
            raise UserError(f"source: {path} has counts but no points. Training needs a points.csv (image,x,y).")
        if split.labelled < 2 or not split.counted:
            raise UserError(
                f"source: {path} has {split.labelled} labelled images and {split.counted} heads in its "
                "train split. It needs two images at least, with people in them: add a points.csv (image,x,y)."
            )
        return shards

    def target(self, key: str, unfinished: bool) -> Shards:
        """Return the target's shards. An `unfinished` run keeps its stored frames if the camera adds or drops some."""
        data, stored = self.data[key], self._stored(key)
        if not (isinstance(data, RawData) and stored and self.resumed):
            return self._shards(key)
        now, difference = _compare(dataclasses.replace(data, skip_damaged=True), stored)  # one may be half written
        if now.digests == stored.digests:
            return stored if now.split.regions_sha256 == stored.split.regions_sha256 else self._shards(key)
        before = self.resumed.experiment
        if difference.relabelled:  # the target has no labels, so its regions changed
            stored = stored._replace(split=replace_regions(stored.root, data.listing).splits["train"])
        same_camera = difference.kept or numbered_paths("target", before["target"]).get(key) == self._path(key)
        if not (unfinished and same_camera and before["data.fps"] == self.cfg.data.fps):
            return self._changed(key, difference)
        log.info(
            f"{self._path(key)} has changed since this {self.folder.kind} started ({difference.describe()}). "
            f"Going on with the {number_of(stored.split.images, 'frame')} that it stored."
        )
        return stored

    def validation(self) -> Shards:
        shards, path = self._shards("target_validation"), self.cfg.target_validation
        if not shards.split.labelled:
            raise UserError(f"target_validation: {path} has no labels. Add a counts.csv (image,count).")
        return shards

    def labels(self) -> dict[str, Shards]:
        """Return the splits of `target_labels` that have labelled frames, by name."""
        key, data, path = "target_labels", self.data["target_labels"], self._path("target_labels")
        splits = (data.read() if isinstance(data, RawData) else data).splits
        if not any(split.labelled for split in splits.values()):
            raise UserError(f"{key}: {path} has no labels. Save them from its label.html, as {path}/points.csv.")
        train = splits["train"] if "train" in splits and splits["train"].labelled else None
        if train and train.outside is None:
            raise UserError(
                f"{key}: {path} has counts but no points. Training needs a points.csv (image,x,y). "
                "Counts serve as target_validation, and for `ifckt calibrate`."
            )
        digests = Shards(key, Location.of(path), train).digests if train else {}
        if self.resumed and not self.replace and not digests.items() <= self.resumed.experiment.items():
            root, kind = self.folder.root, self.folder.kind
            command = shlex.join(["ifckt", "adapt" if kind == "run" else "tune", str(root), f"{key}={path}"])
            cure = f"To keep it and reuse its stages: {command} output=NEW"
            raise would_replace(f"{root} holds a {kind} that did not train on these labels.", [cure])
        root, manifest = self._ingested(key)
        return {name: Shards(key, root, split) for name, split in manifest.splits.items() if split.labelled}

    def _path(self, key: str) -> str:
        return self.cfg.paths(*DATA_SETS)[key]

    def _shards(self, key: str) -> Shards:
        root, manifest = self._ingested(key)
        return Shards(key, root, *manifest.splits.values())

    def _ingested(self, key: str) -> tuple[Location, Manifest]:
        data, copy = self.data[key], self.folder.root / f"data/{key}"
        if isinstance(data, Manifest):
            return Location.of(self._path(key)), data
        return copy, write_data_set(data, copy, copied_by_run=True)

    def _stored(self, key: str) -> Shards | None:
        """Return the copy that the resumed experiment trained on, if it is still intact."""
        copy = self.folder.root / f"data/{key}"
        if not (self.resumed and (manifest := Manifest.find(copy)) and (split := manifest.splits.get("train"))):
            return None
        stored = Shards(key, copy, split)
        same = all(self.resumed.experiment.get(name) == digest for name, digest in stored.digests.items())
        return stored if same and not any(shard_problem(copy, shard) for shard in split.shards) else None

    def _changed(self, key: str, difference: Difference) -> Shards:
        if self.replace:
            return self._shards(key)
        copy, listed = self.folder.root / f"data/{key}", len(self.cfg.paths(key.partition("-")[0])) > 1
        cure = "To go on with what it stored, give " + (f"{copy} in its place" if listed else f"{key}={copy}")
        heading = f"{self.folder.root} holds a different {self.folder.kind}."
        raise would_replace(heading, [f"the {key}'s images or labels changed ({difference.describe()}). {cure}"])


def _compare(data: RawData, stored: Shards) -> tuple[Shards, Difference]:
    manifest, inventory = read_raw(data)
    difference = compare(read_stored(stored.root, stored.split.shards), inventory)
    return stored._replace(split=manifest.splits["train"]), difference
