"""What the report and the terminal add to the stored sentences: the terms, and why a finalist does not ship."""

from sweeps.goals.goal import WORTHWHILE_SAVING
from sweeps.runs.result import PromptRow, Result
from sweeps.runs.words.latency import why_too_slow
from sweeps.runs.words.next_steps import caveats
from sweeps.runs.words.verdict import VERDICTS, bar, better
from sweeps.wording import gain, gain_range


def outcome(result: Result) -> str:
    """The result in a few words."""
    if _is_a_bet(result):
        return "Best bet, with no gain shown"
    if result.misses_floor:
        return "Floor not reached"
    if result.saving and result.saving.proven and (result.claim == "saving" or result.verdict != "better"):
        return VERDICTS["cheaper"]
    return "No saving proven" if result.claim == "saving" and result.saving else VERDICTS[result.verdict]


def details(result: Result) -> list[str]:
    """How the result was reached, without what the first screen has said."""
    told = [*(result.recommendation.sentences if result.recommendation else ())]
    told += result.agreement.sentences if result.agreement else ()
    said = caveats(result)
    return [sentence for sentence in told if sentence not in said]


def terms(result: Result) -> str:
    """Sentences that define the baseline, the held-out questions and the costs."""
    told = ["The baseline is the prompt that you would run without stepdial."]
    if result.incumbent and result.incumbent.has_length and not result.incumbent.is_as_given:
        told = ["The baseline is the base demos: the prompt’s worked examples, with their reasoning unchanged."]
    if result.settings.picks_baseline and result.test and result.incumbent:
        told = [f"The baseline is {result.incumbent.title}: the better in the search of two prompts that need no tool."]
    if result.test and result.settings.held_out and result.settings.search:
        told.append("Held-out questions played no part in the search that picked the prompts.")
    if result.cost_basis:
        told.append(result.cost_basis)
    return " ".join(told)


def rule(result: Result) -> str:
    """How the finalists and the prompt to ship were chosen."""
    assert result.recommendation
    if not result.settings.search:
        return "There was no search: the two prompts were named in advance."
    if result.claim == "saving":
        return f"The search picked the likeliest savings, and the cheapest that is shown to be {bar(result)} ships."
    leader = f"The search picked {result.winner.title} for its score on the search questions. " if result.winner else ""
    if not result.settings.protects_baseline:
        return (
            f"{leader}With no prompt of yours to protect, the finalist that all the replies favour ships, and of two "
            "that are alike the cheaper. Only the held-out questions say whether its gain is shown."
        )
    return (
        f"{leader}A higher score here is not enough to replace the baseline: a prompt must be ahead by more than "
        f"chance, or cost less and be shown to lose at most {result.recommendation.tolerance:g} points."
    )


def tags(result: Result, row: PromptRow, *, held_out: bool) -> list[str]:
    """The marks beside a prompt's name in a table."""
    is_rival = row is result.leader and row is not result.shipped and row is not result.base
    within_chance = held_out and is_rival and result.test is not None and result.test.verdict == "no_detectable_gain"
    held = {
        "ship": row is result.shipped,
        "baseline": row is result.incumbent and row is not result.shipped,
        "not proven": held_out and row is result.likeliest,
        "hides a loss": held_out and any(loss.name == row.name for loss in result.losses),
        "too slow": result.decision is not None and row.name in result.decision.too_slow,
        "within chance": within_chance,
        "led the search": is_rival and not within_chance and result.settings.search > 0,
    }
    return [tag for tag, holds in held.items() if holds]


def why_not(result: Result, row: PromptRow) -> str:
    """Why a finalist does not ship. Empty for the baseline, which the verdict speaks of."""
    ship, test, base = result.shipped, result.test, result.base
    if not (test and base and ship and ship.holdout and row.holdout) or row in (ship, result.incumbent):
        return ""
    if too_slow := why_too_slow(result, row.name):
        return too_slow
    if loss := next((loss for loss in result.losses if loss.name == row.name), None):
        return f"Its mean hides a loss. {loss.sentence}"
    told = []
    if is_tested := (row is result.leader and row is not base):
        gap = f"its gap of {gain(test.gain)} points to {base.title}"
        readings = {"better": "is a real gain", "worse": "is a real loss", "no_detectable_gain": "is within chance"}
        opening = f"It led the search, and {gap}" if result.settings.search else gap[0].upper() + gap[1:]
        told.append(f"{opening} {readings[test.verdict]} ({gain_range(test.interval)}).")
    ours, theirs = (got.serving_cost or result.cost_of(got) or 0.0 for got in (row.holdout, ship.holdout))
    is_higher = (row.holdout.accuracy or 0) > (ship.holdout.accuracy or 0)
    if _is_a_bet(result):
        told.append(f"All the replies together, with the costs, favour {ship.title}.")
    elif result.costs and None in (row.holdout.serving_cost, ship.holdout.serving_cost):
        told.append(f"With no prices, its cost cannot be set against that of {ship.title}.")
    elif ours < (1 - WORTHWHILE_SAVING) * theirs:
        luck = " A score can be higher by chance and still hide a loss that large." * is_higher
        told.append(f"It costs less, but was not shown to be {bar(result)}.{luck}")
    elif result.recommendation and result.recommendation.cheapest_within_tolerance == ship.name and ours > theirs:
        told.append(f"It costs more than {ship.title}, which is shown to be {bar(result)}.")
    else:
        unproven = f", and was not shown to be {better(result)}" * (result.claim == "gain" and not is_tested)
        told.append(f"It costs {'more than' if ours > 1.005 * theirs else 'about as much as'} {ship.title}{unproven}.")
    return " ".join(told)


def _is_a_bet(result: Result) -> bool:
    return bool(result.recommendation and result.recommendation.basis == "best_bet")
