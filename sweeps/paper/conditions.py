"""Writing the prompts that one cell's experiments compare."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dspy
from dspy.lm15 import Request

from programs.auto_cot import TooFewDemos
from programs.triggers import read_triggered
from programs.zero_shot import MustThinkMoreSteps, ZeroShot, ZeroShotCoT
from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.models.model import Model
from stepdial.tasks import Question
from strategies import AlterQuestion, Filler, WrongStep
from strategies.registry import resolve
from strategies.writing import NothingWritten
from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.candidates.task_subject import TaskSubject
from sweeps.models import Models
from sweeps.paper.cells import Cell
from sweeps.paper.experiments import Arm
from sweeps.settings import Settings
from sweeps.subject import Grade
from sweeps.watcher import Watcher

MILD_COMPRESSION = 0.75
_ZERO_SHOT = {"zero-shot": ZeroShot, "zero-shot-cot": ZeroShotCoT, "think-more": MustThinkMoreSteps}


@dataclass(frozen=True)
class Written:
    prompt: Prompt
    steps: int | None = None
    changes: Sequence[Any] = ()


class ZeroShotSubject(TaskSubject):
    """The zero-shot methods may make two calls, and their last reply only ends a sentence that the prompt began."""

    def __init__(self, like: TaskSubject, model: Model) -> None:
        vars(self).update(vars(like))
        self._continues_text = self.options(model, {})["layout"] == "text"

    def request_for(self, preview: Request, question: Question) -> None:
        return None

    def grade(self, question: Question, prediction: dspy.Prediction | None, reply: str) -> Grade:
        reader: Any = self.reader
        answer = read_triggered(reply, self.task.kind, self.choices(question), reader=reader)
        score, reasoning = self.score(question, answer), prediction.reasoning if prediction else ""
        shown = f"{reasoning}\n\n{reply}" if reasoning else None
        # A continuation, or a second call with its short limit, may ramble on after it has stated the answer.
        excused = answer and (self._continues_text or reasoning)
        cut_off = True if prediction and prediction.get("cut_off") else False if excused else None
        return Grade(answer, score, score, reasoning, shown, cut_off)


class ArmWriter:
    """`warnings` gathers the prompts that could not be written as they were meant."""

    def __init__(
        self, cell: Cell, settings: Settings, models: Models, swept: PromptBook | None, watcher: Watcher
    ) -> None:
        self._cell, self._settings, self._models, self._watcher = cell, settings, models, watcher
        self._books = {cell.swept: swept} if swept else {}
        self.warnings: list[str] = []

    def book(self, demos: str) -> PromptBook:
        subject = self._cell.subjects[demos]
        if subject not in self._books:
            base, wanted = subject.base_demos(self._models, self._watcher), subject.splits.wanted_demos
            if subject.auto_cot and len(base) < wanted:
                self.warnings.append(
                    f"Auto-CoT made {len(base)} of {wanted} demos: in the other clusters no rationale that was tried "
                    "passed its limits."
                )
            self._books[subject] = self._new_book(subject, base)
        return self._books[subject]

    def write_all(self, lengths: dict[str, int | None]) -> dict[str, Written]:
        """`lengths` has the sweep's "best" and "best added". A prompt that cannot be written is left out."""
        written, without_auto = {}, False
        for name, arm in self._cell.arms.items():
            if without_auto and arm.demos == "auto":
                continue
            try:
                if found := self._write(name, arm, lengths):
                    written[name] = found
            except (TooFewDemos, BadInput) as error:
                if arm.demos != "auto" or self._cell.subjects["auto"] in self._books:
                    raise
                without_auto = True
                self.warnings.append(f"The Auto-CoT prompts are left out. {error}")
            except NothingWritten as error:
                self.warnings.append(f'"{arm.label}" is left out. {error}')
        return written

    def _write(self, name: str, arm: Arm, lengths: dict[str, int | None]) -> Written | None:
        if arm.demos is None:
            subject, model = self._cell.subjects["manual"], self._models.model
            book = self._new_book(subject, ())
            program = _ZERO_SHOT[name](subject.task.kind, **subject.options(model, book.config))
            return Written(book.named(name, program))
        book = self.book(arm.demos)
        merges = max(len(demo.steps) for demo in book.base) - 1
        steps = {"base": 0, "one step": -max(merges, 0), **lengths}[arm.length]
        if steps is None:
            self.warnings.append(f'"{arm.label}" is left out: the sweep could measure no length above 0.')
            return None
        prompt = book.for_length(steps, book.efforts[0])[0]
        if arm.length == "one step" and prompt is book.baseline:
            self.warnings.append(f'"{arm.label}" is left out: the demos have no steps that could be merged.')
            return None
        if arm.length == "one step":
            self.warnings += _short_of_one_step(arm, prompt.demos, book.base)
        return self._changed(name, arm, book, prompt, steps) if arm.change else Written(prompt, steps)

    def _changed(self, name: str, arm: Arm, book: PromptBook, prompt: Prompt, steps: int) -> Written | None:
        engine, seed = self._models.model.embedded, self._settings.seed
        if arm.change == "filler":
            changed = Filler(engine.count_tokens if engine else None)(demos=prompt.demos)
        else:
            changed = (WrongStep if arm.change == "wrong" else AlterQuestion)(seed=seed)(demos=prompt.demos)
        untouched = sum(not change.kind for change in changed.changes)
        if untouched == len(prompt.demos):
            self.warnings.append(f'"{arm.label}" is left out: none of the demos could be changed in this way.')
            return None
        if untouched:
            self.warnings.append(f'In "{arm.label}", {untouched} of {len(prompt.demos)} demos could not be changed.')
        return Written(book.named(name, book.program(changed.demos)), steps, changed.changes)

    def _new_book(self, subject: TaskSubject, base: Sequence[Demo]) -> PromptBook:
        models, settings = self._models, self._settings
        config, strategies = models.decoding(subject, models.model), resolve(settings.strategies)
        efforts = settings.efforts or (None,)
        return PromptBook(
            subject, models.model, config, tuple(base), strategies, models.writer_lm(), efforts, settings.seed
        )


def _short_of_one_step(arm: Arm, merged: Sequence[Demo], base: Sequence[Demo]) -> Iterator[str]:
    if left := sum(len(demo.steps) > 1 for demo in merged):
        yield f'In "{arm.label}", {left} of {len(merged)} demos still have several steps.'
    kept = sum(len(demo.reasoning) for demo in merged) / sum(len(demo.reasoning) for demo in base)
    if kept > MILD_COMPRESSION:
        yield (
            f'"{arm.label}" keeps {kept:.0%} of the reasoning\'s characters, so it tests fewer sentences more than '
            "shorter reasoning. A strong --writer may compress further."
        )
