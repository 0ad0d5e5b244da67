"""``ifckt doctor``"""

import os
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import Settings, config_from
from ifckt_ray.utils import UserError, log


def command(
    settings: Settings = None,
    start_node: Annotated[bool, Option("--start-node", help="If no worker node is up, start one and check it")] = False,
    replace: Annotated[bool, Option("--replace", help="Check as for a run that is given --replace")] = False,
) -> None:
    """Check a config against every node of the cluster, and train nothing.

    Without a config file it reads the one that IFCKT_CONFIG names.
    """
    cfg = config_from(settings or [], os.environ.get("IFCKT_CONFIG"))
    from ifckt_ray.commands.doctor import diagnose

    with redirect_stdout(sys.stderr):  # Ray prints there too
        places, unchecked = diagnose(cfg, start_node, replace)
    for place, findings in places.items():
        print(place)
        for what, ok, detail in findings:
            print(f"  {'ok    ' if ok else 'FAILED'} {what}{detail and ': '}{detail}")
    if unchecked:
        log.warning(unchecked)
    if failed := sum(not finding.ok for findings in places.values() for finding in findings):
        raise UserError(f"{failed} of the checks failed.")
