"""The plan in words, shown before any call is made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeps.models import Models
from sweeps.planning.forecast import Load
from sweeps.planning.plan import Caps, Plan
from sweeps.statistics import detectable_gain
from sweeps.subject import Subject
from sweeps.wording import dollars, power_sentence


@dataclass(frozen=True)
class PlanSummary:
    lines: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]
    seconds_a_call: float


def brief(
    subject: Subject,
    models: Models,
    plan: Plan,
    load: Load,
    caps: Caps,
    repeats: int,
    folder: Path,
    notes: Sequence[str],
) -> PlanSummary:
    making = f"by Auto-CoT, from {len(subject.splits.to_draft)} questions" if subject.auto_cot else "to be drafted"
    demos = len(subject.splits.demos) or f"{subject.splits.wanted_demos} {making}"
    prompts = ["lengths " + " ".join(f"{length:+d}" if length else "0" for length in plan.lengths)]
    prompts += [f"each at {plan.efforts} reasoning efforts"] if plan.efforts > 1 else []
    prompts += [f"{plan.mixes} strategy mixes"] if plan.mixes else []
    prompts += [f"references: {', '.join(plan.references)}"] if plan.references else []
    how = "every length on all" if plan.share >= plan.search else f"a race, about {plan.share} a length"
    lines = {
        "Task": f"{subject.name} (answers: {subject.kind}; demos: {demos})",
        "Model": models.model.description,
        "Writer": models.writer.name if models.writer else "template (no calls)",
        "Prompts": "; ".join(prompts),
        "Questions": f"{plan.search} for the search ({how}), {plan.holdout} held out"
        + (f", {repeats} samples each" if repeats > 1 else ""),
        "Expected": ", ".join(expected([models], load, is_bound=bool(subject.splits.demos) and not models.writer)),
        "Caps": ", ".join(caps_in_words(caps)),
        "Power": power_sentence(plan.holdout, detectable_gain(plan.holdout)),
        "Folder": str(folder),
    }
    return PlanSummary(
        tuple((label, text) for label, text in lines.items() if text), tuple(notes), load.seconds / load.calls
    )


def expected(lineups: Sequence[Models], load: Load, *, is_bound: bool) -> Iterator[str]:
    """The calls are no bound where a model writes, as the tries that a step or a draft takes are not known."""
    yield f"{'up to' if is_bound else 'about'} {load.calls:,.0f} calls"
    yield f"about {round(load.prompt_tokens, -2):,.0f} prompt and {round(load.reply_tokens, -2):,.0f} reply tokens"
    if any(model.price is None for models in lineups for model in models.all if not model.embedded):
        yield "cost unknown (give --price IN,OUT in dollars a million tokens)"
    else:
        yield f"about {dollars(load.cost)}" if load.cost else "no cost"
    if load.seconds:
        minutes = max(round(load.seconds / 60), 1)
        yield f"about {minutes} minute{'s' * (minutes > 1)}"


def caps_in_words(caps: Caps) -> Iterator[str]:
    if caps.calls is not None:
        yield f"{caps.calls:,} calls"
    if caps.cost is not None:
        yield dollars(caps.cost)
    if caps.minutes is not None:
        yield f"{caps.minutes:g} minutes"


def cuts(wished: Plan, plan: Plan) -> str:
    """What the budget took from the plan."""
    lost = []
    if plan.lengths != wished.lengths:
        lost.append(f"{len(plan.lengths)} of the {len(wished.lengths)} lengths")
    if plan.mixes != wished.mixes:
        lost.append(f"{plan.mixes or 'no'} strategy mixes")
    if plan.references != wished.references:
        lost.append(f"{len(plan.references)} of the {len(wished.references)} references")
    if plan.share != wished.share:
        lost.append(f"{plan.share} search questions a length instead of {wished.share}")
    if plan.holdout != wished.holdout:
        lost.append(f"{plan.holdout} held-out questions instead of {wished.holdout}")
    return ", ".join(lost)
