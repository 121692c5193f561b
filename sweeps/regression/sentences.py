"""The result of `stepdial test` in words."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from stepdial.tasks.wording import counted, quoted
from sweeps.regression.costs import dollars_for_1000
from sweeps.regression.run import Retest
from sweeps.runs.holdout_record import RecordedScore
from sweeps.wording import change, dollars, gain, gain_on, number, percent, score_interval

MOST_EXAMPLES = 3
_FAULTS = {
    "unreadable": "held no readable answer",
    "truncated": "hit the token limit",
    "refused": "met a content filter",
    "too_long": "did not fit the model's context",
    "no_reply": "never came",
}


def comparison_rows(test: Retest) -> list[list[str]]:
    """The table of what was recorded, what is measured now and the change, on the questions that have both."""
    if not (pairs := _pairs(test)):
        return []
    then, now, gained = pairs.values(), test.board.replies(test.prompt, pairs), test.ruling.change.value
    score = fmean(each.score for each in then)
    rows = [[test.shipped.record.measure.capitalize(), percent(score), percent(score + gained), gain(gained)]]
    for name in ("prompt_tokens", "reply_tokens"):
        before, after = (fmean(getattr(reply, name) for reply in side) for side in (then, now))
        rows.append([name.replace("_", " ").capitalize(), number(before), number(after), _change(before, after)])
    paid, pays = dollars_for_1000(test, pairs)
    return [*rows, ["To serve 1,000", dollars(paid), dollars(pays), _change(paid, pays)]]


def details(test: Retest) -> Iterator[str]:
    """What went wrong with the replies, and a few questions whose score fell."""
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
