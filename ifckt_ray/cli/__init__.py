"""The ``ifckt`` program. A command parses, calls and prints; it imports what it needs only when it runs."""

import io
import signal
import sys
from collections.abc import Sequence

import typer

from ifckt_ray.cli import adapt, demo, doctor, evaluate, export, ingest, inspect, predict, report, tune
from ifckt_ray.console import complain
from ifckt_ray.errors import IfcktError
from ifckt_ray.stopping import ending_signals

app = typer.Typer(
    help="Adapt a crowd counter to your own cameras without labelling them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, ingest, inspect, doctor, adapt, tune, evaluate, predict, export, report):
    app.command(module.__name__.rpartition(".")[2])(module.command)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be printable
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in ending_signals():
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))  # unwinds, as Ctrl-C does
    try:
        app(arguments, prog_name="ifckt")
    except IfcktError as error:
        complain(str(error))
        sys.exit(error.exit_status)
