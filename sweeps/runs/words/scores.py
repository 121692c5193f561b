"""Sentences on hidden losses, on what stands in for labels, and on what the costs assume."""

from collections.abc import Iterator

from stepdial.errors import setting
from stepdial.tasks.wording import counted, quoted
from sweeps.goals.scorecard import ALL_FIELDS, OTHERS
from sweeps.runs.result import AgreementRow, LossRow, Result, SavingRow
from sweeps.wording import confidence, gain, gain_on, gain_range, percent, plain, score_interval

LABEL_COLUMN = "right_answer"

_IS_THE_BAR = (
    " That is the bar, not 100%. A prompt that agrees more often than that answers differently too, so a gap either "
    "way counts as a loss."
)


def loss(result: Result, row: LossRow) -> str:
    """The sentence that says where a finalist loses. It follows one that names the finalist."""
    field = "the fields taken together" if row.value == ALL_FIELDS else f"the field {quoted(row.value)}"
    value = "one of the rarest" if row.value == OTHERS else quoted(row.value)
    what = {
        "group": f"It loses where {result.task.by} is {value},",
        "class": f"It loses where the answer is {value},",
        "share": f"It changes how often the answer is {value},",
        "steadiness": "It answers differently from the baseline: its agreement with itself goes",
        "field": f"It loses on {field},",
        "unlabelled_field": f"It changes {field}, where agreement with the baseline goes",
    }[row.aspect]
    # A shift either way is scored as a loss, but is told here as it was measured.
    rose = (row.after or 0) > (row.before or 0)
    ends = [end and -end for end in reversed(row.interval)] if rose else row.interval
    return (
        f"{what} from {percent(row.before)} to {percent(row.after)} on {row.n} held-out questions "
        f"({confidence(row.confidence)} interval {plain(gain_range(ends))} points)."
    )


def agreement(result: Result, row: AgreementRow) -> Iterator[str]:
    if row.with_itself is not None:
        agrees = "samples, and agrees with itself"
        if result.task.is_logged:
            agrees = "was asked afresh, and agrees with its logged replies"
        yield (
            f"The baseline {agrees} on {row.with_itself:.1%} of {row.scored} held-out questions "
            f"({score_interval(row.with_itself_interval)})." + _IS_THE_BAR * (row.with_itself < 1)
        )
    if result.task.is_logged and result.settings.search:
        yield "In the search, the baseline's replies are the logged ones, so its 100% there is no measurement."
    if row.unscored:
        questions = counted(row.unscored, "held-out question")
        yield f"The baseline gave no readable answer to {questions}, where none is scored."
    yield from true_gains(result)


def true_gains(result: Result, only: SavingRow | None = None) -> Iterator[str]:
    """The gains by the labels that a run with none was given afterwards: those of all finalists, or of `only` one."""
    if not (result.agreement and result.decision):
        return
    level = result.decision.confidence
    for true in (each for each in result.agreement.true_gains if only is None or each.name == only.name):
        found = gain_on(f"{true.n} questions", true.gain, true.interval, level)
        if true.unlabelled:
            found = plain(
                f"at least {gain(true.gain)} points on {true.n} questions ({confidence(level)} interval from "
                f"{gain(true.interval[0])}), with {counted(true.unlabelled, 'unlabelled row')} counted against it"
            )
        yield f"By your labels, the true gain of {result.prompt(true.name).title} over the baseline is {found}."


def win_rate(result: Result) -> Iterator[str]:
    """What the measure means, and what the baseline's own win rate is of."""
    if result.measure != "win rate" or not result.recommendation:
        return
    references, bar = "the baseline's", "A baseline that samples is asked again and judged too"
    if result.task.is_logged:
        references, bar = "the logged one", "The baseline was asked afresh and judged against its logged replies"
    yield f"The judge compared each reply with {references}, in both orders. {bar}, and its win rate is the bar."


def cost_basis(result: Result) -> str | None:
    if (costs := result.costs) is None:
        return None
    if costs.unit == "tokens" and result.model.in_process:
        return "Cost is the tokens of the question and the reply, as the demos are read only once."
    told, per_month = [], result.settings.per_month
    if costs.unit == "tokens":
        told.append(f"With no {setting('price')} to go by, cost is the tokens that the model reads afresh or writes.")
    if not costs.comparable:
        told.append("Another model's tokens cannot be set against those, so none counts as a saving.")
    if per_month is None:
        told.append(f"Costs are for a cold prompt cache. If your traffic keeps one warm, give {setting('per_month')}.")
    elif costs.cache_hit_rate:
        told.append(
            f"Costs are for a warm prompt cache: at {per_month:,} questions a month, {costs.cache_hit_rate:.0%} of the "
            "calls find in it whatever the provider caches of the prompt."
        )
    else:
        told.append(f"Costs are for a cold prompt cache, as {per_month:,} questions a month keep none warm.")
    return " ".join(told)
