"""``ifckt calibrate``"""

from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import Data, Device, Json, Model, Options, Replace, options_from


def command(
    model: Model,
    data: Data,
    out: Annotated[str, Argument(metavar="OUT.safetensors", help="The calibrated copy of the model")],
    level: Annotated[float, Option(metavar="SHARE", help="The share of true counts that the range holds")] = 0.9,
    split: Annotated[str | None, Option(metavar="S", help="By default val, else train, or the only split")] = None,
    option: Options = None,
    device: Device = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """From counted frames, correct a model's total and give its counts an error range."""
    from ifckt_ray.commands.calibrate import calibrate

    options = options_from(option)
    calibration = calibrate(model, data, out, level=level, split=split, options=options, device=device, replace=replace)
    print(calibration.model_dump_json(indent=2) if as_json else f"Wrote {out}.")
