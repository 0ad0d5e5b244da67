"""The cache of the states at the ends of stages. A key is a digest of all that determines the state."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import OBJECTIVE_KEYS, settings_until, steps_of
from ifckt_ray.engine.job import Job
from ifckt_ray.model.encoder import has_layer_norm, published_name
from ifckt_ray.runs.checkpoints import read_state
from ifckt_ray.runs.claim import role_of
from ifckt_ray.runs.formats import STAGE
from ifckt_ray.runs.migrations import BEFORE_TEACHERS, BEFORE_VERSION_5
from ifckt_ray.utils import Location

TRAINING_VERSION = 1
"""Part of every key. Raise it when the warm-up or stage I changes, so that older stages are not reused."""
_ADDED_LATER = BEFORE_TEACHERS | BEFORE_VERSION_5


def cached_stages(job: Job) -> list[StageId]:
    """List the stages that later ones start from, latest first. All of `no-adapt` serves the next camera too."""
    stages = [stage for stage, steps in reversed(steps_of(job.cfg).items()) if steps]
    return [stage for stage in stages if stage != max(StageId) or not job.cfg.adapts]


def stage_file(stage: StageId, job: Job) -> Location:
    source = job.data.source
    reads_target = (stage != StageId.WARM_UP and job.cfg.adapts) or source is None
    unread = ("target_labels",) if reads_target else ("target_labels", "target")
    contents = {name: digest for name, digest in job.data.contents.items() if role_of(name) not in unread}
    contents |= job.data.grouping() if reads_target else {}
    settings = _settings(stage, job.cfg)
    objectives = [settings[key] for key in OBJECTIVE_KEYS.values() if key in settings]
    contents |= job.code.digests(objectives)
    # The teachers' labels stand in for a missing source. Their name also covers all that decides a user's teacher.
    if source is None or (reads_target and job.cfg.teacher.extra):
        assert job.pseudo_labels is not None
        contents["labels"] = job.pseudo_labels.trained.file.name
    if (source and source.deep) or (reads_target and job.data.target.deep):  # 0.1.0 decoded these files differently
        contents["deep images"] = "scaled by their range"
    key = json.dumps(
        settings | contents | {"kind": "ifckt shared stage", "version": TRAINING_VERSION},
        sort_keys=True,
    )
    return job.cache.stages / f"{stage.name.lower()}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.pt"


def _settings(stage: StageId, cfg: Config) -> dict[str, Any]:
    """Return the settings that decide a stage, with what timm or this package derives from them."""
    settings, model = settings_until(stage, cfg), cfg.model
    if settings.get("method.variant") == "ifckt":  # it has the same stage I
        settings["method.variant"] = "ifckt-plus"
    if model.train_batch_norm:  # each worker then normalises its own share of the batch
        settings["workers"] = cfg.workers if cfg.runtime == "ray" else 1
    if model.weights != "random":
        settings["model.encoder"] = "+".join(map(published_name, model.encoder.split("+")))
    # A key that was added later is left out while it has its earlier meaning, so that older stages are still found.
    settings = {key: value for key, value in settings.items() if (key, value) not in _ADDED_LATER.items()}
    normalises = not model.frozen and has_layer_norm(model.encoder, model.encoder_strides)
    return settings | ({"normalise_maps": True} if normalises else {})


def find_stage(stage: StageId, job: Job, warn: Callable[[str], None]) -> dict[str, Any] | None:
    own = stage_file(stage, job)
    for file in (own, *(folder / own.name for folder in job.cache.borrowed_stages)):
        if file.is_file() and (state := read_state(file, STAGE, warn)) is not None:
            return state
    return None
