"""Few-shot chain of thought."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from programs.adapter import Layout
from programs.plain import PlainProgram
from stepdial.answers import Kind
from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.tasks import load_task, split
from stepdial.tasks.datasets import Dataset
from stepdial.tasks.loading import locate
from strategies.binding import DemoFields

FIELDS = DemoFields(inputs=("question",), reasoning="reasoning", answers=("answer",))


class FewShotCoT(PlainProgram):
    """Answers a question after showing the model worked demos, under whatever `dspy.LM` is configured.

    A prediction has `reasoning` and `answer`. The answer is canonical for `kind`, or "" if the reply commits to none.
    `labels` are the possible answers of kind "text", so that one is recognised inside a sentence.
    `config` goes to `dspy.Predict`: `max_tokens`, `temperature` and the like.
    """

    def __init__(
        self,
        demos: Sequence[Demo] = (),
        kind: Kind = "number",
        *,
        instructions: str | None = None,
        layout: Layout = "chat",
        cue: str = "",
        labels: Sequence[str] = (),
        **config: Any,
    ) -> None:
        super().__init__(kind, instructions=instructions, layout=layout, labels=labels, **config)
        self.cue = cue
        self.predict.demos = [FIELDS.write({"question": d.question, "answer": d.answer}, d) for d in demos]

    @classmethod
    def for_task(cls, source: str | Path, *, seed: int = 0, **options: Any) -> Self:
        """The program with the base demos of a dataset, or of a sheet that has rationales."""
        found = locate(source)
        if isinstance(found, Dataset) and (own := found.demos()):
            # These come with stepdial, so the questions need not be downloaded.
            return cls(own, found.kind, **options)
        task = load_task(source)
        demos = split(task, seed=seed).demos
        if not demos:
            raise BadInput(
                f"{source} has too few rationales to make demos from. Run `stepdial sweep` on it, which drafts them, "
                "and load its prompt with programs.load."
            )
        return cls(demos, task.kind, **options)

    @property
    def demos(self) -> tuple[Demo, ...]:
        return tuple(FIELDS.read(example) for example in self.predict.demos)


class ManualCoT(FewShotCoT):
    """Few-shot chain of thought with demos that are given (Wei et al., 2022), under the name that the paper uses."""
