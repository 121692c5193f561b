"""Which of a result's prompts the page, the figures and the tables show, and in which colours."""

from collections.abc import Iterable

from stepdial.demos import BASE, MERGED
from sweeps.runs.result import AccuracyRow, MeasuresRow, PromptRow, Result

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8ab00", "#000000")
MOST_IN_A_FIGURE = 6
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


def leading(result: Result, most: int) -> list[PromptRow]:
    """The prompts that lead a result, cheapest first: its finalists or, with no verdict, the search's best.

    The prompt to ship and the baseline come before any other, and then the rivals that the sentences name.
    """
    named = [result.shipped, result.incumbent, result.likeliest, result.leader]
    rows = [row for row in result.prompts if measured(leading_measures(result, row))]
    rows.sort(key=lambda row: _least(leading_measures(result, row)), reverse=True)
    rows.sort(key=lambda row: named.index(row) if row in named else len(named))
    return cheapest_first(result, rows[:most])


def leading_measures(result: Result, row: PromptRow) -> MeasuresRow | None:
    """A prompt's held-out measures or, where the run has no verdict, those of the search."""
    return row.holdout if result.test else row


def cheapest_first(result: Result, rows: Iterable[PromptRow]) -> list[PromptRow]:
    """The prompts in the order of their cost. Those whose cost is unknown come last."""

    def cost(row: PromptRow) -> tuple[bool, float]:
        amount = result.cost_of(leading_measures(result, row) or row)
        return amount is None, amount or 0.0

    return sorted(rows, key=cost)


def _least(measures: AccuracyRow | None) -> float:
    return (measures.interval[0] or 0.0) if measures and measures.interval else 0.0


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
    """The two prompts whose held-out replies are set side by side: the baseline, and the one to ship or its rival."""
    if saving := result.saving_to_show:
        return result.prompt(saving.against), result.prompt(saving.name)
    before, after = result.base, result.leader
    return (before, after) if result.test and before and after and before is not after else None


def shortest_first(rows: Iterable[PromptRow]) -> list[PromptRow]:
    """The prompts in the order of their reply tokens in the search. Those with no reply come last."""
    return sorted(rows, key=lambda row: (row.reply_tokens is None, row.reply_tokens or 0.0))


def thinks(result: Result) -> bool:
    return any(row.reasoning_tokens or (row.holdout and row.holdout.reasoning_tokens) for row in result.prompts)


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
