"""What a model file records of its making: its data, and the frames that it has seen."""

import numpy as np

from ifckt_ray.data.shards import Images
from ifckt_ray.engine.job import Job
from ifckt_ray.model.file import Provenance, read_model
from ifckt_ray.model.initial import terms_of_weights
from ifckt_ray.runs.arrays import Arrays, ArrayStore, digest
from ifckt_ray.runs.formats import __version__
from ifckt_ray.runs.results import Score
from ifckt_ray.utils import Location


def provenance(job: Job, score: Score) -> Provenance:
    cfg = job.cfg
    earlier = read_model(Location.of(cfg.init)).provenance if cfg.init else Provenance()
    labelled = job.labelled.train.fingerprints() if job.labelled.train and job.trained_frames else []
    source = _fingerprints(job.data.source, job.cache.arrays) if job.data.source else []
    return Provenance(
        preset=cfg.preset,
        variant=cfg.method.variant,
        release=__version__,
        source=job.data.names["source"] or None,
        target=job.data.names["target"],
        score=score,
        warning=job.warning(score) or None,
        trained_on=sorted({*earlier.trained_on, *source, *labelled}),
        judged_on=earlier.judged_on,
        weights=terms_of_weights(cfg, earlier.weights),
    )


def _fingerprints(source: Images, store: ArrayStore) -> list[str]:
    """A source may be large, so it is read once for all the runs that share a cache."""

    def compute() -> Arrays:
        return {"fingerprints": np.array([list(bytes.fromhex(one)) for one in source.fingerprints()], np.uint8)}

    stored = store.within("fingerprints").get(digest(*source.identity()), compute)
    return [row.tobytes().hex() for row in stored["fingerprints"]]
