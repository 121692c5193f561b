"""Pieces of messages about files."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def quoted(text: object, width: int = 40) -> str:
    line = " ".join(str(text)[: 4 * width].split())
    return f'"{line}"' if len(line) <= width else f'"{line[: width - 1]}…"'


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def rows_named(numbers: Sequence[int], most: int = 8) -> str:
    return f"{'row' if len(numbers) == 1 else 'rows'} {listed(numbers, most)}"
