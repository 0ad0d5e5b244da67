"""Checks that the files which a config takes from an earlier run are still those that the run trained on."""

import shlex
from collections.abc import Collection, Iterator

from ifckt_ray.config import Config
from ifckt_ray.config.schema import numbered_paths
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.runs.claim import STARTING_WEIGHTS, Claim, weights_digest
from ifckt_ray.runs.folder import CLAIM, Folder
from ifckt_ray.runtime.run_data import Shards
from ifckt_ray.utils import Location, UserError, bullets


def check_inputs(earlier: Folder, cfg: Config, given: Collection[str]) -> None:
    """Refuse inputs that have been replaced or lost since `earlier` trained. The user has `given` some keys anew."""
    claim = earlier.claimed()
    assert claim is not None
    problems = [one for role in ("source", "target") if role not in given for one in _data_problems(claim, cfg, role)]
    inherits_init = "init" not in given and cfg.init == claim.experiment["init"]
    model = Location.of(cfg.init) if cfg.init and inherits_init else None
    if model and model.is_file() and weights_digest(model) != claim.experiment.get(STARTING_WEIGHTS):
        problems.append(f"init: {model} is another model now. To start from it, add {_argument('init', model)}")
    if problems:
        raise UserError(bullets(f"What {earlier.root} trained on is not there any more:", problems))


def _data_problems(claim: Claim, cfg: Config, role: str) -> Iterator[str]:
    trained_on = numbered_paths(role, claim.experiment[role])
    for key, path in cfg.paths(role).items():
        place = Location.of(path)
        if path != trained_on.get(key) or holds_trained_data(place, claim, key):
            continue
        is_there = Manifest.find(place) is not None
        # A user's own folder may have such a name too. Only a run has a claim, and a moved one leaves nothing.
        if is_copy_of_a_run(place) and ((place.parent.parent / CLAIM).is_file() if is_there else not place.files()):
            fate = "was replaced" if is_there else "was moved or deleted"
            moved = "" if is_there else f", or {role}=NEW-PLACE/data/{place.name}"
            yield f"its {role} was kept in the run {place.parent.parent}, which {fate}. Add {role}=THE-ORIGINAL{moved}"
        elif is_there:
            yield f"{place} holds other images or labels now. To train on those, add {_argument(role, place)}"


def holds_trained_data(place: Location, claim: Claim, key: str) -> bool:
    """Return whether `place` is an ingested data set with the content that the claim's run read under `key`."""
    manifest = Manifest.find(place)
    split = manifest.splits.get("train") if manifest else None
    return split is not None and Shards(key, place, split).digests.items() <= claim.experiment.items()


def is_copy_of_a_run(place: Location) -> bool:
    """Return whether a path is named as a run's copy of its source or target is."""
    return place.parent.name == "data" and place.name.partition("-")[0] in ("source", "target")


def _argument(key: str, place: Location) -> str:
    return shlex.quote(f"{key}={place}")
