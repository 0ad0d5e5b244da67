"""The shards that a run reads: the user's own data sets, or the run's copies of raw folders, in ``data/``."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ifckt_ray.config import Config
from ifckt_ray.console import number_of, say
from ifckt_ray.data.copies import Difference, compare, read_raw, read_stored
from ifckt_ray.data.ingest import write_data_set
from ifckt_ray.data.manifest import MANIFEST, Manifest, Split
from ifckt_ray.data.raw import RawData
from ifckt_ray.data.shards import shard_problem
from ifckt_ray.errors import UserError, would_replace
from ifckt_ray.runs.claim import SOURCE_IMAGES, SOURCE_LABELS, TARGET_IMAGES, Claim
from ifckt_ray.runs.folder import Folder
from ifckt_ray.storage import Location

ROLES = ("source", "target", "target_validation")


class Shards(NamedTuple):
    root: Location
    split: Split


def check_room(cfg: Config, raw_roles: Sequence[str], folder: Folder, replace: bool) -> None:
    """Refuse to put the copy of a raw folder where the user keeps an input or a data set."""
    for role in raw_roles:
        copy = folder.root / f"data/{role}"
        for other in ROLES:
            if (path := getattr(cfg, other)) and Location.of(path).real() == copy.real():
                raise UserError(f"{other}: {copy} is where a run keeps its copy of the {role}. Choose another output.")
        if (copy / MANIFEST).is_file() and not replace and not _is_copy(copy, role, folder):
            raise would_replace(f"{copy} holds a data set that no run put there, and this run would replace it.")


def _is_copy(place: Location, role: str, folder: Folder) -> bool:
    manifest, claim = Manifest.find(place), folder.claimed()
    if manifest is None or manifest.origin is not None or claim is None:
        return bool(manifest and manifest.copied_by_run)
    # Version 1 did not mark its copies. It made one wherever it was given another path.
    given = claim.experiment.get(role)
    return given is not None and not given.endswith(f"/data/{role}")


@dataclass(frozen=True)
class RunData:
    cfg: Config
    folder: Folder
    resumed: Claim | None
    """The experiment that the folder holds, if this command resumes it."""
    replace: bool

    def source(self, data: Manifest | RawData) -> Shards:
        if isinstance(data, RawData) and (stored := self._stored("source")):
            now, difference = self._compare(data, stored)
            same = (now.images_sha256, now.labels_sha256) == (stored.split.images_sha256, stored.split.labels_sha256)
            shards = stored if same else self._changed("source", data, difference)
        else:
            shards = self._shards("source", data)
        path, split = self.cfg.source, shards.split
        if split.labelled and split.outside is None:
            raise UserError(f"source: {path} has counts but no points. Training needs a points.csv (image,x,y).")
        if split.labelled < 2 or not split.counted:
            raise UserError(
                f"source: {path} has {split.labelled} labelled images and {split.counted} heads in its "
                "train split. It needs two images at least, with people in them: add a points.csv (image,x,y)."
            )
        return shards

    def target(self, data: Manifest | RawData, unfinished: bool) -> Shards:
        """An `unfinished` run keeps its stored frames while the camera adds or drops some."""
        if not (isinstance(data, RawData) and (stored := self._stored("target"))):
            return self._shards("target", data)
        data = dataclasses.replace(data, skip_damaged=True)  # the camera may be writing a frame just now
        now, difference = self._compare(data, stored)
        if now.images_sha256 == stored.split.images_sha256:
            return stored if now.regions_sha256 == stored.split.regions_sha256 else self._shards("target", data)
        same_camera = difference.kept or (self.resumed and self.resumed.experiment["target"] == self.cfg.target)
        if unfinished and same_camera:
            say(
                f"{self.cfg.target} has changed since this {self.folder.job} started ({difference.describe()}). "
                f"Going on with the {number_of(stored.split.images, 'frame')} that it stored."
            )
            return stored
        return self._changed("target", dataclasses.replace(data, skip_damaged=False), difference)

    def validation(self, data: Manifest | RawData) -> Shards:
        shards = self._shards("target_validation", data)
        if not shards.split.labelled:
            path = self.cfg.target_validation
            raise UserError(f"target_validation: {path} has no labels. Add a counts.csv (image,count).")
        return shards

    def _shards(self, role: str, data: Manifest | RawData) -> Shards:
        if isinstance(data, Manifest):
            return Shards(Location.of(getattr(self.cfg, role)), *data.splits.values())
        copy = self.folder.root / f"data/{role}"
        return Shards(copy, *write_data_set(data, copy, copied_by_run=True).splits.values())

    def _stored(self, role: str) -> Shards | None:
        """The copy that the resumed experiment trained on, if it is still whole."""
        copy = self.folder.root / f"data/{role}"
        if not (self.resumed and (manifest := Manifest.find(copy)) and (split := manifest.splits.get("train"))):
            return None
        digests = {TARGET_IMAGES: split.images_sha256}
        if role == "source":
            digests = {SOURCE_IMAGES: split.images_sha256, SOURCE_LABELS: split.labels_sha256}
        if any(self.resumed.experiment[key] != digest[:16] for key, digest in digests.items()):
            return None
        return None if any(shard_problem(copy, shard) for shard in split.shards) else Shards(copy, split)

    def _compare(self, data: RawData, stored: Shards) -> tuple[Split, Difference]:
        manifest, inventory = read_raw(data)
        return manifest.splits["train"], compare(read_stored(stored.root, stored.split.shards), inventory)

    def _changed(self, role: str, data: RawData, difference: Difference) -> Shards:
        if self.replace:
            return self._shards(role, data)
        cure = f"To go on with what it stored, give {role}={self.folder.root}/data/{role}"
        heading = f"{self.folder.root} holds a different {self.folder.job}."
        raise would_replace(heading, [f"the {role}'s images or labels changed ({difference.describe()}). {cure}"])
