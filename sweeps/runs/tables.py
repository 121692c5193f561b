"""The rows of `result.json`, `answers.jsonl` and `prompts.jsonl`. docs/formats.md describes each field."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

from programs.saving import program_state
from stepdial.demos import BASE, MERGED, Demo
from stepdial.models.prices import Price
from sweeps.candidates.prompts import Prompt
from sweeps.scoring.costs import dollars_a_question
from sweeps.scoring.evaluation import Scoreboard
from sweeps.statistics import Estimate, accuracy, strategy_effects

Row = dict[str, Any]


def identity_row(prompt: Prompt) -> Row:
    return {
        "name": prompt.name,
        "trial": prompt.trial,
        "steps": prompt.recipe.steps if prompt.recipe else None,
        "strategies": list(prompt.recipe.strategies) if prompt.recipe else [],
        "reasoning_effort": prompt.effort,
    }


def prompt_row(
    prompt: Prompt, base: Sequence[Demo], search: Scoreboard, holdout: Scoreboard, price: Price | None
) -> Row:
    held_out = measures(prompt, holdout, price) if holdout.replies(prompt) else None
    return {
        **identity_row(prompt),
        "role": "reference" if prompt.recipe is None else "length" if prompt.on_curve else "mix",
        "ruled_out": prompt.ruled_out,
        "demo_steps": rounded(mean_steps(prompt.demos)),
        "steps_reached": rounded(mean_steps(prompt.demos) - mean_steps(base)) if prompt.recipe else None,
        **measures(prompt, search, price),
        "holdout": held_out,
    }


def measures(prompt: Prompt, board: Scoreboard, price: Price | None) -> Row:
    replies = [] if prompt.ruled_out else board.replies(prompt)
    estimate = accuracy([] if prompt.ruled_out else list(board.fair_scores(prompt).values()))
    outcomes = Counter(graded.outcome for _, _, graded in board.rows(prompt))
    listed, billed = dollars_a_question(replies, price), [r.cost for r in replies if r.cost is not None]
    written: dict[int, list[int]] = {}
    for question, _, graded in board.rows(prompt):
        if replies and graded.outcome != "failed":
            written.setdefault(question, []).append(graded.steps_written)
    steps_written, steps_interval = _mean_with_interval([fmean(counts) for counts in written.values()])
    return {
        "n": estimate.n,
        "accuracy": rounded(estimate.value),
        "interval": interval(estimate),
        "replies": len(replies),
        **{outcome: outcomes[outcome] for outcome in ("unreadable", "truncated", "failed")},
        **{
            count: rounded(fmean(getattr(reply, count) for reply in replies), 1) if replies else None
            for count in ("prompt_tokens", "reply_tokens", "reasoning_tokens")
        },
        "steps_written": steps_written,
        "steps_written_interval": steps_interval,
        "cost_per_1000": None if listed is None else round(1000 * listed, 6),
        "cost_per_1000_as_billed": round(1000 * fmean(billed), 6) if billed else None,
    }


def effect_rows(prompts: Sequence[Prompt], baseline: Prompt, search: Scoreboard) -> list[Row]:
    """Only prompts that add steps at the baseline's effort, so that nothing else is put down to a strategy."""
    comparable = [
        prompt
        for prompt in prompts
        if prompt.recipe and prompt.recipe.steps >= 0 and prompt.effort == baseline.effort and not prompt.ruled_out
    ]
    rows = [(_added(prompt.demos, baseline.demos), search.fair_scores(prompt)) for prompt in comparable]
    return [
        {"strategy": name, "n": effect.n, "gain": rounded(effect.value), "interval": interval(effect)}
        for name, effect in strategy_effects(rows).items()
    ]


def graded_rows(prompts: Sequence[Prompt], boards: Sequence[Scoreboard]) -> Iterator[Row]:
    for board in boards:
        for prompt in prompts:
            for place, repeat, graded in board.rows(prompt):
                question = board.questions[place]
                yield {
                    "phase": board.phase,
                    "prompt": prompt.name,
                    "trial": prompt.trial,
                    "steps": prompt.recipe.steps if prompt.recipe else None,
                    "question_id": question.id,
                    "question": question.text,
                    "gold": question.answer,
                    "repeat": repeat,
                    "picked": (prompt, place) in board.picked,
                    **{name: getattr(graded, name) for name in _GRADED_FIELDS},
                }


_GRADED_FIELDS = (
    *("outcome", "score", "answer", "reply", "failure", "steps_written"),
    *("prompt_tokens", "cached_tokens", "reply_tokens", "reasoning_tokens", "cost"),
)


def saved_prompt_row(prompt: Prompt) -> Row:
    return {
        **identity_row(prompt),
        "demos": [demo_row(demo) for demo in prompt.demos],
        "request": prompt.request,
        "program": program_state(prompt.program),
    }


def demo_row(demo: Demo) -> Row:
    steps = [{"text": step.text, "origin": step.origin} for step in demo.steps]
    return {"question": demo.question, "steps": steps, "answer": demo.answer}


def interval(estimate: Estimate) -> list[float | None] | None:
    """No accuracy or gain lies beyond ±1, though a t interval on a few questions may."""
    return [rounded(max(estimate.low, -1)), rounded(min(estimate.high, 1))] if estimate.n else None


def _added(demos: Sequence[Demo], base: Sequence[Demo]) -> dict[str, float]:
    added = Counter(step.origin for demo in demos for step in demo.steps)
    added.subtract(step.origin for demo in base for step in demo.steps)
    return {name: count / len(demos) for name, count in added.items() if count > 0 and name not in (BASE, MERGED)}


def mean_steps(demos: Sequence[Demo]) -> float:
    return fmean(len(demo.steps) for demo in demos) if demos else 0.0


def _mean_with_interval(values: Sequence[float]) -> tuple[float | None, list[float] | None]:
    from scipy.special import stdtrit

    if len(values) < 2:
        return (values[0] if values else None), None
    mean, reach = fmean(values), float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return round(mean, 2), [round(max(mean - reach, 0), 2), round(mean + reach, 2)]


def rounded(value: float, places: int = 6) -> float | None:
    return round(float(value), places) if math.isfinite(value) else None
