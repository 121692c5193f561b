"""Our own prompt for a dataset or a sheet: an instruction, worked demos, and the question."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy

from programs.adapter import Layout
from programs.few_shot import FewShotCoT
from programs.references import REFERENCES, ZERO_SHOT_COT, reference
from programs.rehearsal import rehearse
from signatures.answering import Answer
from stepdial.models.caching import takes_marks
from stepdial.models.model import Model
from stepdial.models.thinking import EXTRA
from stepdial.tasks import Question, Task
from sweeps.space.dial import Parts
from sweeps.space.template import Template

MOST_LISTED_LABELS = 30
# Drafts that are already long would leave the sweep nothing to add.
DRAFTING_CUE = "Let's think step by step, briefly, in plain sentences, one to a line."


class TaskTemplate(Template):
    inputs = ("question",)
    references: Sequence[str] = REFERENCES

    def __init__(self, task: Task, instruction: str | None = None, layout: Layout | None = None) -> None:
        self.kind, self._layout, self.labels = task.kind, layout, labels_of(task)
        self.instruction = (instruction or "").strip()
        self._instructions = _instructions(instruction, self.labels)

    def identity(self) -> dict[str, Any]:
        return {"--instruction": self._instructions, "--layout": self._layout}

    def program(self, parts: Parts, model: Model) -> dspy.Module:
        options = self.options(model, parts.config)
        if parts.reference or not parts.demos:
            program = reference(parts.reference or ZERO_SHOT_COT, parts.demos, self.kind, hint=parts.hint, **options)
        else:
            if parts.hint:
                options["instructions"] = f"{self._instructions or Answer.instructions} {parts.hint}"
            program = FewShotCoT(parts.demos, self.kind, **options)
        # DSPy sends more keys for the body only through LiteLLM, which carries no marks.
        through_litellm = model.inner_lm is not None and EXTRA in parts.config
        program.marks_demos = not through_litellm and takes_marks(model.client_hint["provider"] or "", model.served_as)
        return program

    def run(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return program(question=question.text)

    def rehearse(self, program: dspy.Module) -> None:
        rehearse(program)

    def drafter(self, model: Model, config: Mapping[str, Any]) -> dspy.Module:
        return FewShotCoT((), self.kind, cue=DRAFTING_CUE, **self.options(model, config))

    def step_by_step(self, model: Model, config: Mapping[str, Any]) -> dspy.Module:
        """With no demos and no hint, the program is the reference "zero-shot CoT"."""
        return self.program(Parts((), config), model)

    def options(self, model: Model, config: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that all our programs take."""
        layout = "text" if model.takes_text else self._layout or "chat"
        return {"instructions": self._instructions, "layout": layout, "labels": self.labels, **config}


def labels_of(task: Task) -> list[str]:
    """The possible answers, if a sheet has only a few."""
    labels = {question.answer.casefold(): question.answer for question in task.questions if question.answer}
    few = task.kind == "text" and len(labels) <= min(MOST_LISTED_LABELS, len(task.questions) // 4)
    return [labels[key] for key in sorted(labels)] if few else []


def _instructions(instruction: str | None, labels: Sequence[str]) -> str | None:
    """The user's instruction, the labels and ours. A handful of demos may not show every label."""
    parts = [instruction.strip()] if instruction and instruction.strip() else []
    parts += [f"The possible answers are: {'; '.join(labels)}."] if labels else []
    return " ".join([*parts, Answer.instructions]) if parts else None
