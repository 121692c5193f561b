"""The `stepdial` command. Each command parses, calls the library and prints; heavy imports wait until it runs."""

import gc
import os
import sys

import typer

from stepdial.errors import StepdialError
from stepdial.shadowing import check_not_shadowed
from sweeps.cli.ask import ask
from sweeps.cli.console import note
from sweeps.cli.dashboard import dashboard
from sweeps.cli.data import check, datasets
from sweeps.cli.demos import demos
from sweeps.cli.export import export
from sweeps.cli.report import report
from sweeps.cli.sweep import sweep


def _app(help_text: str | None = None) -> typer.Typer:
    # Pretty tracebacks show local variables, and a key could be among them.
    return typer.Typer(help=help_text, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


app = _app("Find how long the reasoning in a few-shot prompt should be, and whether the gain is real.")
for _command in (sweep, export, ask, check, demos, report, dashboard, datasets):
    app.command(no_args_is_help=_command is not datasets)(_command)


def main() -> None:
    _run(app, "stepdial")


def sweep_only() -> None:
    single = _app()
    single.command(no_args_is_help=True)(sweep)
    _run(single, "python -m sweeps.optimal_steps")


def _run(command: typer.Typer, name: str) -> None:
    # Or DSPy fetches a price table on its first call.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    # Imports and graded replies make many objects and little garbage. Collecting less often speeds both up.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        check_not_shadowed()
        command(prog_name=name)
    except StepdialError as error:
        note(f"Error: {error}", "red")
        sys.exit(error.exit_status)
