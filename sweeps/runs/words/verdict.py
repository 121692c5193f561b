"""Sentences that say what to ship, what that changes, and how sure it is."""

from collections.abc import Iterator

from stepdial.errors import setting
from sweeps.runs.result import DecisionRow, GainRow, HoldoutRow, Result, SavingRow, WrongRepliesRow
from sweeps.runs.words.latency import on_the_limit
from sweeps.runs.words.scores import win_rate
from sweeps.wording import at_least, change, dollars, gain_on, percent, plain, score_interval

STOPS = {
    "interrupt": "the run was interrupted",
    "error": "the run stopped on an error",
    "caps": "the caps allow no sweep",
    None: "too few held-out questions got a reply",
}
VERDICTS = {
    "better": "Better",
    "cheaper": "Saving proven",
    "no_detectable_gain": "No detectable gain",
    "worse": "Worse",
    "incomplete": "No verdict",
}


def summary(result: Result) -> str:
    if result.test and result.saving:
        return " ".join([_change(result, result.saving), *_monthly(result), certainty(result, result.test)])
    if result.wrong_replies:
        return f"No verdict: {_nearly_all_wrong(result.wrong_replies)}"
    cap = setting(f"max_{result.stopped_by}")
    return f"No verdict: {STOPS.get(result.stopped_by, f'{cap} was reached first')}."


def certainty(result: Result, test: HoldoutRow) -> str:
    """What is shown of the prompt to ship against the baseline, and which losses a mean hides."""
    if result.claim == "saving":
        found = _on_the_saving(result)
    elif result.saving and result.decision and result.shipped is not result.incumbent:
        found = _on_the_change(result, result.decision, result.saving)
    elif test.verdict == "better":
        # What keeps it from shipping is said next.
        found = f"Against {_title(result, result.baseline)}, {_title(result, test.name)} {_tested(result, test)}."
    else:
        found = on_the_gain(result, test)
    return " ".join([found, *_hidden_losses(result), *on_the_limit(result)])


def on_the_gain(result: Result, test: HoldoutRow) -> str:
    base = _title(result, result.baseline)
    if rival := test.runner_up:
        runner_up = f"the runner-up, {_title(result, rival.name)}, {_scored(result, rival, test.confidence)}."
        if (rival.interval[0] or 0) > 0:
            return f"The search misled: it picked {base}, but {runner_up}"
        return f"No detectable gain: {base} won the search, and {runner_up}"
    if test.name == result.baseline:
        return f"No detectable gain: no other prompt was tested against {base}."
    return f"{VERDICTS[test.verdict]}: against {base}, {_title(result, test.name)} {_tested(result, test)}."


def reasons(result: Result) -> list[str]:
    """How the prompt was chosen, what the other prompts showed, and what each dial did alone."""
    assert result.shipped
    if not (result.test and result.decision):
        return [f"Ship {result.shipped.title}: nothing has been shown to do better."]
    decision, ship = result.decision, result.shipped.title
    told = [*_reason(result, decision, ship), *_best_bet(result), *_savings_not_shown(result, decision, ship)]
    if planned := result.test.planned:
        told.append(f"The test stopped before its {planned:,} questions were used, as the result was clear.")
    told += [*_recorded(result), *_more_accurate(result)]
    return [*told, *_alone(result, result.test), *win_rate(result)]


def bar(result: Result) -> str:
    """What a cheaper prompt must be shown to be, such as "within 2 points of the base demos"."""
    assert result.recommendation and result.incumbent
    if result.settings.min_accuracy is not None:
        return at_least(result.settings.min_accuracy, result.measure)
    against = _title(result, result.recommendation.most_accurate or result.incumbent.name)
    margin = f"within {result.recommendation.tolerance:g} points of {against}"
    if result.agreement:
        return f"{margin} {'by your labels' if result.agreement.labels_decide else 'in agreement'}"
    return f"{margin} in win rate" if result.measure == "win rate" else margin


def better(result: Result) -> str:
    """What a prompt with a higher score is."""
    return "more accurate" if result.measure == "accuracy" else "better"


def _change(result: Result, saving: SavingRow) -> str:
    title, before, after = _title(result, saving.name), saving.before, saving.after
    if saving.name == saving.against:
        unchanged = "" if result.settings.picks_baseline else ", with no change"
        verb = "Keep" if result.is_too_slow or result.misses_floor else "Ship"
        return (
            f"{verb} {title}{unchanged}: {result.measure} {after.accuracy:.1%}, {after.reply_tokens:,.0f} reply "
            f"tokens, {_cost(saving, after.cost or 0)}."
        )
    costs = "at a cost that is unknown"
    if after.cost is not None:
        costs = f"{_cost(saving, before.cost or 0, after.cost)} ({plain(change(saving.cost))})"
    return (
        f"Ship {title}: {result.measure} {before.accuracy:.1%} to {after.accuracy:.1%}, reply tokens "
        f"{before.reply_tokens:,.0f} to {after.reply_tokens:,.0f} ({plain(change(saving.reply_tokens))}), {costs}."
    )


