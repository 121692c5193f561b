"""The plan in words, shown before any call is made."""

from collections.abc import Iterator, Sequence

from stepdial.errors import setting
from stepdial.models.model import Model
from sweeps.evaluate.scorer import Measure
from sweeps.evaluate.task import EvalTask
from sweeps.goals.cheapest import level_for_look
from sweeps.models import Models
from sweeps.planning.budget import Caps
from sweeps.planning.fitting import WORTH_A_TEST
from sweeps.planning.forecast import Load
from sweeps.planning.plan import Plan
from sweeps.planning.sizing import Sizing
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial_set import DialSet
from sweeps.statistics import alpha_for_look, detectable_gain, provable_tolerance
from sweeps.wording import at_least, dollars, power_sentence, what_a_win_rate_allows

_BETTER_OF_TWO = 'the base demos or zero-shot CoT ("step by step"), whichever does better in the search'
_STRICTER = "This run has been tested before, so a new test is stricter. "


def sweep_lines(
    task: EvalTask, settings: Settings, models: Models, dials: DialSet, sizing: Sizing, baseline: Candidate, look: int
) -> dict[str, str]:
    """What one sweep will do, by the label of each line. A new test would be the run's `look`-th."""
    plan, repeats = sizing.plan, settings.repeats
    how = "every prompt on all" if plan.share >= plan.search else f"a race, about {plan.share} a prompt"
    is_bound = not (models.writer or sizing.drafts)
    compared = [] if settings.contenders is None else [*settings.contenders, baseline]
    power = _power(settings, plan.holdout, task.measure, look)
    return {
        "Task": _task_line(task),
        "Goal": _goal(settings, task.measure),
        "Model": "; ".join(model.description for model in models.tested),
        "Writer": models.writer.name if models.writer else "template (no calls)",
        "Prompts": " against ".join(map(dials.label, compared)) or "; ".join(_prompts(plan, dials)),
        "Baseline": _BETTER_OF_TWO * plan.picks_baseline,
        "Questions": f"{plan.search} for the search ({how}), " * (not compared)
        + f"up to {plan.holdout} held out"
        + f", {plan.drafts} for the model's own replies" * bool(plan.drafts)
        + (f", {repeats} samples each" if repeats > 1 else ""),
        **totals(models.all, sizing.load, sizing.caps, is_bound=is_bound),
        "Power": _STRICTER + power if power and look > 1 else power,
    }


def totals(models: Sequence[Model], load: Load, caps: Caps, *, is_bound: bool) -> dict[str, str]:
    """The lines on what is expected and what is allowed. The calls are no bound where a model writes demos."""
    return {"Expected": ", ".join(_expected(models, load, is_bound)), "Caps": ", ".join(_caps(caps))}


def _task_line(task: EvalTask) -> str:
    splits = task.splits
    making = f"by Auto-CoT, from {len(splits.to_draft)} questions" if task.auto_cot else "to be drafted"
    demos = f"{splits.wanted_demos} {making}" if splits.to_draft and not splits.demos else len(splits.demos)
    kind = f"{task.kind}, scored by {task.scorer.name}" if task.scorer.name else task.kind
    return f"{task.name} (answers: {kind}; demos: {demos})"


def _goal(settings: Settings, measure: Measure) -> str:
    if settings.policy.claim == "gain":
        return f"the best bet for {measure}, and whether its gain is shown" * settings.policy.bets
    if settings.min_accuracy is not None:
        return f"the least cost that is shown to be {at_least(settings.min_accuracy, measure)}"
    return f"the least cost that is shown to be within {settings.tolerance:g} points of the baseline"


def _power(settings: Settings, holdout: int, measure: Measure, look: int) -> str:
    if settings.policy.bets and holdout < WORTH_A_TEST:
        return f"{holdout} held-out questions can show only a large gain. They count toward the choice of the best bet."
    if settings.policy.claim == "gain":
        return power_sentence(holdout, detectable_gain(holdout, alpha=alpha_for_look(look)))
    if settings.min_accuracy is not None:
        return ""
    disagreement, assumed = 0.1, "it differs from the baseline on one question in ten"
    if measure == "win rate":
        # Half of each side's scores are then half a point from a tie.
        disagreement, assumed = 0.25, "the judge finds half the pairs of replies tied"
    provable = 100 * provable_tolerance(holdout, disagreement=disagreement, alpha=2 * level_for_look(look))
    enough = (
        ""
        if provable <= settings.tolerance
        else f" Your {setting('tolerance')} of {settings.tolerance:g} may need more."
    )
    return (
        f"{holdout} held-out questions prove an equally good prompt to be within {provable:.1f} points four times in "
        f"five, if {assumed}.{enough}"
    )


