"""The ``ifckt`` program. A command parses, calls and prints; it imports what it needs only when it runs."""

import io
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ifckt_ray.cli import (
    adapt,
    calibrate,
    demo,
    doctor,
    evaluate,
    export,
    ingest,
    inspect,
    label,
    predict,
    report,
    tune,
)
from ifckt_ray.cli.arguments import config_help
from ifckt_ray.runs.formats import __version__
from ifckt_ray.utils import IfcktError, log
from ifckt_ray.utils.install import missing_packages, require_full_install
from ifckt_ray.utils.memory import enough_memory
from ifckt_ray.utils.signals import ending_signals
from ifckt_ray.utils.urls import check_not_address, scheme_of, without_urls

_TAKE_ADDRESSES = ("inputs", "sources", "mqtt", "metrics")
_NEED_TORCH = ("demo", "doctor", "adapt", "tune", "calibrate", "export")


class _Program(TyperGroup):
    """Keeps a camera's password out of the messages on wrong usage, which quote the arguments."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for argument in args:
            if not scheme_of(argument):
                check_not_address(argument)
        with _without_urls():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _without_urls():
            return super().invoke(ctx)


class _Command(TyperCommand):
    """Refuses a URL in every parameter but those that take addresses, so that no command can quote or store it.

    It also says what to install if the command needs more than the light install has.
    """

    def invoke(self, ctx: Any) -> Any:
        for parameter in self.params:
            given = None if parameter.name in _TAKE_ADDRESSES else ctx.params.get(parameter.name)
            for value in given if isinstance(given, list | tuple) else [given]:
                check_not_address(str(value), parameter.opts[0] if parameter.opts[0].startswith("-") else "")
        if self.name in _NEED_TORCH:
            require_full_install(f"`ifckt {self.name}`")
        with missing_packages(f"`ifckt {self.name}`"):
            return super().invoke(ctx)


@contextmanager
def _without_urls() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(message := getattr(error, "message", None), str):
            error.message = without_urls(message)  # type: ignore[attr-defined]
        raise


app = typer.Typer(
    cls=_Program,
    help="Adapt a crowd counter to your own cameras without labelling them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, ingest, inspect, doctor, adapt, tune, label, calibrate, evaluate, predict, export, report):
    epilog = config_help() if module in (doctor, adapt, tune) else None
    app.command(module.__name__.rpartition(".")[2], cls=_Command, epilog=epilog)(module.command)


def _act_on(option: typer.CallbackParam, given: bool) -> None:
    if given and option.name == "version":
        print(f"ifckt {__version__}")
        raise typer.Exit
    if given:
        log.setLevel(logging.DEBUG if option.name == "verbose" else logging.WARNING)


_flag = partial(typer.Option, callback=_act_on, is_eager=True, expose_value=False)


@app.callback()
def _common_options(
    verbose: Annotated[bool, _flag("--verbose", help="Also print the small steps")] = False,
    quiet: Annotated[bool, _flag("--quiet", help="Print only warnings, errors and the result")] = False,
    version: Annotated[bool, _flag("--version", help="Print the version")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be printable
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in ending_signals():
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))  # unwinds, as Ctrl-C does
    program: Any = typer.main.get_command(app)
    for command in program.commands.values():  # the common options may also follow the command
        command.params += program.params
    level = log.level
    try:
        with enough_memory("finish the command"):
            program(arguments, prog_name="ifckt")
    except IfcktError as error:
        log.error(str(error))
        sys.exit(error.exit_status)
    finally:
        log.setLevel(level)