def _cost(saving: SavingRow, *amounts: float) -> str:
    if saving.cost_unit == "dollars":
        return f"cost {' to '.join(dollars(1000 * amount) for amount in amounts)} for 1,000 questions"
    return f"cost {' to '.join(f'{amount:,.0f}' for amount in amounts)} tokens a question"


def _monthly(result: Result) -> Iterator[str]:
    saving, per_month = result.saving, result.settings.per_month
    if not (saving and per_month) or (saved := saving.dollars_a_month) is None:
        return
    before, after = (dollars(per_month * (side.cost or 0)) for side in (saving.before, saving.after))
    effect = f"{'saves' if saved > 0 else 'adds'} {dollars(abs(saved))} a month ({before} to {after})"
    yield f"At {per_month:,} questions a month, that {effect if saved else f'is {after} a month'}."


def _on_the_change(result: Result, decision: DecisionRow, saving: SavingRow) -> str:
    """One gain alone is given, which is that over the baseline, whichever prompt the proof was against."""
    base, scored = _title(result, saving.against), _scored(result, saving, saving.confidence)
    if decision.reason == "best_bet":
        return f"It is the best bet, and no gain is shown: against {base}, it {scored}."
    if decision.reason == "more_accurate":
        return f"Better: against {base}, {_title(result, saving.name)} {scored}."
    if decision.against == saving.against:
        return f"It is shown to be {bar(result)}: it {scored}."
    return f"Against {base}, it {scored}. It is shown to be {bar(result)}, the most accurate finalist."


def _best_bet(result: Result) -> Iterator[str]:
    """What all the evidence says, where no proof has said it already."""
    bet, told = result.best_bet, result.recommendation
    if not (bet and told and bet.n) or bet.name == bet.against or (bet.name == told.name and result.is_proven):
        return
    yield (
        "The best bet weighs all the replies, and takes the cheaper of two that are alike. It is "
        f"{_title(result, bet.name)}, which scored {percent(bet.after)} against {percent(bet.before)} for "
        f"{_title(result, bet.against)} on {bet.n:,} search and held-out questions together, which flatters it."
    )


def _recorded(result: Result) -> Iterator[str]:
    """Why the tables have more held-out questions for the prompt to ship than the sentences do."""
    ship, saving = result.shipped, result.saving
    if ship and ship.holdout and saving and result.test and result.test.planned and ship.holdout.n > saving.n:
        yield (
            f"The figures above are on the {saving.n:,} questions that both prompts answered. The one to ship went on "
            f"alone, for `stepdial test`, and scored {percent(ship.holdout.accuracy)} on all {ship.holdout.n:,}."
        )


def _more_accurate(result: Result) -> Iterator[str]:
    """A gain that a search for a saving came across."""
    ship = result.shipped
    if result.claim != "saving" or result.measure in ("agreement", "win rate") or not (ship and ship.interval):
        return
    clear = [row for row in result.prompts if row.interval and (row.interval[0] or 0) > (ship.interval[1] or 1)]
    clear = [row for row in clear if row.name not in result.off_the_limit]
    if best := max(clear, key=lambda row: (row.interval or [0])[0] or 0, default=None):
        yield (
            f"In the search, {best.title} scored {percent(best.accuracy)} on {best.n:,} questions, against "
            f"{percent(ship.accuracy)} for {ship.title}. {setting('goal', 'accuracy')} would test such a gain."
        )


def _on_the_saving(result: Result) -> str:
    if result.saving and result.decision and result.decision.reason in ("holds", "meets_floor"):
        return f"It is shown to be {bar(result)}: it {_evidence(result, result.saving)}."
    if result.misses_floor and not (result.losses or result.off_the_limit):
        likeliest = f" {_unproven(result)}" if result.likeliest_saving else ""
        return f"No prompt was shown to be {bar(result)}, not even this one.{likeliest}"
    return _unproven(result)


