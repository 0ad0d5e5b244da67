"""``ifckt export``"""

from typing import Annotated

from typer import Argument

from ifckt_ray.cli.arguments import Model
from ifckt_ray.runs.folder import find_model
from ifckt_ray.storage import Location


def command(model: Model, out: Annotated[str, Argument(metavar="OUT.onnx", help="Local or s3://")]) -> None:
    """Write a model as ONNX, for images of any size, and check it against PyTorch."""
    from ifckt_ray.inference.export import export

    difference = export(find_model(Location.of(model)), Location.of(out))
    print(f"Wrote {out}. Its maps differ from PyTorch's by {difference:.0e} of the count at most.")
