"""Numbers and long texts as a reader sees them."""

from __future__ import annotations

from sweeps import wording
from sweeps.runs.result import Interval, SpentRow

NOTHING = "–"


def bounds(interval: Interval | None) -> tuple[float, float] | None:
    """None where too few questions leave the interval without ends."""
    low, high = interval or (None, None)
    return None if low is None or high is None else (low, high)


def percent(fraction: float | None, places: int = 1) -> str:
    return NOTHING if fraction is None else f"{fraction:.{places}%}"


def percent_range(interval: Interval | None) -> str:
    ends = bounds(interval)
    return f"{100 * ends[0]:.0f}–{100 * ends[1]:.0f}%" if ends else NOTHING


def gain(fraction: float | None, places: int = 1) -> str:
    return NOTHING if fraction is None else f"{100 * fraction:+.{places}f}".replace("-", "−")


def gain_range(interval: Interval | None, places: int = 1) -> str:
    ends = bounds(interval)
    return f"{gain(ends[0], places)} to {gain(ends[1], places)}" if ends else NOTHING


def estimate(value: float | None, interval: Interval | None) -> str:
    """Points with their interval. Shares of neurons differ by so little that they need another decimal."""
    if value is None:
        return NOTHING
    ends = bounds(interval) or ()
    places = 2 if 0 < max(map(abs, (value, *ends))) < 0.01 else 1
    return f"{gain(value, places)} ({gain_range(interval, places) if ends else 'no interval'})"


def change(saved: float | None) -> str:
    """A share that was saved, as the change that it makes: 0.4 is "−40%"."""
    return NOTHING if saved is None else f"{signed(round(-100 * saved))}%"


def number(value: float | None, places: int = 0) -> str:
    return NOTHING if value is None else f"{value:,.{places}f}"


def signed(value: float) -> str:
    return f"{value:+g}".replace("-", "−") if round(value, 9) else "0"


def in_steps(steps: float) -> str:
    return wording.in_steps(signed(steps))


def spending(spent: SpentRow) -> str:
    tokens = f"{spent.prompt_tokens:,} prompt and {spent.reply_tokens:,} reply tokens"
    return f"{spent.calls:,} calls, {tokens}, cost {wording.dollars(spent.cost)}"


def last_part(name: str) -> str:
    """Of a path or a model's name."""
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]


def clipped(text: str, most: int) -> str:
    """The middle goes, since a reply's answer is at its end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[… {len(text) - most // 2 * 2:,} characters left out …]\n{text[-(most // 2) :]}"