def _unproven(result: Result) -> str:
    if likeliest := result.likeliest_saving:
        title, cost = _title(result, likeliest.name), plain(change(likeliest.cost))
        is_out = likeliest.more_questions is None and (likeliest.interval[1] or 0) < 0
        return (
            f"No saving was proven. The {'best that was tested' if is_out else 'likeliest'} is {title} (cost {cost}), "
            f"but it is not shown to be {bar(result)}: it {_evidence(result, likeliest)}."
        )
    if result.off_the_limit:
        return "No saving ships."
    return "No saving was proven." if result.losses else "No saving was found: no prompt that costs less was in reach."


def _evidence(result: Result, saving: SavingRow) -> str:
    if result.settings.min_accuracy is None or (own := saving.score) is None:
        return _scored(result, saving, saving.confidence)
    interval = score_interval(own.interval, saving.confidence)
    return f"scored {own.accuracy:.1%} on {own.n} {result.test_kind} questions ({interval})"


def _hidden_losses(result: Result) -> Iterator[str]:
    for name in dict.fromkeys(loss.name for loss in result.losses):
        surest, prompt = next(loss for loss in result.losses if loss.name == name), result.prompt(name)
        outcome = "ships, but" if prompt is result.shipped else "does not ship, as"
        yield f"{prompt.title[0].upper()}{prompt.title[1:]} {outcome} its mean hides a loss. {surest.sentence}"
        if surest.aspect == "unlabelled_field" and not result.task.is_logged:
            yield "To have a field graded instead, give the sheet a column of its name."


def _reason(result: Result, decision: DecisionRow, ship: str) -> Iterator[str]:
    # The summary has said why a saving ships, and why a prompt with a hidden loss does not.
    if result.claim == "saving" or (decision.reason == "unbeaten" and result.off_the_limit):
        return
    if decision.reason == "unbeaten" and not result.settings.protects_baseline:
        yield "The baseline is the best bet too: the replies as a whole favour no other prompt."
    elif decision.reason == "unbeaten" and not result.losses:
        yield f"Nothing was shown to beat {ship}, or to cost less and hold."
    elif result.incumbent and decision.against != result.incumbent.name:
        against, scored = _title(result, decision.against), _scored(result, decision, decision.confidence)
        yield f"Against {against}, the prompt to ship {scored}."


def _savings_not_shown(result: Result, decision: DecisionRow, ship: str) -> Iterator[str]:
    assert result.recommendation
    settings = result.settings
    if result.claim == "gain" and decision.reason != "holds" and settings.search and settings.protects_baseline:
        losers = {*(loss.name for loss in result.losses), *result.off_the_limit}
        margin = f"within {result.recommendation.tolerance:g} points of {ship}"
        if tested := ", ".join(_title(result, name) for name in decision.cheaper if name not in losers):
            yield f"The data cannot show that a cheaper prompt is {margin} (tested: {tested})."
        elif not decision.cheaper:
            yield f"No cheaper prompt was tested on the {result.test_kind} questions."


def _alone(result: Result, test: HoldoutRow) -> Iterator[str]:
    if length := test.length:
        scored = _scored(result, length, test.confidence)
        yield f"Length alone: against {_title(result, test.name)}, {_title(result, length.name)} {scored}."
    if test.crossing and result.incumbent and result.base:
        dials = result.settings.crossed
        first, chosen = (
            " and ".join(str(row.dials[dial]) for dial in dials) for row in (result.incumbent, result.base)
        )
        scored = _scored(result, test.crossing, test.confidence)
        yield f"{' and '.join(dials).replace('_', ' ').capitalize()} alone: against {first}, {chosen} {scored}."


def _nearly_all_wrong(wrong: WrongRepliesRow) -> str:
    read = "no answer could be read" if wrong.answer is None else f'its answer was read as "{wrong.answer}"'
    if wrong.outcome == "truncated":
        read = "it was cut off at the token limit"
        if wrong.reasoning_tokens:
            read += f", after {wrong.reasoning_tokens:,} tokens of thinking; raise {setting('max_tokens')}"
    gold, to_check = f"Gold answer: {wrong.gold}\n", "the gold answers"
    if not wrong.gold:
        gold, to_check = "", "the scorer"
    return (
        f"{wrong.right} of the first {wrong.replies} replies were right, so the sweep stopped before spending more.\n"
        f"Question: {wrong.question}\n{gold}Reply ({read}): {wrong.reply}\n"
        f"Check {to_check} and how replies are read. If the task is just this hard, run the same sweep again."
    )


def _tested(result: Result, test: HoldoutRow) -> str:
    return _scored(result, test, test.confidence)


def _scored(result: Result, row: GainRow, level: float) -> str:
    return f"scored {gain_on(f'{row.n} {result.test_kind} questions', row.gain, row.interval, level)}"


def _title(result: Result, name: str | None) -> str:
    assert name is not None
    return result.prompt(name).title
