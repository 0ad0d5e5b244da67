"""The time from a frame's pixels to its count on one core, for each kind of model, against YOLO26n's network.

    python -m benchmarks.speed FRAME EDGE CPU PEER.onnx [NAME=MODEL ...]

EDGE and CPU are models of those presets that were adapted to the camera of the image FRAME. The sides take turns, and
times are CPU time. The medians go to speed.csv. The peer needs no trained weights, and is built in another environment:

    python -m venv peer && peer/bin/pip install ultralytics onnx
    peer/bin/yolo export model=yolo26n.yaml format=onnx imgsz=480,640 simplify=False
"""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import torch
import typer
from PIL import Image

from ifckt_ray import Config
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import Engine, open_engine
from ifckt_ray.inference.engines.onnx_sessions import cpu_session
from ifckt_ray.inference.export import export
from ifckt_ray.inference.grids import network_size
from ifckt_ray.model.detector import PersonDetector
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.utils import Location

ONNX, TORCH = "ONNX Runtime", "torch"
TABLE = Path(__file__).with_suffix(".csv")
TURN_SECONDS = 0.5
"""A quick side is repeated for this long in each of its turns."""

Sides = dict[tuple[str, str], Callable[[], object]]


def on_one_thread(model: str) -> Engine:
    return open_engine(Location.of(model)).to("cpu", threads=1)


def edge_sides(model: str, frame: Image.Image) -> Sides:
    with TemporaryDirectory() as folder:
        export(Location.of(model), Location.of(f"{folder}/edge.onnx"))
        engine = on_one_thread(f"{folder}/edge.onnx")
    spec = engine.spec
    size = network_size(frame.height, frame.width, spec, spec.scale_of(frame, None) or spec.scale, spec.max_size)
    print(f"The edge network sees the frame of {frame.width} x {frame.height} at {size[1]} x {size[0]}.")
    return {
        ("edge", ONNX): partial(Counter(engine).count, frame),
        ("edge, the network alone", ONNX): partial(engine.density, np.asarray(frame.resize(size[::-1]))),
        ("edge", TORCH): partial(Counter(on_one_thread(model)).count, frame),
    }


def cpu_sides(model: str, frame: Image.Image) -> Sides:
    engine, unscaled = on_one_thread(model), on_one_thread(model)
    unscaled.spec = engine.spec.model_copy(update={"scale": 1, "cameras": []})
    print(f"The cpu model counts it at scale {engine.spec.scale_of(frame, None) or engine.spec.scale}.")
    return {
        ("cpu", TORCH): partial(Counter(engine).count, frame),
        ("cpu at scale 1", TORCH): partial(Counter(unscaled).count, frame),
    }


def peer_side(file: Path, frame: Image.Image) -> Sides:
    """Only the network is timed. Its input is ready, and its boxes are not sorted out."""
    session, pixels = cpu_session(file.read_bytes(), threads=1), np.asarray(frame.resize((640, 480)), np.float32) / 255
    inputs = {session.get_inputs()[0].name: np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])}
    return {("YOLO26n", ONNX): partial(session.run, None, inputs)}


def medians(sides: Sides, turns: int) -> dict[tuple[str, str], float]:
    """Return each side's milliseconds. A first turn warms it up."""
    times: dict[tuple[str, str], list[float]] = {name: [] for name in sides}
    for turn in range(1 + turns):
        for name, side in sides.items():
            end = time.process_time() + TURN_SECONDS
            while (start := time.process_time()) < end:
                side()
                times[name] += [time.process_time() - start] if turn else []
    return {name: 1000 * median(seconds) for name, seconds in times.items()}


def main(
    frame: Path,
    edge: str,
    cpu: str,
    peer: Path,
    others: Annotated[list[str] | None, typer.Argument()] = None,
    turns: int = 3,
    csv: Path = TABLE,
) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    image, detector = Image.open(frame).convert("RGB"), Config().teacher.detector
    assert detector
    sides = edge_sides(edge, image) | peer_side(peer, image) | cpu_sides(cpu, image)
    for name, _, model in (other.partition("=") for other in others or ()):
        sides[name, ONNX if model.endswith(".onnx") else TORCH] = partial(Counter(on_one_thread(model)).count, image)
    sides["detector", TORCH] = partial(PersonDetector(detector, torch.device("cpu")), image)
    found = medians(sides, turns)
    for (model, engine), ms in found.items():
        print(f"{model} in {engine}: {ms:.1f} ms, {ms / found['edge', ONNX]:.2f} times that of edge in {ONNX}")
    Location.of(csv).write(to_csv(["model", "engine", "ms"], [[*name, round(ms, 1)] for name, ms in found.items()]))


if __name__ == "__main__":
    typer.run(main)
