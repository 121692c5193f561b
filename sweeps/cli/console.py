"""The command line's two streams: results on standard output, progress on standard error."""

from rich.console import Console
from rich.text import Text

from stepdial.terminal import printable

# Markup is off, so that square brackets in a question or a reply stay text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def say(text: str = "", style: str = "") -> None:
    """Print a result line unwrapped, so that commands and paths can be copied."""
    out.print(plain(text, style), soft_wrap=True)


def note(text: str = "", style: str = "") -> None:
    err.print(plain(text, style), soft_wrap=True)
