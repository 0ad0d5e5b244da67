"""``ifckt tune``"""

import os
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import DryRun, Json, NoPictures, Replace, Settings, config_from
from ifckt_ray.cli.printing import print_plan, print_result


def command(
    settings: Settings = None,
    space: Annotated[str | None, Option(metavar="FILE", help="A search space; see search_spaces/")] = None,
    dry_run: DryRun = False,
    no_pictures: NoPictures = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Search the method's hyperparameters and keep the best model. Run again, it resumes.

    Without a config file it reads the one that IFCKT_CONFIG names. Given nothing at all, it runs the demo.
    """
    configured = os.environ.get("IFCKT_CONFIG")
    if dry_run:
        cfg = config_from(settings or [], configured, no_pictures)
        from ifckt_ray.tune.dry_run import plan_search

        with redirect_stdout(sys.stderr):
            plan = plan_search(cfg, space, replace)
        print_plan(plan, as_json)
        return
    with redirect_stdout(sys.stderr):  # Ray prints there too
        if settings or space or configured:
            cfg = config_from(settings or [], configured, no_pictures)
            from ifckt_ray.tune.search import run_search

            result = run_search(cfg, space, replace=replace)
        else:
            from ifckt_ray.commands.demo import run_demo

            result = run_demo(replace=replace, pictures=not no_pictures).search
    print_result(result, as_json)
