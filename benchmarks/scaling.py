"""A calculation, not a measurement, of what limits a stage I step on many GPUs.

    python -m benchmarks.scaling SHARDS

SHARDS is an ingested, labelled data set. The step's arithmetic, its gradients and the time to load a crop
are measured here, on a CPU. The cluster's speeds are the options.
"""

import time
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
import typer

from benchmarks.runs import labelled
from benchmarks.scenes import generated_job
from benchmarks.step import stepper, tflop_of
from ifckt_ray.config import Config
from ifckt_ray.data.batches import Batches, Crops
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.objectives import recipe_of
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.state import TrainState
from ifckt_ray.runtime.local import stream_on_threads

CLUSTERS = [(1, 32), (8, 32), (8, 256), (64, 2048)]
"""GPUs, and the global batch size."""
LOADED_STEPS = 8


def seconds_a_pair(cfg: Config, shards: str) -> float:
    """Of one core, to load a source crop with its density map, and a target crop."""
    images, crops = labelled(shards, "train"), cfg.train.batch_size
    source = Crops(images, cfg.data, cfg.model.stride)
    target = replace(source, images=Images(**vars(images)))
    batches, start = Batches(source, target, 0, crops, range(crops)), time.process_time()
    for step in range(LOADED_STEPS):
        batches(step)
    return (time.process_time() - start) / (LOADED_STEPS * crops)


def main(
    shards: str,
    preset: str = "gpu",
    tflops: Annotated[float, typer.Option(help="What a GPU sustains")] = 40,
    gigabits: Annotated[float, typer.Option(help="A second, of each GPU's link")] = 10,
    cores: Annotated[float, typer.Option(help="For loading, beside each GPU")] = 4,
) -> None:
    """Print the milliseconds that a step needs of each resource. They overlap, so the largest sets the pace."""
    worker = Worker(torch.device("cpu"), stream_on_threads, lambda update: None, print)
    with TemporaryDirectory() as scratch:
        job = generated_job(scratch, {"preset": preset, "train.batch_size": 1})
        tflop = tflop_of(stepper(job, worker, Alignment.forward, "fp32"))
    trained = Alignment(TrainState(job.cfg, worker.device), job, worker, recipe_of(job.cfg)).parameters()
    megabytes = sum(p.numel() * p.element_size() for p in trained if p.requires_grad) / 1e6
    loading = seconds_a_pair(Config().changed({"preset": preset}), shards)
    print(f"A pair of crops is {tflop:.3f} TFLOP and loads in {1000 * loading:.1f} ms; gradients: {megabytes:.0f} MB.")
    print("| GPUs | Batch | Arithmetic | Loading | All-reduce |\n|---|---|---|---|---|")
    for gpus, batch in CLUSTERS:
        ring = 2 * (gpus - 1) / gpus * 8 * megabytes / 1000 / gigabits
        seconds = batch / gpus * tflop / tflops, batch / gpus * loading / cores, ring
        print(f"| {gpus} | {batch} | " + " | ".join(f"{1000 * part:.0f}" for part in seconds) + " |")


if __name__ == "__main__":
    typer.run(main)
