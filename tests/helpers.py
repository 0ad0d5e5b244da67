import html
import json
import re
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from ifckt_ray.config import load_config
from ifckt_ray.data.batches import Batches, Crops
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.engine import loop
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.metrics import SPEED
from ifckt_ray.engine.objectives import recipe_of
from ifckt_ray.engine.state import TrainState
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime import preflight
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.local import LocalRuntime, stream_on_threads
from ifckt_ray.teaching.labelling import label_target
from ifckt_ray.utils import Location

ROOT = Path(__file__).parents[1]
COLLAPSING = {"score.guard": True, "data.density_scale": 1e-4}
"""So far below the untrained output that a few steps can only flatten the map."""
TRAINED = {"model.frozen": False, "model.encoder": "test_resnet", "model.encoder_strides": [8]}
"""Turns the smoke preset into one whose encoder trains."""
FROM_SCRATCH = {"reuse": None}
"""Leaves out the teachers, their labels and the features that the `smoke` fixture lends to every run."""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        assert self.status == 2 and "Traceback" not in self.err, self.err
        return self.err


def run_program(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=900, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def python(*arguments, **options):
    return run_program(sys.executable, *arguments, **options)


def commands_in(page):
    """The commands that a report offers."""
    return [html.unescape(command) for command in re.findall(r'<pre class="command">(.*?)</pre>', page, re.DOTALL)]


def pasted(command):
    """The arguments that `ifckt` gets when this is pasted into a real shell."""
    return run_program("sh", "-c", 'ifckt() { printf "%s\\0" "$@"; }; ' + command).out.split("\0")[:-1]


def assignments(settings):
    return [f"{key}={'null' if value is None else value}" for key, value in settings.items()]


def ingested(raw, destination, replace=False, **options):
    ingest(RawData.open(Location.of(raw), **options), Location.of(destination), replace)
    return destination


def _stored(data, split):
    root = Location.of(data)
    return LabelledImages.of(root, Manifest.find(root).splits[split])


def stored_points(data, split="train"):
    images = _stored(data, split)
    return [images.points(index).tolist() for index in range(len(images))]


def stored_counts(data, split="train"):
    images = _stored(data, split)
    return [images.count(index) for index in range(len(images))]


def picture(path=None, size=(64, 48), seed=0):
    """Smooth colours, saved at `path` if there is one."""
    colours = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    image = Image.fromarray(colours).resize(size, Image.Resampling.BICUBIC)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
    return image


def film(file, times, rotation=0):
    """Frame n is `picture(seed=n)`, at so many milliseconds. A .mov is without loss."""
    with av.open(str(file), "w") as container:
        lossless = file.suffix.lower() == ".mov"
        stream = container.add_stream("png" if lossless else "mpeg4", rate=1000, width=64, height=48)
        stream.pix_fmt = "rgb24" if lossless else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for n, time in enumerate(times):
            frame = av.VideoFrame.from_image(picture(seed=n))
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file


def weights(result):
    return safetensors.torch.load(Location.of(result.model_path).read())


def same_weights(first, second):
    first, second = weights(first), weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def metrics(result):
    """Without the clock."""
    return [
        {name: value for name, value in row.items() if name not in SPEED} | {"seconds": 0}
        for row in RunFolder(Location.of(result.output)).metrics()
    ]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def job_for(settings):
    cfg = load_config(settings)
    plan = preflight.resolve(cfg, preflight.check_paths(cfg), RunFolder(Location.of(cfg.output)), LocalRuntime(), False)
    with claimed_job(plan) as job:
        return job


def taught_job(settings):
    """Return a job that is ready for workers: the teachers have labelled its target."""
    job = job_for(settings)
    return replace(job, pseudo_labels=label_target(job, LocalRuntime(), for_training=True))


def batches_of(job, size, with_target=True):
    crops = [Crops(images, job.cfg.data, job.cfg.model.stride) for images in (job.data.source, job.ranked_target())]
    return Batches(crops[0], crops[1] if with_target else None, 0, size, range(size))


def objective_for(job, stage, state=None, place=None):
    place, recipe = place or worker(), recipe_of(job.cfg)
    return recipe.objectives[stage](state or TrainState(job.cfg, place.device), job, place, recipe)


def worker(stream=stream_on_threads, rank=0, size=1):
    return Worker(torch.device("cpu"), stream, lambda update: None, print, rank, size)


def interrupt_at(monkeypatch, step, variant=None):
    optimizer_step = loop.optimizer_step

    def until(state, *arguments):
        if state.step == step and variant in (None, arguments[-1].method.variant):
            monkeypatch.undo()
            raise KeyboardInterrupt
        return optimizer_step(state, *arguments)

    monkeypatch.setattr(loop, "optimizer_step", until)
    return pytest.raises(KeyboardInterrupt)
