"""``ifckt adapt``"""

import sys
from contextlib import redirect_stdout

from ifckt_ray.cli.arguments import Json, Replace, Settings, config_from
from ifckt_ray.cli.printing import print_result


def command(settings: Settings = None, replace: Replace = False, as_json: Json = False) -> None:
    """Train a counter for the target, with or without a labelled source. Run again, it resumes."""
    cfg = config_from(settings or [])
    from ifckt_ray.adaptation import run_adaptation

    with redirect_stdout(sys.stderr):  # Ray prints there too
        result = run_adaptation(cfg, replace=replace)
    print_result(result, as_json)
