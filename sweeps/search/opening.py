"""What a search's opening settles: the demos and the setting that the other dials are turned on, and the baseline."""

from collections.abc import Sequence

from programs.references import ZERO_SHOT_COT
from sweeps.findings.findings import Findings
from sweeps.planning.plan import Plan
from sweeps.space.candidate import Candidate
from sweeps.space.dials.reference import reference
from sweeps.space.prompts import Prompt, PromptBook

# The most questions that each prompt is asked in the opening.
OPENING = 48


def has_a_choice(plan: Plan, book: PromptBook) -> bool:
    """Whether the prompts that are written so far leave anything for an opening to settle."""
    has_other_demos = any(prompt.role == "variant" for prompt in book.prompts)
    return plan.picks_baseline or has_other_demos or (len(book.controls) > 1 and not plan.crosses_lengths)


def opening_depth(plan: Plan, openers: int) -> int:
    """The questions for each prompt: not much more than its share, and no more than half the race's calls in all."""
    return max(min(plan.search, OPENING, 3 * plan.share // 2, plan.share * plan.entrants // (2 * openers)), 1)


def leading_start(findings: Findings, plan: Plan) -> Candidate:
    """The set of demos that leads, at the setting that leads. Each is chosen with the other as the baseline has it."""
    book, cards = findings.book, findings.search_cards()
    assert book is not None

    def leader(usual: Prompt, others: Sequence[Prompt]) -> Candidate:
        quick = [prompt for prompt in others if not findings.is_plainly_slow(prompt)]
        own = {prompt.name: cards[prompt.name] for prompt in (usual, *quick) if prompt.name in cards}
        is_measured = usual.name in own and own[usual.name].scores
        return book.named(findings.goal.leader(own, usual.name, plan.holdout) if is_measured else usual.name).candidate

    base = book.enter(Candidate())[0]
    demos = leader(base, [prompt for prompt in book.prompts if prompt.role == "variant"]) if book.base else Candidate()
    setting = book.dials.controls[0] if plan.crosses_lengths else leader(book.baseline, book.controls)
    return demos | book.dials.control_of(setting)


def better_baseline(findings: Findings) -> Candidate:
    """Whichever of the base demos and "step by step" has done better on the questions that both were asked.

    One that is plainly too slow gives way to one that is not.
    """
    assert findings.book is not None
    candidates, cards = (Candidate(), reference(ZERO_SHOT_COT)), findings.search_cards()
    base, step_by_step = (cards.get(findings.book.enter(each)[0].name) for each in candidates)
    if base and step_by_step and base.is_plainly_slow != step_by_step.is_plainly_slow:
        return candidates[base.is_plainly_slow]
    return candidates[bool(base and step_by_step and step_by_step.gain_over(base).value > 0)]
