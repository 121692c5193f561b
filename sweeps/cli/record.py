"""`stepdial record`: a log of the calls that any program makes, for a sweep to start from."""

import shlex
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeps.cli.console import note

if TYPE_CHECKING:
    from stepdial.recording.proxy import RecordingProxy


def record(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="Your program, after two dashes: -- python app.py")
    ],
    to: Annotated[
        str, typer.Option(metavar="URL", help="The address that the program calls, such as https://api.openai.com/v1.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The log, such as calls.jsonl. One that exists is added to.")
    ],
) -> None:
    """Run a program, and log its calls to a model for a sweep to start from."""
    import asyncio

    from stepdial.recording.command import run_recorded
    from stepdial.recording.log import LogWriter
    from stepdial.recording.proxy import RecordingProxy
    from stepdial.recording.upstream import Upstream

    @cache
    def warn_once(message: str) -> None:
        note(f"stepdial record: {message}", "yellow")

    upstream = Upstream(to)
    with closing(LogWriter(out)) as log:
        proxy = RecordingProxy(upstream, log, warn_once)
        status = asyncio.run(run_recorded(command, proxy))
    note(_summary(proxy, status))
    raise typer.Exit(status)


def _summary(proxy: "RecordingProxy", status: int) -> str:
    from stepdial.tasks.wording import counted

    log = proxy.log
    logged = f"Logged {counted(log.calls, 'call')} in {log.path}"
    if proxy.lost:
        return f"{logged}, and could not write {proxy.lost} more, for the reason above."
    if log.calls > log.failed:
        failed = f", of which {log.failed} failed" if log.failed else ""
        return f"{logged}{failed}. Next: stepdial sweep {shlex.quote(str(log.path))} --goal cheapest"
    if log.calls:
        return f"{logged}, and none succeeded. The log has the errors: check --to and the program's key."
    if proxy.requests:
        return (
            f"No call was logged. The program made {counted(proxy.requests, 'request')}, but none was forwarded to "
            "/chat/completions, /completions, /responses or /messages."
        )
    if status:
        return f"No call was logged: the command ended with status {status} before any reached the recorder."
    variables = " or ".join(sdk.variables[0] for sdk in proxy.upstream.sdks)
    return (
        "No call was logged, as none reached the recorder. If the program sets its address itself, as with "
        f"base_url=, have it read {variables} instead."
    )
