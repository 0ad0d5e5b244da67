"""The memory in which 6000 x 4000 pixels are counted, and what tiling does to the count.

    python -m benchmarks.large_image MODEL IMAGE

IMAGE is repeated to that size, and the model's size cap is lifted. The count without tiles needs several GiB.
"""

import resource

import numpy as np
import typer
from PIL import Image

from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.file import open_model
from ifckt_ray.utils import Location

WIDTH, HEIGHT = 6000, 4000


def main(model: str, image: str) -> None:
    """Print the count and the peak memory so far, with tiles and then without."""
    network, small = open_model(Location.of(model)).network, np.asarray(Image.open(image).convert("RGB"))
    large = np.pad(small, ((0, HEIGHT - small.shape[0]), (0, WIDTH - small.shape[1]), (0, 0)), "symmetric")
    for name, tile in (("tiled", network.spec.tile), ("whole", WIDTH)):
        network.spec = network.spec.model_copy(update={"max_size": WIDTH, "tile": tile})
        count = Counter(TorchEngine(network)).count(large)
        print(f"{name}: {count:.2f} people, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    typer.run(main)
