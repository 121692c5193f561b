"""A dataset or a sheet as the subject of a sweep."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import dspy
from dspy.lm15 import Message, Request

from programs.adapter import Layout, known_answers
from programs.few_shot import FewShotCoT
from programs.references import REFERENCES, reference
from programs.rehearsal import rehearse
from signatures.answering import Answer
from stepdial.answers import Reader, extract, same_answer
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.models.model import Model
from stepdial.tasks import Question, Task, split
from sweeps.models import Models
from sweeps.scoring.auto_demos import auto_demos, with_pool
from sweeps.scoring.drafting import DRAFTING_CUE, demo_from_reply, finished_reply, own_or_drafted
from sweeps.subject import Grade
from sweeps.watcher import Watcher

MOST_LISTED_LABELS = 30


class TaskSubject:
    references: Sequence[str] = REFERENCES
    inputs: Sequence[str] = ("question",)
    calls_per_question = 1
    brings_own_decoding = False
    auto_cot = False

    def __init__(
        self,
        task: Task,
        *,
        seed: int = 0,
        demos: Sequence[Demo] | None = None,
        reader: Reader = "commit",
        instruction: str | None = None,
        layout: Layout | None = None,
    ) -> None:
        self.task, self._seed = task, seed
        self.name: str = task.name
        self.dataset = task.name if task.built_in else None
        self.kind: str = task.kind
        self.splits = split(task, seed=seed, demos=demos)
        self.notes: Sequence[str] = task.notes
        self.reader: str = reader
        self.steering_reader: str = reader
        self.layout = layout
        self.labels = _labels(task)
        self.instructions = _instructions(instruction, self.labels)

    def with_auto_demos(self, *, from_scored: bool = False) -> TaskSubject:
        """A copy whose demos Auto-CoT will make, from questions set aside or, as the paper did, from scored ones."""
        auto = copy(self)
        auto.auto_cot, auto.splits = True, with_pool(self.splits, from_scored=from_scored)
        return auto

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:
        """Our programs call no model but the one under test."""

    def identity(self) -> dict[str, Any]:
        demos = digest([(demo.question, demo.reasoning, demo.answer) for demo in self.splits.demos])
        return {
            "questions": digest([self.kind, [(q.text, q.answer) for q in (*self.task.questions, *self.task.train)]]),
            "--demos": "auto" if self.auto_cot else demos,
            "--instruction": self.instructions,
            "--layout": self.layout,
        }

    def base_demos(self, models: Models, watcher: Watcher) -> tuple[Demo, ...]:
        if not self.auto_cot:
            return own_or_drafted(self, models, watcher)
        options = self.options(models.model, models.decoding(self, models.model))
        return auto_demos(self.splits, self.task.kind, models.model, options, self._seed, watcher)

    def draft(self, question: Question, model: Model, config: Mapping[str, Any]) -> Demo | None:
        program = FewShotCoT((), self.task.kind, cue=DRAFTING_CUE, **self.options(model, config))
        reply = finished_reply(lambda: program(question=question.text))
        return demo_from_reply(question, reply) if self._read(question, reply, "commit")[1] else None

    def program(self, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module:
        return FewShotCoT(demos, self.task.kind, **self.options(model, config))

    def reference(self, name: str, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module:
        return reference(name, demos, self.task.kind, **self.options(model, config))

    def ask(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return program(question=question.text)

    def request_for(self, preview: Request, question: Question) -> Request | None:
        *earlier, last = preview.messages
        before, _, after = (last.text or "").rpartition("{question}")
        return replace(preview, messages=(*earlier, Message.user(before + question.text + after)))

    def grade(self, question: Question, prediction: dspy.Prediction | None, reply: str) -> Grade:
        answer, score = self._read(question, reply, self.reader)
        steering = (
            score if self.reader == self.steering_reader else self._read(question, reply, self.steering_reader)[1]
        )
        return Grade(answer, score, steering, reasoning=reply)

    def rehearse(self, program: dspy.Module) -> None:
        rehearse(program)

    def _read(self, question: Question, reply: str, reader: Any) -> tuple[str | None, float]:
        answer = extract(reply, self.task.kind, self.choices(question), reader=reader)
        return answer, self.score(question, answer)

    def choices(self, question: Question) -> Mapping[str, str] | None:
        return question.choices or known_answers(self.kind, "", self.labels)

    def score(self, question: Question, answer: str | None) -> float:
        return float(same_answer(answer, question.answer, self.task.kind))

    def options(self, model: Model, config: Mapping[str, Any]) -> dict[str, Any]:
        layout = "text" if model.takes_text else self.layout or "chat"
        return {"instructions": self.instructions, "layout": layout, "labels": self.labels, **config}


def _labels(task: Task) -> list[str]:
    """The answers of a sheet that has only a few."""
    labels = {question.answer.casefold(): question.answer for question in task.questions}
    few = task.kind == "text" and len(labels) <= min(MOST_LISTED_LABELS, len(task.questions) // 4)
    return [labels[key] for key in sorted(labels)] if few else []


def _instructions(instruction: str | None, labels: Sequence[str]) -> str | None:
    """The labels are listed, as a handful of demos may not show them all."""
    parts = [instruction.strip()] if instruction and instruction.strip() else []
    parts += [f"The possible answers are: {'; '.join(labels)}."] if labels else []
    return " ".join([*parts, Answer.instructions]) if parts else None
