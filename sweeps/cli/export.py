"""`stepdial export`: a measured prompt in the forms that other tools read."""

from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.console import note, say
from sweeps.cli.flags import listed

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that a sweep wrote.", show_default=False)]
Force = Annotated[
    bool, typer.Option("--force", help="Overwrite files that stepdial did not write, or that were edited since.")
]
Trial = Annotated[
    str | None,
    typer.Option(
        metavar="N|NAME",
        help="A trial's number, a prompt's name (+3, zero-shot) or `base`. Default: the recommended prompt.",
    ),
]


def export(
    run: RunFolder,
    trial: Trial = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="A,B", help="text, request, dspy, python, promptfoo, auto-cot. Default: all."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder under RUN/exports.")] = None,
    force: Force = False,
) -> None:
    """Write a prompt exactly as it was measured, beside its model, recipe, scores and date."""
    from sweeps.exports.folder import write_exports
    from sweeps.runs.files import Run
    from sweeps.runs.shipping import shipment

    chosen = shipment(Run(run), trial)
    exported = write_exports(chosen, listed(",".join(formats or ())), out, force=force)
    is_shipped = chosen.row is chosen.run.result.shipped
    recommended = "the recommended prompt" if is_shipped else "not the recommended prompt"
    note(f"Exported {chosen.row.title} ({recommended}).")
    if chosen.run.verdict == "incomplete":
        note("The run has no verdict, so no prompt in it has been shown to beat another.", "yellow")
    for name, path in exported.files.items():
        say(f"{name:<10} {path}")
    for text in exported.notes:
        note(text)
