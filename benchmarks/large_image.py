"""The memory in which 6000 x 4000 pixels are counted, and what tiling does to the count.

    python -m benchmarks.large_image MODEL IMAGE

IMAGE is repeated to that size, and the model's size cap is lifted. The count without tiles needs several GiB.
"""

import resource

import numpy as np
import typer
from PIL import Image

from ifckt_ray.inference import tiling
from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.file import load_model
from ifckt_ray.runs.folder import find_model
from ifckt_ray.storage import Location

WIDTH, HEIGHT = 6000, 4000


def main(model: str, image: str) -> None:
    """Print the count and the peak memory so far, with tiles and then without."""
    network, small = load_model(find_model(Location.of(model))), np.asarray(Image.open(image).convert("RGB"))
    network.spec = network.spec.model_copy(update={"max_size": WIDTH})
    large = np.pad(small, ((0, HEIGHT - small.shape[0]), (0, WIDTH - small.shape[1]), (0, 0)), "symmetric")
    for name, core in (("tiled", tiling.CORE), ("whole", WIDTH)):
        tiling.CORE = core
        count = Counter(network).count(large)
        print(f"{name}: {count:.2f} people, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    typer.run(main)
