"""``ifckt predict``"""

import json
from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import Json, Model
from ifckt_ray.errors import UserError, bullets
from ifckt_ray.storage import Location


def command(
    model: Model,
    inputs: Annotated[list[str], Argument(metavar="INPUT ...", help="Images, or folders of them")],
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a row an image: path, count")] = None,
    maps: Annotated[str | None, Option(metavar="DIR", help="Write each image's density map, as .npy")] = None,
    as_json: Json = False,
) -> None:
    """Count the people in images."""
    from ifckt_ray.inference.counter import load_counter
    from ifckt_ray.inference.predict import find_images, predict

    table, folder = (Location.of(given) if given is not None else None for given in (csv, maps))
    predictions = predict(load_counter(model), find_images(inputs), table, folder)
    if as_json:
        print(json.dumps([{"path": path, "count": count} for path, count in predictions.counts.items()], indent=2))
    else:
        for path, count in predictions.counts.items():
            print(f"{count:9.1f}  {path}")
    if predictions.failures:
        raise UserError(bullets("These could not be counted:", predictions.failures))
