"""``ifckt demo``"""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import NoPictures, Replace
from ifckt_ray.cli.printing import print_result


def command(
    output: Annotated[str | None, Option(metavar="DIR", help="The search folder; runs/demo by default")] = None,
    no_pictures: NoPictures = False,
    replace: Replace = False,
) -> None:
    """Run a small search on generated scenes. Needs no download."""
    from ifckt_ray.commands.demo import run_demo

    with redirect_stdout(sys.stderr):  # Ray prints there too
        demo = run_demo(output, replace, not no_pictures)
    print_result(demo.search, as_json=False)
    print(
        f"MAE:    {demo.errors.mae:.1f} on {demo.errors.images} held-out target scenes, "
        f"against {demo.unadapted.mae:.1f} for the unadapted model"
    )
