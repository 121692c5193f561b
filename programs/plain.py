"""What the programs that answer questions share: their options, and one predictor behind the plain prompt."""

from collections.abc import Sequence
from typing import Any

import dspy

from programs.adapter import Layout, PlainAdapter, known_answers
from signatures.answering import Answer
from stepdial.answers.kinds import Kind, require_kind
from stepdial.errors import BadInput


class PlainProgram(dspy.Module):
    """The base of the programs that answer a question through `PlainAdapter`. `FewShotCoT` describes the options."""

    cue = ""
    # Whether the end of the demos is marked for the prompt cache, on a model that needs that.
    marks_demos = False

    def __init__(
        self,
        kind: Kind = "number",
        *,
        instructions: str | None = None,
        layout: Layout = "chat",
        labels: Sequence[str] = (),
        **config: Any,
    ) -> None:
        super().__init__()
        require_kind(kind)
        if layout not in ("chat", "text"):
            raise BadInput(f'layout={layout!r} is not a layout. Use "chat" or "text".')
        self.kind, self.layout, self.labels = kind, layout, list(labels)
        if layout == "text":
            # Or a base model goes on to invent the next question.
            config.setdefault("stop", ["\nQ:"])
        self.predict = dspy.Predict(Answer.with_instructions(instructions) if instructions else Answer, **config)

    def adapter(self, question: str = "") -> PlainAdapter:
        adapter = PlainAdapter(self.kind, self.layout, self.cue, self._choices(question))
        if self.marks_demos and self.layout == "chat":
            adapter.cached_turns = 2 * len(self.predict.demos)
        return adapter

    def forward(self, question: str) -> dspy.Prediction:
        # Bound here and not globally, where it would garble other optimizers' own prompts.
        with dspy.context(adapter=self.adapter(question)):
            return self.predict(question=question)

    async def aforward(self, question: str) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter(question)):
            return await self.predict.acall(question=question)

    def _choices(self, question: str) -> dict[str, str] | None:
        return known_answers(self.kind, question, self.labels)
