"""``ifckt adapt``"""

import sys
from contextlib import redirect_stdout

from ifckt_ray.cli.arguments import DryRun, Json, NoPictures, Replace, Settings, config_from
from ifckt_ray.cli.printing import print_cost, print_result


def command(
    settings: Settings = None,
    dry_run: DryRun = False,
    no_pictures: NoPictures = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Train a counter for the target, with or without a labelled source. Run again, it resumes."""
    cfg = config_from(settings or [], no_pictures=no_pictures)
    from ifckt_ray.adaptation import estimate_adaptation, run_adaptation

    if dry_run:
        with redirect_stdout(sys.stderr):
            cost = estimate_adaptation(cfg, replace)
        print_cost(cost, as_json)
        return
    with redirect_stdout(sys.stderr):  # Ray prints there too
        result = run_adaptation(cfg, replace=replace)
    print_result(result, as_json)
