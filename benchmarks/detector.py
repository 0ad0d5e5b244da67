"""The error of the stock detector by itself, to stand beside ours. Run again, it resumes.

    python -m benchmarks.detector DATA WORK --target Hall --split test

It sees each whole frame once, and every person's box over `CONFIDENCE` counts.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from benchmarks import rows
from benchmarks.runs import errors_of, images_to_score, shards
from ifckt_ray.config.schema import DETR
from ifckt_ray.evaluation.grid import grid_error, squares_of_points
from ifckt_ray.model.detector import PersonDetector
from ifckt_ray.teaching.boxes import heads

SCORES = Path(__file__).with_name("detector.csv")
CONFIDENCE = 0.9
TARGETS = ["Hall", "Shop", "Drone", "Mall", "Bus", "B", "A"]


def main(
    data: Path,
    work: Path,
    target: list[str] = TARGETS,
    split: Annotated[str, typer.Option(help="Judge ideas on train; test is for published tables")] = "train",
    detector: str = DETR,
    scores: Path = SCORES,
) -> None:
    """Count each target with the detector."""
    detect = PersonDetector(detector, torch.device("cpu"))
    for name in target:
        if rows.holds(scores, key := {"target": name, "split": split}):
            continue
        images, frames = images_to_score(shards(data, name, work), split), []
        for index in range(len(images)):
            boxes = detect(image := images.image(index))
            found = heads(boxes[boxes[:, 4] > CONFIDENCE], image.size[::-1])
            squares = (squares_of_points(points, image.size) for points in (found, images.points(index)))
            frames.append((len(found), images.count(index), grid_error(*squares)))
        rows.add(scores, key | errors_of(*np.array(frames).T))


if __name__ == "__main__":
    typer.run(main)
