"""A stage I step against the literal one of ``tests/literal.py``, taking turns in one process.

    python -m benchmarks.step --preset cpu
    python -m benchmarks.step --preset gpu --device cuda --peak-tflops 989

Both have the same network, batch and frozen layers, and take a whole step: forward, backward, clipping and Adam.
"""

import time
from collections.abc import Callable
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import torch
import typer
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.scenes import generated_job
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.loop import optimizer_step
from ifckt_ray.engine.objectives import recipe_of
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.state import TrainState
from ifckt_ray.runs.arrays import NO_STORE, ArrayStore
from ifckt_ray.runtime.local import stream_on_threads
from tests import literal

UNTIMED = 2
Forward = Callable[[Any, dict[str, Tensor], int], dict[str, Tensor]]


def stepper(
    job: Job, worker: Worker, forward: Forward, precision: str, store: ArrayStore = NO_STORE
) -> Callable[[], None]:
    cfg = job.cfg.changed({"train.precision": precision})
    state = TrainState(cfg, worker.device)
    state.network.keep_features_in(store)
    if forward is literal.stage_one:
        state.optimizer = torch.optim.Adam(state.network.parameters())
        state.critic_optimizer = torch.optim.Adam(state.critics.parameters(), cfg.train.critic_lr)
    objective = Alignment(state, job, worker, recipe_of(cfg)).train()
    (batch,) = worker.batches(objective.batches(), range(1))

    def step() -> None:
        loss = objective.total_loss(forward(objective, batch, 0))
        optimizer_step(state, loss, cfg.train.lr, 1, cfg).item()  # waits for a GPU

    return step


def tflop_of(step: Callable[[], None]) -> float:
    """Attention runs as plain matrix products here, since torch does not count its fused CPU kernel."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops() / 1e12


def median_seconds(sides: dict[str, Callable[[], None]], turns: int) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(UNTIMED + turns):
        for name, side in sides.items():
            start = time.perf_counter()
            side()
            seconds[name].append(time.perf_counter() - start)
    return {name: median(taken[UNTIMED:]) for name, taken in seconds.items()}


def main(
    preset: str = "cpu",
    device: str = "cpu",
    weights: str = "pretrained",
    turns: int = 10,
    compiled: Annotated[bool, typer.Option(help="Also try torch.compile, which needs a C++ compiler")] = False,
    peak_tflops: Annotated[float | None, typer.Option(help="The device's, to print the share that is used")] = None,
) -> None:
    """Print each side's median time."""
    worker = Worker(torch.device(device), stream_on_threads, lambda update: None, print)
    with TemporaryDirectory() as scratch:
        job = generated_job(scratch, {"preset": preset, "model.weights": weights})
        sides = {
            "literal": stepper(job, worker, literal.stage_one, "fp32"),
            "tuned, float32": stepper(job, worker, Alignment.forward, "fp32"),
            "tuned": stepper(job, worker, Alignment.forward, "auto"),
        }
        if job.crop_store.root:
            sides["tuned, stored features"] = stepper(job, worker, Alignment.forward, "fp32", job.crop_store)
        if compiled:
            name, start = "tuned, compiled", time.perf_counter()
            sides[name] = stepper(job, worker, torch.compile(Alignment.forward), "auto")
            sides[name]()
            print(f"Compiling took {time.perf_counter() - start:.0f} s.")
        tflop, seconds = tflop_of(sides["tuned"]), median_seconds(sides, turns)
    for name, taken in seconds.items():
        print(f"{name:<24} {taken:.3f} s  {seconds['literal'] / taken:.2f} times as fast")
    share = f", {tflop / seconds['tuned'] / peak_tflops:.0%} of the peak" if peak_tflops else ""
    print(f"A step is {tflop:.3f} TFLOP{share}.")


if __name__ == "__main__":
    typer.run(main)
