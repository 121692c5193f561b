"""What the page, the figures and the tables all need to know of a result."""

from __future__ import annotations

from collections.abc import Iterable

from stepdial.demos import BASE, MERGED
from sweeps.runs.paper_result import ScoreRow
from sweeps.runs.result import EffectRow, MeasuresRow, PromptRow, Result, SavingRow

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


def baseline(result: Result) -> PromptRow | None:
    """What the user runs today. `result.base` differs from it where a crossed dial has another setting."""
    return result.prompt(result.saving.against) if result.saving else result.base


def likeliest(result: Result) -> PromptRow | None:
    return result.prompt(result.likeliest_saving.name) if result.likeliest_saving else None


def leader(result: Result) -> PromptRow | None:
    """The most accurate in the search. A search for the cheapest prompt looks for no such thing."""
    if result.goal != "accuracy":
        return None
    return result.prompt(result.test.name) if result.test and result.test.name else result.winner


def saving_to_show(result: Result) -> SavingRow | None:
    """That of the prompt to ship or, where the baseline stays, the likeliest one."""
    return result.likeliest_saving if result.shipped is baseline(result) else result.saving


def compared(result: Result) -> tuple[PromptRow, PromptRow] | None:
    """The two prompts whose held-out replies are set side by side: the one before, and the one after."""
    if (saving := saving_to_show(result)) and result.shipped is not leader(result):
        return result.prompt(saving.against), result.prompt(saving.name)
    before, after = result.base, leader(result)
    return (before, after) if result.test and before and after and before is not after else None


def outcome(result: Result) -> str:
    if result.goal == "accuracy" or not result.saving:
        return VERDICTS[result.verdict]
    return "Saving proven" if result.saving.proven else "No saving proven"


def tone(result: Result) -> str:
    """The style sheet's class for the outcome."""
    return {"Better": "better", "Saving proven": "better", "Worse": "worse"}.get(outcome(result), "")


def shortest_first(rows: Iterable[PromptRow], *, held_out: bool = False) -> list[PromptRow]:
    """By the tokens of their replies. Those with no reply come last."""

    def reply_tokens(row: PromptRow) -> tuple[bool, float]:
        count = (row.holdout if held_out and row.holdout else row).reply_tokens
        return count is None, count or 0.0

    return sorted(rows, key=reply_tokens)


def effects(result: Result) -> list[EffectRow]:
    """None of them, if the fit calls a strategy of the prompt to ship harmful: the held-out test has overruled it."""
    used = result.shipped.strategies if result.shipped else []
    highest = [effect.interval[1] for effect in result.strategy_effects if effect.interval and effect.strategy in used]
    return [] if any(end is not None and end < 0 for end in highest) else result.strategy_effects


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


def thinks(result: Result) -> bool:
    return any(row.reasoning_tokens or (row.holdout and row.holdout.reasoning_tokens) for row in result.prompts)


def thinking_of(row: PromptRow) -> str | None:
    return row.dials.get("thinking") or row.reasoning_effort


def thinking_curve(result: Result) -> list[PromptRow]:
    """The base demos at each setting of thinking, if there were several and the model told how much it thought."""
    rows = [row for row in result.prompts if has_length(row) and not row.steps and measured(row)]
    return rows if len(set(map(thinking_of, rows))) > 1 and thinks(result) else []


def model_names(result: Result) -> str:
    return " and ".join(model.name for model in result.models)


def priced(result: Result) -> bool:
    """False for an unknown price and for a free model, where tokens stand in for dollars."""
    return any(row.cost_per_1000 for row in result.prompts)


def tokens(measures: MeasuresRow) -> float | None:
    return None if measures.prompt_tokens is None else measures.prompt_tokens + (measures.reply_tokens or 0)


def cost(result: Result, measures: MeasuresRow) -> float | None:
    """Dollars for 1,000 questions, or tokens for one. A result with no `cost_basis` has no cost for its search."""
    if priced(result):
        return measures.cost_per_1000
    return measures.serving_cost if result.cost_basis else tokens(measures)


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


def step_classes(strategies: Iterable[str], style: str | None = None) -> dict[str, str]:
    """The style sheet's class for a demo's step, by what made it. A user's `style` may not have been imported."""
    from strategies.places import WORKING_ORIGINS

    working = WORKING_ORIGINS | {style or BASE}
    added = strategy_colours(name for name in strategies if name not in working)
    return {name: f"colour-{place}" for name, place in added.items()} | dict.fromkeys(working, "") | {MERGED: "merged"}
