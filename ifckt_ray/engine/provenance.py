"""What a model file records of its making: its data, the frames that it has seen, and its calibration."""

import numpy as np

from ifckt_ray.engine.job import Job
from ifckt_ray.evaluation.conformal import LEVEL, fit, frames_needed
from ifckt_ray.model.file import Provenance, model_bytes, read_model
from ifckt_ray.model.initial import terms_of_weights
from ifckt_ray.runs.arrays import Arrays
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.formats import __version__
from ifckt_ray.runs.results import RunResult, Score
from ifckt_ray.utils import Location, log, number_of

LEVELS = (LEVEL, 0.8)
"""A run takes the first of these levels for which it has enough frames."""


def provenance(job: Job, score: Score) -> Provenance:
    cfg = job.cfg
    earlier = read_model(Location.of(cfg.init)).provenance if cfg.init else Provenance()
    labelled = job.target_labels.fingerprints() if job.target_labels and job.trained_frames else []
    return Provenance(
        preset=cfg.preset,
        variant=cfg.method.variant,
        release=__version__,
        source=job.names["source"],
        target=job.names["target"],
        score=score,
        trained_on=sorted({*earlier.trained_on, *_source_fingerprints(job), *labelled}),
        judged_on=earlier.judged_on,
        weights=terms_of_weights(cfg, earlier.weights),
    )


def _source_fingerprints(job: Job) -> list[str]:
    """A source may be large, so it is read once for all the runs that share a cache."""

    def compute() -> Arrays:
        return {"fingerprints": np.array([list(bytes.fromhex(one)) for one in job.source.fingerprints()], np.uint8)}

    stored = job.store.get(("fingerprints", job.digests("source")), compute)
    return [row.tobytes().hex() for row in stored["fingerprints"]]


def publish(job: Job, folder: RunFolder, result: RunResult) -> None:
    """Copy the winner to `folder`. The copy knows the frames that chose it, and `val` frames calibrate it."""
    if job.target_validation is None:
        folder.copy_model(job.candidate, result)
        return
    network, made, _ = read_model(job.candidate.model)
    judges, trained = job.target_validation.fingerprints(), set(made.trained_on)
    if job.calibrates:
        evidence = job.candidate.evidence() or Evidence(source_counts=[])
        pairs = zip(judges, evidence.target_counts, strict=False)
        counts = [pair for frame, pair in pairs if frame not in trained]
        if seen := len(trained.intersection(judges)):
            log.warning(f"Left out of the range: {number_of(seen, 'val frame')} that the source or init trained on.")
        if level := next((level for level in LEVELS if frames_needed(level) <= len(counts)), None):
            network.calibrate(fit(counts, level, evidence.trained_counts))
        if level != LEVEL:
            missing = number_of(frames_needed(LEVEL) - len(counts), "more val frame")
            log.warning(f"For an error range of {LEVEL:.0%}, label {missing}.")
    made = made.model_copy(update={"judged_on": sorted({*made.judged_on, *judges})})
    result = result.model_copy(update={"calibration": network.spec.calibration})
    folder.copy_model(job.candidate, result, model_bytes(network, made))
