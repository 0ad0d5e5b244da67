"""The states after the warm-up and after stage I, stored under a digest of all that decides them."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from ifckt_ray.config.stages import StageId, settings_until, steps_of
from ifckt_ray.engine.job import Job
from ifckt_ray.model.encoder import has_layer_norm, published_name
from ifckt_ray.runs.checkpoints import read_state, write_state
from ifckt_ray.runs.claim import TARGET_IMAGES
from ifckt_ray.runs.formats import STAGE
from ifckt_ray.storage import Location


def shared_stages(job: Job) -> list[StageId]:
    """Latest first. No stage starts from stage II."""
    return [stage for stage in (StageId.ALIGNMENT, StageId.WARM_UP) if steps_of(job.cfg)[stage]]


def stage_file(stage: StageId, job: Job) -> Location:
    reads_target = stage != StageId.WARM_UP and job.adapts
    contents = {name: digest for name, digest in job.contents.items() if reads_target or name != TARGET_IMAGES}
    key = json.dumps(STAGE.stamp(settings_until(stage, job.cfg) | _encoder_facts(job) | contents), sort_keys=True)
    return job.stages / f"{stage.name.lower()}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.pt"


def _encoder_facts(job: Job) -> dict[str, Any]:
    """What no setting says, but timm or this package decides from the encoder's name."""
    model = job.cfg.model
    facts: dict[str, Any] = {"model.encoder": published_name(model.encoder)} if model.weights != "random" else {}
    return facts | ({"normalise_maps": True} if has_layer_norm(model.encoder, model.encoder_strides) else {})


def store_stage(stage: StageId, job: Job, saved: dict[str, Any]) -> None:
    write_state(stage_file(stage, job), STAGE, saved)


def find_stage(stage: StageId, job: Job, warn: Callable[[str], None]) -> dict[str, Any] | None:
    file = stage_file(stage, job)
    return read_state(file, STAGE, warn) if file.is_file() else None
