"""Tables in the terminal. Laid out by hand: one that wrapped or cut its cells to fit would lose figures in a log."""

from __future__ import annotations

from collections.abc import Container, Sequence

from stepdial.terminal import printable
from sweeps.cli.console import say

_PLAIN = str.maketrans({"−": "-", "–": "-", "’": "'"})


def say_plainly(text: str = "", style: str = "") -> None:
    """With plain hyphens, for logs and for terminals that are not UTF-8."""
    say(text.translate(_PLAIN), style)


def say_table(
    heads: Sequence[Sequence[str]],
    rows: Sequence[Sequence[str]],
    *,
    words: Container[int] = (0,),
    widest: int | None = None,
    indent: str = "",
    style: str = "bold",
) -> None:
    """The columns in `words` are aligned left, and the others right.

    A first cell over `widest` gets a line of its own. A row with too few cells runs on, and widens no later column.
    """
    from rich.cells import cell_len

    lines = [[printable(cell) for cell in line] for line in (*heads, *rows)]
    whole = [line for line in lines if len(line) == len(lines[0])]
    widths = [max(map(cell_len, column)) for column in zip(*whole, strict=True)]
    widths[0] = max(width for line in lines if (width := cell_len(line[0])) <= (widest or width))
    for number, line in enumerate(lines):
        if cell_len(line[0]) > widths[0]:
            say_plainly(indent + line[0])
            line = ["", *line[1:]]
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=False)]
        cells = [cell + gaps[n] if n in words else gaps[n] + cell for n, cell in enumerate(line)]
        say_plainly((indent + "  ".join(cells)).rstrip(), style if number < len(heads) else "")
