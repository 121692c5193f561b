"""What a reader is told beside a result's own sentences: its terms, its rule, and why a finalist is not shipped."""

from __future__ import annotations

from sweeps.goals.accuracy import WORTHWHILE_SAVING
from sweeps.report import facts, formats
from sweeps.runs.result import PromptRow, Result


def how_sure(result: Result) -> list[str]:
    """What was shown of the prompt to ship comes first, as the verdict may be on another prompt."""
    # The first release's summary was the verdict alone.
    verdict, rest = result.certainty or result.summary, advice(result)
    ship, told = result.shipped, result.recommendation
    if result.goal == "accuracy" and told and told.sentences and ship is not facts.baseline(result):
        reason = told.sentences[0]
        if reason in rest and (ship is not result.winner or told.cheapest_within_tolerance):
            return [reason, verdict, *(sentence for sentence in rest if sentence != reason)]
    return [verdict, *rest]


def advice(result: Result) -> list[str]:
    sentences = result.recommendation.sentences if result.recommendation else []
    if result.test and result.test.sentence is None:
        # The first release went on to doubt the base demos for being cheaper than a winner that it had not proven,
        # and spoke of held-out questions even where there were none.
        sentences = sentences[:1] if result.settings.held_out else []
    if result.test and result.goal == "accuracy" and result.verdict == "no_detectable_gain":
        sentences = [result.test.power, *sentences]
    return [*sentences, *(result.agreement.sentences if result.agreement else ())]


def terms(result: Result) -> str:
    base = facts.baseline(result)
    told = ["The baseline is the prompt that you would run without stepdial."]
    if base and facts.has_length(base):
        told = ["The baseline is the base demos: the prompt’s worked examples, with their reasoning unchanged."]
    if result.test and result.settings.held_out and result.settings.search:
        told.append("Held-out questions played no part in the search that picked the prompts.")
    if result.cost_basis:
        told.append(result.cost_basis)
    elif result.saving:
        told.append("The cost above allows for this run’s cache hits, and the costs below do not.")
    return " ".join(told)


def rule(result: Result) -> str:
    """How the finalists and the prompt to ship were chosen."""
    if not result.settings.search:
        return "There was no search: the two prompts were named in advance."
    if result.goal != "accuracy":
        return f"The search picked the likeliest savings, and the cheapest that is shown to be {_bar(result)} ships."
    leader = f"The search picked {result.winner.title} for its score on the search questions. " if result.winner else ""
    return (
        f"{leader}A higher score here is not enough to replace the baseline: a prompt must be ahead by more than "
        f"chance, or cost less and be shown to lose at most {_tolerance(result)}."
    )


def tags(result: Result, row: PromptRow, *, held_out: bool) -> list[str]:
    is_rival = row is facts.leader(result) and row is not result.shipped and row is not result.base
    within_chance = held_out and is_rival and result.verdict == "no_detectable_gain"
    held = {
        "ship": row is result.shipped,
        "baseline": row is facts.baseline(result) and row is not result.shipped,
        "not proven": held_out and row is facts.likeliest(result),
        "hides a loss": held_out and any(loss.name == row.name for loss in result.losses),
        "within chance": within_chance,
        "led the search": is_rival and not within_chance and result.settings.search > 0,
    }
    return [tag for tag, holds in held.items() if holds]


def why_not(result: Result, row: PromptRow) -> str:
    """Empty for the prompt to ship and for the baseline, which the verdict speaks of."""
    ship, test, base = result.shipped, result.test, result.base
    if not (test and base and ship and ship.holdout and row.holdout) or row in (ship, facts.baseline(result)):
        return ""
    if loss := next((loss for loss in result.losses if loss.name == row.name), None):
        return f"Its mean hides a loss. {loss.sentence}"
    told = []
    if is_tested := (row is facts.leader(result) and row is not base):
        gap = f"its gap of {formats.gain(test.gain)} points to {base.title}"
        readings = {"better": "is a real gain", "worse": "is a real loss", "no_detectable_gain": "is within chance"}
        opening = f"It led the search, and {gap}" if result.settings.search else gap[0].upper() + gap[1:]
        told.append(f"{opening} {readings[result.verdict]} ({formats.gain_range(test.interval)}).")
    ours, theirs = (got.serving_cost or facts.cost(result, got) or 0.0 for got in (row.holdout, ship.holdout))
    is_higher = facts.accuracy(row.holdout) > facts.accuracy(ship.holdout)
    if result.cost_basis and None in (row.holdout.serving_cost, ship.holdout.serving_cost):
        told.append(f"With no prices, its cost cannot be set against that of {ship.title}.")
    elif ours < (1 - WORTHWHILE_SAVING) * theirs:
        luck = " A score can be higher by chance and still hide a loss that large." * is_higher
        told.append(f"It costs less, but was not shown to be {_bar(result)}.{luck}")
    elif result.recommendation and result.recommendation.cheapest_within_tolerance == ship.name and ours > theirs:
        told.append(f"It costs more than {ship.title}, which is shown to be {_bar(result)}.")
    else:
        unproven = ", and was not shown to be more accurate" * (result.goal == "accuracy" and not is_tested)
        told.append(f"It costs {'more than' if ours > 1.005 * theirs else 'about as much as'} {ship.title}{unproven}.")
    return " ".join(told)


def _bar(result: Result) -> str:
    if result.settings.min_accuracy is not None:
        return f"at least {result.settings.min_accuracy:g}% accurate"
    name = result.recommendation.most_accurate if result.recommendation else None
    against = result.prompt(name) if name else facts.baseline(result)
    by_labels = " by your labels" if result.agreement and result.agreement.labels_decide else ""
    return f"within {_tolerance(result)} of {against.title if against else 'the baseline'}{by_labels}"


def _tolerance(result: Result) -> str:
    return f"{result.recommendation.tolerance:g} points" if result.recommendation else "the tolerance"
