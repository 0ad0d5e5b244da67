"""``ifckt evaluate``"""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from ifckt_ray.cli.arguments import Device, Json, Options, Replace, options_from
from ifckt_ray.cli.evaluations import print_comparison, print_evaluation


def command(
    paths: Annotated[
        list[str],
        Argument(
            metavar="MODEL [OTHER] DATA",
            help="A run or search folder, a model.safetensors or an .onnx file; perhaps a second, to compare; and "
            "labelled frames, raw or ingested",
        ),
    ],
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
    """Measure a model's errors on labelled data, or compare two models on the same frames."""
    if len(paths) not in (2, 3):
        raise BadParameter("give one or two models, and then the data", param_hint="MODEL [OTHER] DATA")
    from ifckt_ray.commands.evaluate import compare, evaluate

    given: dict[str, Any] = {"split": split, "options": options_from(option), "csv": csv}
    given |= {"include_seen": include_seen, "device": device, "replace": replace}
    if len(paths) == 2:
        print_evaluation(evaluate(*paths, **given), as_json)
    else:
        print_comparison(compare(*paths, **given), paths[:2], as_json)
