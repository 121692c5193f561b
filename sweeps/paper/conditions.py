"""Writing the prompts that one cell's experiments compare."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from programs.auto_cot import TooFewDemos
from stepdial.demos import Demo
from stepdial.errors import BadInput
from strategies.corruptions.change import Change
from strategies.writing import NothingWritten
from sweeps.paper.ablation import Ablation
from sweeps.paper.experiments import Condition
from sweeps.space.prompts import Prompt, PromptBook

MILD_COMPRESSION = 0.75


@dataclass(frozen=True)
class WrittenCondition:
    prompt: Prompt
    steps: int | None = None
    changes: Sequence[Change] = ()


def write_conditions(
    conditions: Mapping[str, Condition],
    book_of: Callable[[str], PromptBook],
    lengths: Mapping[str, int | None],
    ablation: Ablation,
    warnings: list[str],
) -> dict[str, WrittenCondition]:
    """`lengths` has the sweep's "best" and "best added". What cannot be written is left out, with a warning."""
    written, without_auto = {}, False
    for name, condition in conditions.items():
        if without_auto and condition.demos == "auto":
            continue
        try:
            book = book_of(condition.demos or "manual")
        except (TooFewDemos, BadInput) as error:
            if condition.demos != "auto":
                raise
            without_auto = True
            warnings.append(f"The Auto-CoT prompts are left out. {error}")
            continue
        try:
            prompt = _prompt(name, condition, book, lengths)
        except NothingWritten as error:
            warnings.append(f'"{condition.label}" is left out. {error}')
            continue
        changes = ablation.changes[prompt.demos] if condition.change else ()
        if untouched := sum(not change.kind for change in changes):
            warnings.append(f'In "{condition.label}", {untouched} of {len(changes)} demos could not be changed.')
        if condition.length == "one step":
            warnings += _short_of_one_step(condition, prompt.demos, book.base)
        written[name] = WrittenCondition(prompt, _steps(condition, book, lengths) if condition.demos else None, changes)
    return written


def _steps(condition: Condition, book: PromptBook, lengths: Mapping[str, int | None]) -> int | None:
    merges = max(len(demo.steps) for demo in book.base) - 1
    return {"base": 0, "one step": -max(merges, 0), **lengths}[condition.length]


def _prompt(name: str, condition: Condition, book: PromptBook, lengths: Mapping[str, int | None]) -> Prompt:
    if (steps := _steps(condition, book, lengths)) is None:
        raise NothingWritten("The sweep could measure no length above 0.")
    prompt, _ = book.enter(condition.candidate(name, steps))
    if condition.length == "one step" and prompt is book.baseline:
        raise NothingWritten("The demos have no steps that could be merged.")
    return prompt


def _short_of_one_step(condition: Condition, merged: Sequence[Demo], base: Sequence[Demo]) -> Iterator[str]:
    if left := sum(len(demo.steps) > 1 for demo in merged):
        yield f'In "{condition.label}", {left} of {len(merged)} demos still have several steps.'
    kept = sum(len(demo.reasoning) for demo in merged) / sum(len(demo.reasoning) for demo in base)
    if kept > MILD_COMPRESSION:
        yield (
            f'"{condition.label}" keeps {kept:.0%} of the reasoning\'s characters, so it tests fewer sentences '
            "more than shorter reasoning. A strong --writer may compress further."
        )
