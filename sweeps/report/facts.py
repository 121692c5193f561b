"""Which of a result's prompts the page, the figures and the tables show, and in which colours."""

from collections.abc import Iterable

from stepdial.demos import BASE, MERGED
from sweeps.runs.result import AccuracyRow, PromptRow, Result

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8ab00", "#000000")
_BUILT_IN = ("ReadAgain", "RepeatState", "SelfVerify", "MakeEquation", "ThinkAboutWord")


def measured(measures: AccuracyRow | None) -> bool:
    return measures is not None and bool(measures.n) and measures.accuracy is not None


def accuracy(measures: AccuracyRow) -> float:
    """The accuracy of a row that was `measured`."""
    return measures.accuracy or 0.0


def searched(result: Result, *roles: str) -> list[PromptRow]:
    """The prompts of these roles that have a search score, by their steps."""
    rows = [row for row in result.prompts if row.role in roles and measured(row)]
    return sorted(rows, key=lambda row: row.steps or 0)


def off_the_curve(result: Result) -> dict[str, PromptRow]:
    """The prompts that are set against the lengths, by a short name: each reference once, the baseline, and what ships.

    Of a reference that was asked at several settings, the one with the most questions stands for all.
    """
    rows = sorted(searched(result, "reference"), key=lambda row: row.n)
    named = {str(row.dials.get("reference", row.name)): row for row in rows}
    for name, row in (("baseline", result.incumbent), ("to ship", result.shipped)):
        if row and measured(row) and not row.has_length and row not in named.values():
            named[name] = row
    return named


def at_each_thinking(result: Result) -> list[PromptRow]:
    """One prompt with no added steps at each setting of thinking and each model: the one that was measured best."""
    groups: dict[str, list[PromptRow]] = {}
    for row in result.prompts:
        if measured(row) and not row.steps:
            others = {dial: value for dial, value in row.dials.items() if dial not in ("thinking", "model")}
            groups.setdefault(repr([others, row.has_length]), []).append(row)

    def evidence(rows: list[PromptRow]) -> tuple[int, bool, int]:
        settings = {(thinking_of(row), row.dials.get("model")) for row in rows}
        return len(settings), all(measured(row.holdout) for row in rows), min(row.n for row in rows)

    return max(groups.values(), key=evidence, default=[])


def thinking_of(row: PromptRow) -> str:
    return row.dials.get("thinking") or row.reasoning_effort or ""


def compared(result: Result) -> tuple[PromptRow, PromptRow] | None:
    """The two prompts whose held-out replies are set side by side: the one before, and the one after."""
    if (saving := result.saving_to_show) and result.shipped is not result.leader:
        return result.prompt(saving.against), result.prompt(saving.name)
    before, after = result.base, result.leader
    return (before, after) if result.test and before and after and before is not after else None


def shortest_first(rows: Iterable[PromptRow], *, held_out: bool = False) -> list[PromptRow]:
    """The prompts in the order of their reply tokens. Those with no reply come last."""

    def reply_tokens(row: PromptRow) -> tuple[bool, float]:
        count = (row.holdout if held_out and row.holdout else row).reply_tokens
        return count is None, count or 0.0

    return sorted(rows, key=reply_tokens)


def dials_that_differ(result: Result) -> list[str]:
    """The dials, other than the steps and the mix, whose value differs among the prompts that have a length."""
    rows = [row.dials for row in result.prompts if row.has_length]
    dials = dict.fromkeys(dial for row in rows for dial in row if dial not in ("steps", "mix"))
    return [dial for dial in dials if any(row.get(dial) != rows[0].get(dial) for row in rows)]


def thinks(result: Result) -> bool:
    return any(row.reasoning_tokens or (row.holdout and row.holdout.reasoning_tokens) for row in result.prompts)


def frontier(result: Result) -> list[PromptRow]:
    """The Pareto front of search accuracy against cost, cheapest first."""
    rows = [row for row in result.prompts if measured(row) and result.cost_of(row) is not None]
    kept: list[PromptRow] = []
    for row in sorted(rows, key=lambda row: (result.cost_of(row), -accuracy(row))):
        if not kept or accuracy(row) > accuracy(kept[-1]):
            kept.append(row)
    return kept


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def step_classes(strategies: Iterable[str], style: str | None = None) -> dict[str, str]:
    """The style sheet's class for a demo's step, by what made it. A built-in strategy has one colour in every run."""
    from strategies.places import WORKING_ORIGINS

    # A user's `style` may not have been imported.
    working = WORKING_ORIGINS | {style or BASE}
    added = dict.fromkeys(name for name in (*_BUILT_IN, *strategies) if name not in (*working, MERGED))
    classes = {name: f"colour-{place % len(COLOURS)}" for place, name in enumerate(added)}
    return classes | dict.fromkeys(working, "") | {MERGED: "merged"}
