"""What the page, the figures and the tables all need to know of a result."""

from __future__ import annotations

from collections.abc import Iterable

from stepdial.demos import BASE, MERGED
from sweeps.report.formats import in_steps
from sweeps.runs.paper_result import ScoreRow
from sweeps.runs.result import MeasuresRow, PromptRow, Result

VERDICTS = {
    "better": "Better",
    "no_detectable_gain": "No detectable gain",
    "worse": "Worse",
    "incomplete": "No verdict",
}
# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8ab00", "#000000")
_BUILT_IN = ("ReadAgain", "RepeatState", "SelfVerify", "MakeEquation", "ThinkAboutWord")


def measured(measures: MeasuresRow | ScoreRow | None) -> bool:
    return measures is not None and bool(measures.n) and measures.accuracy is not None


def searched(result: Result, role: str) -> list[PromptRow]:
    return sorted((row for row in result.prompts if row.role == role and measured(row)), key=length)


def has_length(row: PromptRow) -> bool:
    """Whether it is the base demos at some length, rather than a variant or a reference, which go by their names."""
    return row.role in ("length", "mix")


def length(row: PromptRow) -> int:
    return row.steps or 0


def label(row: PromptRow) -> str:
    """A prompt's name for a table: "+3 steps", "base demos", "zero-shot"."""
    if not has_length(row):
        return row.name
    return in_steps(row.steps) if row.steps else "base demos"


def variant(result: Result, row: PromptRow, comma: str = ", ") -> str:
    """What sets a prompt apart from others of its length: its mix of strategies, and dials such as the effort."""
    if not has_length(row):
        return ""
    mix = comma.join(row.strategies) if length(row) > 0 and row.strategies != result.settings.strategies else ""
    settings = [f"{dial}={value}" for dial, value in _crossed(row).items() if dial in dials_that_differ(result)]
    return " ".join([mix, *settings]).strip()


def full_label(result: Result, row: PromptRow) -> str:
    return f"{label(row)} ({apart})" if (apart := variant(result, row)) else label(row)


def called(result: Result, row: PromptRow) -> str:
    """A prompt's name within a sentence."""
    if not has_length(row):
        return f'the "{row.name}" prompt'
    return full_label(result, row) if row.steps else f"the {full_label(result, row)}"


def some_dropped_early(result: Result) -> bool:
    return len({row.replies + row.failed for row in result.prompts if has_length(row) and measured(row)}) > 1


def dials_that_differ(result: Result) -> list[str]:
    """Those that every length was measured at several settings of."""
    rows = [_crossed(row) for row in result.prompts if has_length(row)]
    dials = dict.fromkeys(dial for row in rows for dial in row)
    return [dial for dial in dials if any(row.get(dial) != rows[0].get(dial) for row in rows)]


def _crossed(row: PromptRow) -> dict[str, object]:
    others = {dial: value for dial, value in row.dials.items() if dial not in ("steps", "mix", "reasoning_effort")}
    return others | ({"effort": row.reasoning_effort} if row.reasoning_effort else {})


def measure_name(result: Result) -> str:
    return "score" if result.task.kind == "metric" else result.measure


def priced(result: Result) -> bool:
    """False for an unknown price and for a free model, where tokens stand in for dollars."""
    return any(row.cost_per_1000 for row in result.prompts)


def tokens(measures: MeasuresRow) -> float | None:
    return None if measures.prompt_tokens is None else measures.prompt_tokens + (measures.reply_tokens or 0)


def cost(result: Result, measures: MeasuresRow) -> float | None:
    return measures.cost_per_1000 if priced(result) else tokens(measures)


def accuracy(measures: MeasuresRow | ScoreRow) -> float:
    """Of a row that was `measured`."""
    return measures.accuracy or 0.0


def frontier(result: Result) -> list[PromptRow]:
    """The prompts that no other matches in the search for less, cheapest first."""
    rows = [row for row in result.prompts if measured(row) and cost(result, row) is not None]
    kept: list[PromptRow] = []
    for row in sorted(rows, key=lambda row: (cost(result, row), -accuracy(row))):
        if not kept or accuracy(row) > accuracy(kept[-1]):
            kept.append(row)
    return kept


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def strategy_colours(strategies: Iterable[str]) -> dict[str, int]:
    """Places in COLOURS. A built-in strategy has the same colour in every run."""
    names = dict.fromkeys(name for name in (*_BUILT_IN, *strategies) if name not in (BASE, MERGED))
    return {name: place % len(COLOURS) for place, name in enumerate(names)}


def step_classes(strategies: Iterable[str]) -> dict[str, str]:
    """The style sheet's class for a demo's step, by what made it."""
    classes = {name: f"colour-{place}" for name, place in strategy_colours(strategies).items()}
    return classes | {BASE: "", MERGED: "merged"}
