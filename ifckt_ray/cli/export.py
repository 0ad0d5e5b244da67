"""``ifckt export``"""

from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import Model, Replace
from ifckt_ray.utils import Location


def command(
    model: Model,
    out: Annotated[str, Argument(metavar="OUT.onnx", help="Local or s3://")],
    camera: Annotated[
        str | None, Option(metavar="NAME", help="Whose scale and calibration other programs get for every image")
    ] = None,
    replace: Replace = False,
) -> None:
    """Write a model as ONNX, for images of any size, and check it against PyTorch."""
    from ifckt_ray.inference.export import export

    difference = export(Location.of(model), Location.of(out), replace, camera)
    print(f"Wrote {out}. Its maps differ from PyTorch's by {difference:.0e} of the count at most.")
