"""The command line's two streams: results on standard output, progress on standard error.

Rich is imported when something is first printed, as `--help` can do without it.
"""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from stepdial.terminal import printable

if TYPE_CHECKING:
    from rich.console import Console

    from sweeps.report.tables import TextTable

LONGEST_NAME = 36
_PLAIN = str.maketrans({"−": "-", "–": "-", "’": "'"})


@cache
def console(stderr: bool = False) -> Console:
    from rich.console import Console

    # Markup is off, so that square brackets in a question or a reply stay text.
    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def say(text: str = "", style: str = "") -> None:
    """Print a result line unwrapped, so that commands and paths can be copied."""
    console().out(printable(text), style=style or None)


def note(text: str = "", style: str = "") -> None:
    console(stderr=True).out(printable(text), style=style or None)


def say_plainly(text: str = "", style: str = "") -> None:
    """Print a result line with plain hyphens, for logs and for terminals that are not UTF-8."""
    say(text.translate(_PLAIN), style)


def say_table(table: TextTable, widest: int = LONGEST_NAME) -> None:
    """Print a table, with a star on the prompt to ship. A name that is over `widest` gets a line of its own.

    Rich's tables wrap or cut their cells to fit, which would lose figures in a log.
    """
    from rich.cells import cell_len

    if not table.rows:
        return
    headings = [table.title, *table.headings]
    above, _, below = zip(*(heading.rpartition("\n") for heading in headings), strict=True)
    heads = [above, below] if any(above) else [below]
    rows = [[cell.text + " *" * ("ship" in cell.tags) for cell in line] for line in table.lines]
    lines = [[printable(text) for text in line] for line in (*heads, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    widths[0] = max((width for line in lines if (width := cell_len(line[0])) <= widest), default=0)
    is_left = [True, *(heading in table.words for heading in table.headings)]
    for number, line in enumerate(lines):
        style = "bold" if number < len(heads) else ""
        if cell_len(line[0]) > widths[0]:
            say_plainly(line[0], style)
            line[0] = ""
        gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
        cells = [text + gap if left else gap + text for text, gap, left in zip(line, gaps, is_left, strict=True)]
        say_plainly("  ".join(cells).rstrip(), style)


class _Lasting:
    """A stream that discards what is written once its reader is gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._reader_gone = errno.EIO if stream.isatty() else errno.EINVAL if os.name == "nt" else errno.EPIPE
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            if not isinstance(error, ConnectionError) and error.errno != self._reader_gone:
                raise
            # What is still in the buffer goes there too, or Python would fail on it at exit.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)


@contextmanager
def lasting_streams() -> Iterator[None]:
    """Make the standard streams outlast their readers, so that `| head` or a closed terminal does not cost a run."""
    # A stream that was closed from the start, as by `>&-`, is None.
    out, err = (_Lasting(stream or open(os.devnull, "w")) for stream in (sys.stdout, sys.stderr))  # noqa: PTH123, SIM115
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            out.flush()
            err.flush()
