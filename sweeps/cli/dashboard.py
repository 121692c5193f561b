"""`stepdial dashboard`."""

import warnings
from contextlib import suppress
from typing import Annotated

import typer

from sweeps.cli.console import note, say


def dashboard(
    run: Annotated[
        str,
        typer.Argument(metavar="RUN", help="A run folder, or a postgresql:// URL for all the studies shared there."),
    ],
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: 8080, or a free port if that is taken.")
    ] = None,
) -> None:
    """Browse a run's trials in optuna-dashboard, also while the sweep runs."""
    from sweeps.report.dashboard import HOST, dashboard_server

    # Optuna warns about its importances at every look at them, which would bury the address.
    with dashboard_server(run, port) as server, suppress(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
        say(f"http://{HOST}:{server.server_port}/")
        note("It has no login: anyone on this machine can read or delete the studies. Press Ctrl-C to stop.")
        server.serve_forever()
