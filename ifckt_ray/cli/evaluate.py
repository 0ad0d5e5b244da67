"""``ifckt evaluate``"""

from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import Data, Device, Json, Model, Options, Replace, options_from
from ifckt_ray.cli.printing import print_evaluation


def command(
    model: Model,
    data: Data,
    split: Annotated[str | None, Option(metavar="S", help="By default test, or the only split")] = None,
    option: Options = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a row a frame")] = None,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Also count frames that trained, chose or calibrated the model")
    ] = False,
    device: Device = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Measure a model's errors on labelled data."""
    from ifckt_ray.commands.evaluate import evaluate

    options = options_from(option)
    found = evaluate(
        model, data, split=split, options=options, csv=csv, include_seen=include_seen, device=device, replace=replace
    )
    print_evaluation(found, as_json)
