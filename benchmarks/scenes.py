"""A job on generated scenes, for benchmarks in which the pictures do not matter."""

from benchmarks.runs import Settings
from ifckt_ray.config import load_config
from ifckt_ray.data.synthetic import DAY, write_scenes
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.utils import Location


def generated_job(folder: str, settings: Settings) -> Job:
    scenes, output = Location.of(folder) / "scenes", Location.of(folder) / "run"
    write_scenes(scenes, DAY, {"train": 16}, seed=0)
    paths = {"source": str(scenes), "target": str(scenes), "output": str(output), "runtime": "local"}
    with preflight(load_config(settings | paths), RunFolder, check_resources=False) as plan, claimed_job(plan) as job:
        return job
