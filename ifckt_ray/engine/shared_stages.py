"""The states after the warm-up and after stage I, stored under a digest of all that decides them."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from ifckt_ray.config.stages import StageId, settings_until, steps_of
from ifckt_ray.engine.job import TARGET_IMAGES, VALIDATION, Job
from ifckt_ray.runs.checkpoints import read_state, write_state
from ifckt_ray.runs.formats import STAGE
from ifckt_ray.storage import Location


def shared_stages(job: Job) -> list[StageId]:
    """Latest first. No stage starts from stage II."""
    return [stage for stage in (StageId.ALIGNMENT, StageId.WARM_UP) if steps_of(job.cfg)[stage]]


def stage_file(stage: StageId, job: Job) -> Location:
    reads_target = stage != StageId.WARM_UP and job.cfg.method.variant != "no-adapt"
    unread = (VALIDATION,) if reads_target else (VALIDATION, TARGET_IMAGES)
    contents = {name: digest for name, digest in job.contents.items() if name not in unread}
    key = json.dumps(STAGE.stamp(settings_until(stage, job.cfg) | contents), sort_keys=True)
    return job.stages / f"{stage.name.lower()}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.pt"


def store_stage(stage: StageId, job: Job, saved: dict[str, Any]) -> None:
    write_state(stage_file(stage, job), STAGE, saved)


def find_stage(stage: StageId, job: Job, warn: Callable[[str], None]) -> dict[str, Any] | None:
    file = stage_file(stage, job)
    return read_state(file, STAGE, warn) if file.is_file() else None
