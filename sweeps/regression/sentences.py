"""The result of `stepdial test` as a table and in sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import fmean

from stepdial.models.prices import Price
from stepdial.tasks.wording import counted, quoted
from sweeps.evaluate.costs import ServingCost
from sweeps.evaluate.scoreboard import Graded
from sweeps.goals.latency import latency_of
from sweeps.regression.run import Retest
from sweeps.report.tables import Cells, TextTable
from sweeps.runs.holdout_record import RecordedScore
from sweeps.runs.words.latency import times_taken
from sweeps.wording import change, dollars, gain, gain_on, number, percent, score_interval

MOST_EXAMPLES = 3
_FAULTS = {
    "unreadable": "held no readable answer",
    "truncated": "hit the token limit",
    "refused": "met a content filter",
    "too_long": "did not fit the model's context",
    "no_reply": "never came",
}


def comparison_table(test: Retest) -> TextTable | None:
    """What was recorded, what is measured now and the change, on the questions that have both."""
    if not (pairs := _pairs(test)):
        return None
    then, now, gained = pairs.values(), test.board.replies(test.prompt, pairs), test.ruling.change.value
    score = fmean(each.score for each in then)
    rows = [_row(test.shipped.record.measure.capitalize(), percent(score), percent(score + gained), gain(gained))]
    for name in ("prompt_tokens", "reply_tokens"):
        before, after = (fmean(getattr(reply, name) for reply in side) for side in (then, now))
        rows.append(_row(name.replace("_", " ").capitalize(), number(before), number(after), _change(before, after)))
    paid, pays = _dollars_for_1000(test, pairs)
    return TextTable("", [*rows, _row("To serve 1,000", dollars(paid), dollars(pays), _change(paid, pays))])


def _row(name: str, recorded: str, now: str, difference: str) -> tuple[str, Cells]:
    return name, {"recorded": recorded, "now": now, "change": difference}


def details(test: Retest) -> Iterator[str]:
    """How long the replies took, what went wrong with them, and a few questions whose score fell."""
    if latency := latency_of([reply.seconds for reply in test.board.replies(test.prompt)]):
        yield times_taken(latency)
    graded = [row[2] for row in test.board.rows(test.prompt)]
    for fault, count in Counter(each.failure or each.outcome for each in graded).items():
        if fault in _FAULTS:
            yield f"{count:,} of {len(graded):,} replies {_FAULTS[fault]}."
    scores, pairs = test.board.scores(test.prompt), _pairs(test)
    fell = [place for place, then in pairs.items() if round(scores[place], 6) < then.score]
    rose = sum(round(scores[place], 6) > then.score for place, then in pairs.items())
    if fell or rose:
        yield f"The score fell on {counted(len(fell), 'question')} and rose on {rose:,}."
    for place in fell[:MOST_EXAMPLES]:
        reply = min(test.board.replies(test.prompt, [place]), key=lambda each: each.score or 0)
        answer = "no answer" if reply.answer is None else quoted(reply.answer, 30)
        yield f"  {quoted(test.board.questions[place].text, 70)} now gets {answer}."


def verdict(test: Retest) -> str:
    ruling, floor = test.ruling, test.limits.floor
    if ruling.status == "unfinished":
        asked = f"{ruling.unanswered:,} of {counted(len(test.board.questions), 'question')} got no reply"
        if test.stopped_by:
            return f"Not finished: the cap was reached, and {asked}. Raise --max-{test.stopped_by}."
        return f"Not finished: {asked}, so the prompt cannot be passed."
    found = []
    if (gained := ruling.change).n:
        worse = f"more than {test.limits.tolerance * 100:g} points worse"
        shown = f"is not shown to be {worse}"
        if ruling.status == "worse":
            shown = f"is {worse} as measured, and the fall is beyond chance"
        measured = gain_on(counted(gained.n, "question"), gained.value, (gained.low, gained.high))
        found.append(f"The prompt {shown}: the change is {measured}.")
    if floor is not None:
        now = ruling.now
        found.append(
            f"Its {test.shipped.record.measure} is {now.value:.1%} on {counted(now.n, 'question')} "
            f"({score_interval((now.low, now.high))}), and the floor is {floor * 100:g}%."
        )
    if ruling.status == "under_floor":
        return " ".join(["Failed: under the floor.", *reversed(found)])
    return " ".join(["Passed." if ruling.status == "passed" else "Failed.", *found])


def what_could_be_missed(test: Retest) -> str:
    ruling = test.ruling
    if ruling.status != "passed":
        return ""
    if not ruling.change.n:
        return f"No scores were compared. The true figure could be as low as {ruling.now.low:.1%}."
    drop = round(-ruling.change.low * 100, 1)
    left = f"A drop of up to {drop:.1f} points is not ruled out." if drop > 0 else "The scores point to no drop."
    if ruling.sure_drop is None:
        return f"{left} These questions are too few to catch a drop of any size reliably."
    return f"{left} This test catches one of {ruling.sure_drop * 100:.0f} points four times in five, and may miss less."


def _pairs(test: Retest) -> dict[int, RecordedScore]:
    answered = test.board.scores(test.prompt)
    return {place: then for place, then in enumerate(test.questions.recorded) if then and place in answered}


def _change(before: float | None, after: float | None) -> str:
    return change(1 - after / before if before and after is not None else None)


def _dollars_for_1000(test: Retest, recorded: Mapping[int, RecordedScore]) -> tuple[float | None, float | None]:
    """The cost of 1,000 questions with the recorded tokens and price, and with today's. None if a price is unknown."""
    shipped, model, own = test.shipped, test.prompt.model, test.shipped.prompt_file
    cost_of = ServingCost([model], own.file.variables if own else ("question",), shipped.record.per_month)
    cached = cost_of.cache_for(model, shipped.request | (own.settings if own else {}))

    def mean(replies: list[Graded], price: Price | None) -> float | None:
        costs = (cost_of.of_reply(replace(graded, list_cost=0), price, cached) for graded in replies)
        return 1000 * fmean(costs) if price else None

    now = test.board.answered(test.prompt, recorded)
    then = [
        replace(graded, **recorded[place].model_dump(include={"prompt_tokens", "reply_tokens"}))
        for place, graded in now
    ]
    measured = shipped.record.model
    paid = Price(**measured.price.as_data()) if measured and measured.price else None
    # The caps may count a dearer price than the sweep's, which is no change in what the prompt costs.
    is_same = measured and measured.identity == model.identity and not (test.given_price or any(shipped.notes()))
    pays = paid if is_same and paid else model.billing.serving_price(test.prompt.preview)
    return mean(then, paid), mean([graded for _, graded in now], pays)
