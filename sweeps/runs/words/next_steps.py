"""What to do with a result, and what to bear in mind first. The report and the terminal both open with these."""

import math
from collections.abc import Iterator

from stepdial.tasks.wording import counted
from sweeps.runs.result import LikelySavingRow, Result
from sweeps.runs.words import latency, scores
from sweeps.wording import dollars, what_a_win_rate_allows


def caveats(result: Result) -> list[str]:
    """What qualifies the summary. How it was reached, and every other prompt's gain, come later."""
    told = [*latency.slower(result), *scores.true_gains(result, result.saving_to_show)]
    if result.agreement and (result.agreement.with_itself or 1) < 1:
        told.append("The baseline agrees with itself less than always, so its own score is the bar.")
    if result.test and result.test.length and result.shipped and result.shipped.steps:
        told.append(f"Its length is not shown to add anything to its {' and '.join(result.settings.crossed)}.")
    bet, ship = result.best_bet, result.shipped
    if bet and ship is result.incumbent and bet.name != bet.against and (bet.after or 0) > (bet.before or 0):
        told.append(f"The best bet is {result.prompt(bet.name).title}, but its gain is not shown, so it does not ship.")
    if is_within_chance(result) and (seen := power(result)):
        told.append(seen)
    if result.measure == "win rate" and result.recommendation:
        told.append(what_a_win_rate_allows(result.recommendation.tolerance))
    return told


def power(result: Result) -> str:
    """The least gain that the test could see. Empty if a prompt ships that it is not about."""
    if not result.test or result.claim != "gain":
        return ""
    return result.test.power if result.shipped in (result.incumbent, result.winner) else ""


def further_steps(result: Result) -> Iterator[str]:
    """What would settle whatever the run leaves open."""
    if not result.test:
        if not result.wrong_replies:
            yield "Run the sweep again, with a higher cap if one stopped it: stored replies are not bought twice."
        return
    if likeliest := result.likeliest_saving:
        yield _to_settle(result, likeliest)
    if (agreed := result.agreement) and (missing := agreed.disagreements - agreed.labelled):
        basis = "" if agreed.labels_decide else "Agreement cannot tell who is right. "
        yield (
            f"{basis}For the true gain, fill in the {scores.LABEL_COLUMN} column for {counted(missing, 'row')} in "
            f"{' and '.join(agreed.sheets)} and run the same command again. No question is asked again."
        )


def _to_settle(result: Result, likeliest: LikelySavingRow) -> str:
    if (needed := likeliest.more_questions) is None:
        return f"More questions are unlikely to prove {result.prompt(likeliest.name).title}, as its score falls short."
    price = f", for about {dollars(likeliest.more_dollars)}," if likeliest.more_dollars else ""
    groups = " in new groups" * result.task.has_related_rows
    left = result.larger_run.get("--holdout", math.inf) - likeliest.n
    short = f" The source has only {left:,.0f} more." * (left < needed)
    return f"About {needed:,} more {result.test_kind} questions{groups}{price} would settle the saving.{short}"


def is_open(result: Result) -> bool:
    """Whether a larger run could say more than this one does."""
    if result.claim == "saving" and result.likeliest_saving:
        return result.likeliest_saving.more_questions is not None
    knows_no_best = result.claim == "gain" and result.optimum is not None and result.optimum.steps is None
    return knows_no_best or not (result.is_whole and (result.is_proven or result.verdict == "worse"))


def is_within_chance(result: Result) -> bool:
    """Whether a gain was sought, and chance alone is why none is shown."""
    is_barred = bool(result.losses or result.off_the_limit)
    return result.claim == "gain" and result.verdict == "no_detectable_gain" and not (result.is_proven or is_barred)
