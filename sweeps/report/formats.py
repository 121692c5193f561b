"""Numbers and long texts as a reader sees them."""

from __future__ import annotations

import re

from sweeps.report.facts import Row, bounds
from sweeps.wording import dollars

NOTHING = "–"


def percent(fraction: float | None, places: int = 1) -> str:
    return NOTHING if fraction is None else f"{fraction:.{places}%}"


def percent_range(row: Row) -> str:
    ends = bounds(row)
    return f"{100 * ends[0]:.0f}–{100 * ends[1]:.0f}%" if ends else NOTHING


def gain(fraction: float | None) -> str:
    return NOTHING if fraction is None else f"{100 * fraction:+.1f}".replace("-", "−")


def gain_range(row: Row) -> str:
    ends = bounds(row)
    return f"{gain(ends[0])} to {gain(ends[1])}" if ends else NOTHING


def number(value: float | None, places: int = 0) -> str:
    return NOTHING if value is None else f"{value:,.{places}f}"


def spending(spent: Row) -> str:
    tokens = f"{spent['prompt_tokens']:,} prompt and {spent['reply_tokens']:,} reply tokens"
    return f"{spent['calls']:,} calls, {tokens}, cost {dollars(spent['cost'])}"


def spaced(sentence: str) -> str:
    """A space after each comma in a list of strategies, where a narrow screen can break the line."""
    return re.sub(r",(?=[^\W\d])", ", ", sentence)


def clipped(text: str, most: int) -> str:
    """The middle goes, since a reply's answer is at its end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[… {len(text) - most // 2 * 2:,} characters left out …]\n{text[-(most // 2) :]}"