def _prompts(plan: Plan, dials: DialSet) -> Iterator[str]:
    yield "lengths " + " ".join(f"{length:+d}" if length else "0" for length in plan.lengths)
    where = "each at" if plan.crosses_lengths else "at the best of"
    for dial in dials.crossed:
        if len(dial.values) > 1:
            yield f"{where} {dial.name.replace('_', ' ')} {', '.join(dial.values)}"
    yield from map(dials.label, plan.variants)
    if plan.proposals:
        yield f"up to {plan.proposals} more that the sampler proposes"
    if plan.references:
        yield f"references: {', '.join(plan.references)}"


def about_the_references(task: EvalTask, settings: Settings) -> Iterator[str]:
    """What stands in for the labels, and what a log saves."""
    if task.gold == "reference":
        if task.measure == "agreement":
            how = "a prompt is scored by how often it agrees with the baseline."
            no_gain = "No prompt can beat the baseline at that"
        else:
            how = "the judge compares each reply with the baseline's, in both orders. "
            how += what_a_win_rate_allows(settings.tolerance)
            no_gain = "A judge's taste proves no gain"
        yield f"With no labels, {how}" + f" {no_gain}, so the goal is cheapest." * (settings.policy.claim == "gain")
    if task.logged:
        yield "The search takes the baseline's replies from the log. The held-out test asks it afresh, for the bar."


def about_the_size(sizing: Sizing) -> Iterator[str]:
    """What the caps, or the aim of a short run, took from the plan."""
    load = sizing.load
    if not sizing.affordable:
        reserved = f"{dollars(sizing.reservation)} that a call must reserve at this {setting('max_tokens')}"
        cost = f" and about {dollars(load.cost)}, besides the {reserved}" if load.cost else ""
        yield f"The caps are too low: the smallest sweep needs {load.calls:.0f} calls{cost}."
    elif sizing.was_cut:
        reason = f"take about {sizing.aimed_minutes:g} minutes" if sizing.aimed_minutes else "stay within the caps"
        yield f"To {reason}, the plan has {_cuts(sizing.wished, sizing.plan)}."


def _expected(models: Sequence[Model], load: Load, is_bound: bool) -> Iterator[str]:
    yield f"{'up to' if is_bound else 'about'} {load.calls:,.0f} calls"
    yield f"about {round(load.prompt_tokens, -2):,.0f} prompt and {round(load.reply_tokens, -2):,.0f} reply tokens"
    if load.thinking_tokens:
        yield f"about {round(load.thinking_tokens, -2):,.0f} of those for thinking"
    if any(model.price is None for model in models):
        yield f"cost unknown (give {setting('price')} IN,OUT in dollars a million tokens)"
    else:
        yield f"about {dollars(load.cost)}" if load.cost else "no cost"
    if load.seconds:
        minutes = max(round(load.seconds / 60), 1)
        yield f"about {minutes} minute{'s' * (minutes > 1)}"


def _caps(caps: Caps) -> Iterator[str]:
    if caps.calls is not None:
        yield f"{caps.calls:,} calls"
    if caps.cost is not None:
        yield dollars(caps.cost)
    if caps.minutes is not None:
        yield f"{caps.minutes:g} minutes"


def _cuts(wished: Plan, plan: Plan) -> str:
    lost = []
    if plan.lengths != wished.lengths:
        lost.append(f"{len(plan.lengths)} of the {len(wished.lengths)} lengths")
    if plan.variants != wished.variants:
        lost.append(f"{len(plan.variants)} of the {len(wished.variants)} other prompts")
    if plan.proposals != wished.proposals:
        lost.append(f"{plan.proposals} of the {wished.proposals} proposals")
    if plan.references != wished.references:
        lost.append(f"{len(plan.references)} of the {len(wished.references)} references")
    if plan.share != wished.share:
        lost.append(f"{plan.share} search questions a prompt instead of {wished.share}")
    if plan.holdout != wished.holdout:
        lost.append(f"{plan.holdout} held-out questions instead of {wished.holdout}")
    return ", ".join(lost) or "fewer finalists"
