"""``ifckt evaluate``"""

import json
from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import Data, Json, Model
from ifckt_ray.storage import Location


def command(
    model: Model,
    data: Data,
    split: Annotated[str | None, Option(metavar="S", help="By default test, or the only split")] = None,
    as_json: Json = False,
) -> None:
    """Measure a model's MAE and RMSE on labelled data."""
    from ifckt_ray.evaluation.labelled import evaluate
    from ifckt_ray.inference.counter import load_counter

    errors = evaluate(load_counter(model), Location.of(data), split)
    in_words = f"MAE {errors.mae:.2f}, RMSE {errors.rmse:.2f}, on {errors.images:,} images"
    print(json.dumps(errors._asdict()) if as_json else in_words)
