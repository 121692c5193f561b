"""The command line's two streams: results on standard output, progress on standard error.

Rich is imported when something is first printed, as `--help` can do without it.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from stepdial.terminal import printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text


@cache
def _console(stderr: bool) -> Console:
    from rich.console import Console

    # Markup is off, so that square brackets in a question or a reply stay text.
    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def __getattr__(name: str) -> Console:
    """`out` and `err`, the streams' consoles."""
    if name not in ("out", "err"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _console(name == "err")


def plain(text: object, style: str = "") -> Text:
    from rich.text import Text

    return Text(printable(str(text)), style=style)


def show(result: RenderableType) -> None:
    _console(False).print(result)


def say(text: str = "", style: str = "") -> None:
    """Print a result line unwrapped, so that commands and paths can be copied."""
    _console(False).print(plain(text, style), soft_wrap=True)


def note(text: str = "", style: str = "") -> None:
    _console(True).print(plain(text, style), soft_wrap=True)
