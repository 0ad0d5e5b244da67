"""What a 4K camera does to a small one beside it, and what becomes of 4K frames that a model has never seen.

python -m benchmarks.sizes DATA WORK
"""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from benchmarks.runs import labelled, shards, shared, stored_counter, true_errors
from ifckt_ray import run_adaptation
from ifckt_ray.data.images import cap_factor, resized

ENLARGED = 6


def unknown(data: Path, work: Path) -> None:
    """Count with the model of the streets, whose frames are 1024 x 768."""
    settings, wide = shared("A-B", data, work), labelled(shards(data, "Wide", work), "test")
    counter = stored_counter(run_adaptation(settings, output=work / "A-B/default-0").model_path, work)
    frames = [wide.image(index) for index in range(len(wide))]
    shrunk = sum(counter.count(resized(frame, cap_factor(frame, counter.max_size))) for frame in frames)
    true, counted = sum(map(wide.count, range(len(wide)))), sum(map(counter.count, frames))
    print(f"4K with small people: {true} true, {counted:.0f} counted, {shrunk:.0f} if shrunk to the cap")
    streets = [*map(labelled(settings["target"], "test").image, range(ENLARGED))]
    own = np.array([counter.count(street) for street in streets])
    large = np.array([counter.count(street.resize((3840, 2880), Image.Resampling.BICUBIC)) for street in streets])
    print(f"4K with large people: {large.sum():.0f} counted, and {own.sum():.0f} at their own size")


def together(data: Path, work: Path) -> None:
    settings, wide = shared("A-Mall", data, work), shards(data, "Wide", work)
    both = {"target": [settings["target"], wide], "score.images": 2, "score.unadapted": False}
    counter = stored_counter(run_adaptation(settings | both, output=work / "A-Mall/with-wide").model_path, work)
    print("Mall, beside a 4K camera:", true_errors(counter, settings["target"], "test"))
    print("The 4K camera:", true_errors(counter, wide, "test"))


def main(data: Path, work: Path) -> None:
    unknown(data, work)
    together(data, work)


if __name__ == "__main__":
    typer.run(main)
