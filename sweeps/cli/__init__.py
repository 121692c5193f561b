"""The `stepdial` command. Each command parses, calls the library and prints; heavy imports wait until it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from stepdial.errors import StepdialError, settings_as_flags
from stepdial.redaction import redact_urls
from stepdial.shadowing import check_not_shadowed
from sweeps.cli.ask import ask
from sweeps.cli.command import Command, Group
from sweeps.cli.console import lasting_streams, note
from sweeps.cli.dashboard import dashboard
from sweeps.cli.data import check, datasets
from sweeps.cli.demos import demos
from sweeps.cli.export import export
from sweeps.cli.paper import paper
from sweeps.cli.record import record
from sweeps.cli.report import report
from sweeps.cli.sweep import sweep
from sweeps.cli.test import test

COMMANDS = (sweep, record, test, paper, export, ask, check, demos, report, dashboard, datasets)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"stepdial {version('stepdial')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Find how much reasoning a task and model need, and whether the gain or the saving is real."""


def _app(*commands: Callable[..., None]) -> typer.Typer:
    # Pretty tracebacks show local variables, and a key could be among them.
    app = typer.Typer(cls=Group, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    for command in commands:
        app.command(
            cls=Command,
            no_args_is_help=command is not datasets,
            short_help=command.__doc__,
            # The flags after a recorded program's name are its own.
            context_settings={"allow_interspersed_args": command is not record},
        )(command)
    if len(commands) > 1:
        app.callback(no_args_is_help=True)(_options)
    return app


def main() -> None:
    # A command that is named runs on its own, which spares building the flags of all the others.
    for command in COMMANDS:
        if sys.argv[1:2] == [command.__name__]:
            return _run(_app(command), f"stepdial {command.__name__}", sys.argv[2:])
    return _run(_app(*COMMANDS), "stepdial", sys.argv[1:])


def sweep_only() -> None:
    _run(_app(sweep), "python -m sweeps.optimal_steps", sys.argv[1:])


@lasting_streams()
@settings_as_flags()
def _run(app: typer.Typer, name: str, arguments: list[str]) -> None:
    # Or DSPy fetches a price table on its first call. A recorded program would inherit the setting.
    if name != "stepdial record":
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    # Imports and graded replies make many objects and little garbage. Collecting less often speeds both up.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Or the last collection takes half a second to free what the exit frees anyway.
    try:
        check_not_shadowed()
        app(arguments, prog_name=name, max_content_width=120)
    except StepdialError as error:
        note(f"Error: {redact_urls(str(error), arguments)}", "red")
        sys.exit(error.exit_status)
