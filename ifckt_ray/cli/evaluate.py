"""``ifckt evaluate``"""

import json
from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import Data, Json, Model, Options, options_from
from ifckt_ray.utils import Location, number_of


def command(
    model: Model,
    data: Data,
    split: Annotated[str | None, Option(metavar="S", help="By default test, or the only split")] = None,
    option: Options = None,
    as_json: Json = False,
) -> None:
    """Measure a model's MAE and RMSE on labelled data."""
    from ifckt_ray.evaluation.labelled import evaluate
    from ifckt_ray.inference.counter import load_counter

    errors = evaluate(load_counter(model), Location.of(data), split, options_from(option))
    if as_json:
        print(json.dumps({name: value for name, value in errors._asdict().items() if value is not None}))
        return
    print(f"MAE {errors.mae:.2f}, RMSE {errors.rmse:.2f}, on {number_of(errors.images, 'image')}")
    if errors.scenes:
        print("The MAE is the mean of the scenes':", ", ".join(f"{n} {mae:.2f}" for n, mae in errors.scenes.items()))
