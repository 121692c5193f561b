"""What the page, the figures and the tables all need to know of a `result.json`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sweeps import wording

Row = dict[str, Any]

VERDICTS = {
    "better": "Better",
    "no_detectable_gain": "No detectable gain",
    "worse": "Worse",
    "incomplete": "No verdict",
}
# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8ab00", "#000000")
_BUILT_IN = ("ReadAgain", "RepeatState", "SelfVerify", "MakeEquation", "ThinkAboutWord")


def row_named(result: Row, name: str | None) -> Row | None:
    return next((row for row in result["prompts"] if row["name"] == name), None)


def shipped(result: Row) -> Row | None:
    return row_named(result, (result["recommendation"] or {}).get("name"))


def winner(result: Row) -> Row | None:
    return row_named(result, (result["best"] or {}).get("name"))


def baseline(result: Row) -> Row | None:
    return row_named(result, result["baseline"])


def measured(measures: Row | None) -> bool:
    return measures is not None and bool(measures["n"]) and measures["accuracy"] is not None


def searched(result: Row, role: str) -> list[Row]:
    rows = [row for row in result["prompts"] if row["role"] == role and measured(row)]
    return sorted(rows, key=lambda row: row["steps"] or 0)


def bounds(row: Row, key: str = "interval") -> tuple[float, float] | None:
    """None where too few questions leave the interval without ends."""
    low, high = row[key] or (None, None)
    return None if low is None or high is None else (low, high)


def label(row: Row) -> str:
    """A prompt's name for a table: "+3 steps", "base demos", "zero-shot"."""
    if row["steps"] is None:
        return str(row["name"])
    length = row["name"].partition(" ")[0].replace("-", "−")
    return "base demos" if row["steps"] == 0 else wording.in_steps(length)


def variant(row: Row) -> str:
    """What sets a prompt apart from others of its length: its mix of strategies, its reasoning effort."""
    return "" if row["steps"] is None else row["name"].partition(" ")[2].replace(",", ", ")


def full_label(row: Row) -> str:
    return f"{label(row)} ({variant(row)})" if variant(row) else label(row)


def holds_out(result: Row) -> bool:
    """False for a sweep under the paper's protocol, which scores its winner on the search's own questions."""
    return bool(result["settings"].get("held_out", True))


def dataset(result: Row) -> str | None:
    """None for a sheet, whatever it is called, and for a result that does not say."""
    return result["task"].get("dataset")


def some_dropped_early(result: Row) -> bool:
    return len({row["replies"] + row["failed"] for role in ("length", "mix") for row in searched(result, role)}) > 1


def efforts_differ(result: Row) -> bool:
    return len({row["reasoning_effort"] for row in result["prompts"] if row["steps"] is not None}) > 1


def measure_name(result: Row) -> str:
    return "score" if result["task"]["kind"] == "metric" else "accuracy"


def priced(result: Row) -> bool:
    """False for an unknown price and for a free model, where tokens stand in for dollars."""
    return any(row["cost_per_1000"] for row in result["prompts"])


def tokens(measures: Row) -> float | None:
    return None if measures["prompt_tokens"] is None else measures["prompt_tokens"] + measures["reply_tokens"]


def cost(result: Row, measures: Row) -> float | None:
    return measures["cost_per_1000"] if priced(result) else tokens(measures)


def frontier(result: Row) -> list[Row]:
    """The prompts that no other matches in the search for less, cheapest first."""
    rows = [row for row in result["prompts"] if measured(row) and cost(result, row) is not None]
    kept: list[Row] = []
    for row in sorted(rows, key=lambda row: (cost(result, row), -row["accuracy"])):
        if not kept or row["accuracy"] > kept[-1]["accuracy"]:
            kept.append(row)
    return kept


def strategy_colours(result: Row, others: Iterable[str] = ()) -> dict[str, int]:
    """Places in COLOURS. A built-in strategy has the same colour in every run."""
    names = dict.fromkeys([*_BUILT_IN, *(result["settings"]["strategies"] or ()), *others])
    return {name: place % len(COLOURS) for place, name in enumerate(names)}
