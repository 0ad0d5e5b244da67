"""Turns a plan into a job: leases the output folder, puts the data where workers can read it, and claims the folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.engine.data import TrainingData
from ifckt_ray.engine.job import Cache, Job
from ifckt_ray.runs import claim as keys
from ifckt_ray.runs.arrays import digest
from ifckt_ray.runs.folder import STAGES, RunFolder, SearchFolder
from ifckt_ray.runs.lease import lease
from ifckt_ray.runtime.continuing import name_of
from ifckt_ray.runtime.labelled_frames import labelled_frames, named_target
from ifckt_ray.runtime.preflight import Plan
from ifckt_ray.runtime.run_data import RunData, joined
from ifckt_ray.utils import Location, UserError, would_replace
from ifckt_ray.utils.errors import is_out_of_memory

_FOOTAGE = {"images_sha256", "cameras", "times_sha256"}


@contextmanager
def claimed_job(plan: Plan[Any], search_space: dict[str, Any] | None = None) -> Iterator[Job]:
    with lease(plan.folder.root, plan.runtime.stop.ask):
        yield _claim(plan, search_space)


def _claim(plan: Plan[Any], search_space: dict[str, Any] | None) -> Job:
    cfg, folder, run = plan.cfg, plan.folder, RunFolder(plan.folder.root)
    resumed = folder.resumed_claim(cfg, plan.replace)  # check again: another command may have just held the lease
    data = RunData(cfg, plan.data, folder, resumed, plan.replace)
    unfinished = bool(resumed) and _has_work_left(plan)
    sources = [data.source(key) for key in cfg.paths("source")]
    targets = [data.target(key, unfinished) for key in cfg.paths("target")]
    labels = data.labels() if cfg.target_labels else {}
    trained = [*sources, *targets, *([labels["train"]] if "train" in labels else [])]
    contents = {name: digest for shards in trained for name, digest in shards.digests.items()}
    weights = Location.of(path) if (path := cfg.init or cfg.model.weights_file) else None
    contents |= keys.weight_digests(cfg)
    experiment = contents | ({keys.SEARCH_SPACE: search_space} if search_space else {})
    experiment |= plan.code.digests([name for name in plan.code.classes if name != cfg.score.judge])
    changed = resumed.changed_contents(experiment) if resumed else []
    if changed and not plan.replace:
        raise would_replace(f"{folder.root} holds a different {folder.kind}.", changed)
    target = named_target(cfg, targets)
    labelled = labelled_frames(cfg, labels, data.validation() if cfg.target_validation else None, target)
    if plan.replace and (changed or not resumed):
        if weights and weights.real() in map(Location.real, folder.files_in_the_way()):
            raise UserError(f"{weights} is what this {folder.kind} starts from. Copy it out of {folder.root} first.")
        folder.clear()
    folder.claim(cfg, experiment, plan.preset_by_hardware)
    training = TrainingData(
        source=joined(LabelledImages, sources) if sources else None,
        source_mean=sum(one.split.counted for one in sources) / max(1, sum(one.split.labelled for one in sources)),
        target=target,
        contents=contents,
        footage_digest=digest(*(one.split.model_dump(include=_FOOTAGE) for one in targets)),
        regions_digest="+".join(filter(None, (one.split.regions_sha256[:16] for one in targets))),
        names={role: ", ".join(map(name_of, cfg.paths(role).values())) for role in ("source", "target")},
    )
    stages = Location.of(cfg.cache) if cfg.cache else folder.root / STAGES
    cache = Cache.at(stages, tuple(map(Location.of, cfg.paths("reuse").values())))
    return Job(cfg, run, run.adapted if cfg.adapts else run.unadapted, training, labelled, cache, code=plan.code)


def _has_work_left(plan: Plan[Any]) -> bool:
    """Return whether the folder is unfinished, has failed, or must choose again with new validation labels."""
    if not plan.folder.finished():
        return True
    result = plan.folder.result()
    trials = result.trials if isinstance(plan.folder, SearchFolder) else None
    if trials is not None and len(trials) < plan.cfg.search.trials:
        return True
    retries = any(map(is_out_of_memory, [result.reason, *(trial.failure for trial in trials or ())]))
    has_labels = bool(plan.cfg.target_validation or plan.cfg.target_labels)
    return retries or not result.winner or (has_labels and not result.target_labels_used)
