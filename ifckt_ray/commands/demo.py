"""The demo: a search that adapts a small counter from generated daylight scenes to a distant camera at dusk."""

from contextlib import closing
from typing import Any, NamedTuple

from ifckt_ray.config import load_config
from ifckt_ray.data.synthetic import DAY, FAR_DUSK, write_scenes
from ifckt_ray.evaluation.frames import count_frames, labelled_images
from ifckt_ray.evaluation.labelled import Evaluation, summarise
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runs.results import SearchResult
from ifckt_ray.tune.search import run_search
from ifckt_ray.utils import Location, PathLike, log

RECIPE = {
    "preset": "smoke",
    "gpus_per_worker": 0,
    "method.distance": "poisson",
    "model.encoder": "test_resnet",
    "model.frozen": False,
    "model.encoder_strides": [8],
    "model.width": 16,
    "teacher.encoders": ["test_resnet", "test_convnext"],
    "teacher.steps": 200,
    "teacher.frames": 32,
    "data.views": None,
    "data.zoom": 1.3,
    "data.max_size": 320,
    "data.max_camera_size": 320,
    "data.jitter": 0.3,
    "data.sigma": 4,
    "train.batch_size": 8,
    "train.warmup_steps": 200,
    "train.stage1_steps": 10,
    "train.stage2_steps": 30,
    "train.warmup_lr": 1e-2,
    "train.lr": 1e-3,
    "train.critic_lr": 1e-4,
    "train.clip_norm": 100,
    "train.dropout": 0,
    "train.log_every": 10,
    "train.checkpoint_every": 200,
    "score.images": 8,
    "score.guard": True,
    "search.trials": 2,
}


class Demo(NamedTuple):
    search: SearchResult
    errors: Evaluation
    """The errors on the target's test split, which the search never reads."""
    unadapted: Evaluation


def run_demo(output: PathLike | None = None, replace: bool = False, pictures: bool = True) -> Demo:
    folder = Location.of("runs/demo" if output is None else output)
    folder.check_writable()
    SearchFolder(folder).resumed_claim(load_config(RECIPE), replace)  # refuses before the scenes are written
    paths = write_data(folder, replace)
    search = run_search(
        RECIPE | paths | {"output": str(folder), "pictures": pictures} | _on_this_node(), replace=replace
    )
    models = Location(search.model_path), SearchFolder(folder).unadapted.model
    with labelled_images(Location(paths["target"]), ["test"], None, None) as (_, images):
        counters = (Counter(TorchEngine(read_model(model).network)) for model in models)
        counted = [count_frames(counter, images, ()) for counter in counters]
    return Demo(search, *(summarise(frames, None, 0) for frames, _ in counted))


def write_data(folder: Location, replace: bool = False) -> dict[str, str]:
    """Generate the scenes, and return their paths by config key."""
    source, target = folder / "scenes/day", folder / "scenes/dusk"
    log.info(f"Generating scenes in {folder / 'scenes'}")
    write_scenes(source, DAY, {"train": 100}, seed=1, replace=replace)
    write_scenes(target, FAR_DUSK, {"train": 40, "test": 40}, seed=2, replace=replace)
    return {"source": str(source), "target": str(target)}


def _on_this_node() -> dict[str, Any]:
    """Return settings that keep the demo on this node, which has the scenes: no Ray if other nodes may exist."""
    from ifckt_ray.runtime.ray.runtime import RayRuntime

    with closing(RayRuntime()) as runtime:
        workers = runtime.room_here(most=2)
    return {"workers": workers} if workers else {"runtime": "local"}
