"""The rows for each prompt and reply, in `result.json`, `answers.jsonl` and `prompts.jsonl`."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

from programs.adapter import choices_in
from programs.prompt_file.program import PromptFileProgram
from programs.saving import program_state
from stepdial.demos import Demo
from stepdial.models.thinking import EFFORTS
from stepdial.tasks import Question
from sweeps.evaluate.costs import ServingCost
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.findings.findings import Findings
from sweeps.goals.latency import latency_of
from sweeps.runs.result import IdentityRow, Interval, MeasuresRow, PromptRow
from sweeps.space.dial_set import DialSet
from sweeps.space.prompts import Prompt, mean_steps
from sweeps.statistics import Estimate

Row = dict[str, Any]


def identity_fields(prompt: Prompt, dials: DialSet) -> Row:
    thinking = prompt.candidate.get("thinking")
    return {
        "name": prompt.name,
        "trial": prompt.trial,
        "steps": _steps(prompt),
        "strategies": list(dials.mix.used_by(prompt.candidate)),
        "reasoning_effort": thinking if thinking in EFFORTS else None,
        "dials": dict(prompt.candidate),
    }


def best_row(findings: Findings) -> IdentityRow | None:
    """The search's winner. Its `steps` is always a number: 0 for a prompt that adds none."""
    if not (findings.book and findings.ranked):
        return None
    best = findings.ranked[0]
    return IdentityRow.model_validate(identity_fields(best, findings.book.dials) | {"steps": best.steps})


def prompt_rows(findings: Findings) -> list[PromptRow]:
    if (book := findings.book) is None:
        return []
    holdout, cost_of, base_steps = findings.holdout, findings.cost_of, mean_steps(book.anchor_demos)
    return [
        PromptRow(
            **identity_fields(prompt, book.dials),
            role=prompt.role,
            title=prompt.title,
            ruled_out=prompt.ruled_out,
            demo_steps=rounded(mean_steps(prompt.demos)),
            steps_reached=rounded(mean_steps(prompt.demos) - base_steps) if prompt.role in ("length", "mix") else None,
            **_measures(prompt, findings.search, cost_of),
            holdout=MeasuresRow(**_measures(prompt, holdout, cost_of)) if holdout.replies(prompt) else None,
        )
        for prompt in findings.prompts
    ]


def _measures(prompt: Prompt, board: Scoreboard, cost_of: ServingCost) -> Row:
    replies = [] if prompt.ruled_out else board.replies(prompt)
    estimate = board.accuracy({} if prompt.ruled_out else board.fair_scores(prompt))
    outcomes = Counter(graded.outcome for _, _, graded in board.rows(prompt))
    cost = fmean(costs) if replies and (costs := cost_of(prompt, board)) else None
    # A free model's cost is in tokens, and its dollars are 0.
    dollars = cost if cost_of.unit == "dollars" else 0.0 if replies and prompt.model.price else None
    by_question = board.by_question(prompt).values() if replies else ()
    steps_written, steps_interval = _mean_with_interval([fmean(r.steps_written for r in own) for own in by_question])
    latency = latency_of([reply.seconds for reply in replies])
    return {
        "n": estimate.n,
        "accuracy": rounded(estimate.value),
        "interval": interval(estimate),
        "replies": len(replies),
        **{outcome: outcomes[outcome] for outcome in ("unreadable", "truncated", "failed")},
        **{
            count: rounded(fmean(getattr(reply, count) for reply in replies)) if replies else None
            for count in ("prompt_tokens", "reply_tokens", "reasoning_tokens")
        },
        "steps_written": steps_written,
        "steps_written_interval": steps_interval,
        "cost_per_1000": dollars and round(1000 * dollars, 6),
        "serving_cost": cost and round(cost, 9),
        "median_seconds": latency and latency.median,
        "p95_seconds": latency and latency.p95,
    }


def gain_fields(gain: Estimate) -> Row:
    return {"n": gain.n, "gain": rounded(gain.value), "interval": interval(gain)}


def graded_rows(prompts: Sequence[Prompt], boards: Sequence[Scoreboard]) -> Iterator[Row]:
    for board in boards:
        for prompt in prompts:
            wrong = board.counted_as_wrong(prompt)
            for place, repeat, graded in board.rows(prompt):
                question = board.questions[place]
                yield {
                    "phase": board.phase,
                    "prompt": prompt.name,
                    "trial": prompt.trial,
                    "steps": _steps(prompt),
                    "question_id": question.id,
                    "question": question.text,
                    **_inputs(prompt, question),
                    "gold": question.answer,
                    **_to_grade_again(question),
                    **({"group": question.group} if question.group else {}),
                    "repeat": repeat,
                    "picked": (prompt, place) in board.picked,
                    **({"counts_as_wrong": True} if (place, repeat) in wrong else {}),
                    **{name: getattr(graded, name) for name in _GRADED_FIELDS},
                }


def _to_grade_again(question: Question) -> Row:
    """The aliases and choices of a question, where its text and gold answer do not give them."""
    aliases = {"aliases": list(question.aliases)} if question.aliases else {}
    is_apart = question.choices and question.choices != choices_in(question.text)
    return aliases | ({"choices": dict(question.choices or {})} if is_apart else {})


def _inputs(prompt: Prompt, question: Question) -> Row:
    """The values of a prompt file's variables, which cannot be told apart in the question's text."""
    return {"inputs": prompt.program.values(question)} if isinstance(prompt.program, PromptFileProgram) else {}


_GRADED_FIELDS = (
    *("outcome", "score", "answer", "reply", "failure", "steps_written"),
    *("prompt_tokens", "cached_tokens", "reply_tokens", "reasoning_tokens", "cost", "seconds"),
)


def saved_prompt_rows(findings: Findings) -> Iterator[Row]:
    for prompt in findings.prompts:
        assert findings.book is not None
        yield {
            **identity_fields(prompt, findings.book.dials),
            "demos": [demo_row(demo) for demo in prompt.demos],
            "request": prompt.request,
            "program": program_state(prompt.program),
        }


def demo_row(demo: Demo) -> Row:
    steps = [{"text": step.text, "origin": step.origin} for step in demo.steps]
    written = {"rationale": demo.text.removesuffix(demo.closing)} if demo.reply else {}
    return {"question": demo.question, "steps": steps, "answer": demo.answer, **written}


def interval(estimate: Estimate) -> Interval | None:
    """The interval to store, cut at ±1: no accuracy or gain lies beyond, though a t interval on a few questions may."""
    return (rounded(max(estimate.low, -1)), rounded(min(estimate.high, 1))) if estimate.n else None


def _steps(prompt: Prompt) -> int | None:
    return None if prompt.role == "reference" else prompt.steps


def _mean_with_interval(values: Sequence[float]) -> tuple[float | None, list[float] | None]:
    from scipy.special import stdtrit

    if len(values) < 2:
        return (values[0] if values else None), None
    mean, reach = fmean(values), float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return round(mean, 6), [round(max(mean - reach, 0), 6), round(mean + reach, 6)]


def rounded(value: float, places: int = 6) -> float | None:
    return round(float(value), places) if math.isfinite(value) else None
