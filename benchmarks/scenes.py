"""A job on generated scenes, for benchmarks in which the pictures do not matter."""

from benchmarks.runs import Settings
from ifckt_ray import preflight
from ifckt_ray.config import load_config
from ifckt_ray.data.synthetic import DAY, write_scenes
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.storage import Location


def generated_job(folder: str, settings: Settings) -> Job:
    scenes, output = Location.of(folder) / "scenes", Location.of(folder) / "run"
    write_scenes(scenes, DAY, {"train": 16}, seed=0)
    cfg = load_config(settings | {"source": str(scenes), "target": str(scenes), "output": str(output)})
    return preflight.claim(cfg, preflight.check_paths(cfg), RunFolder(output))
