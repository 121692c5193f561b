"""Prompts with no worked demos, which a sweep measures to see whether the demos earn their cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from programs.adapter import CLOSING, Layout
from programs.few_shot import FewShotCoT
from programs.zero_shot import NO_REASONING, MustThinkMoreSteps, ZeroShotCoT
from signatures.answering import Answer
from stepdial.answers import Kind
from stepdial.demos import Demo

ZERO_SHOT = "zero-shot"
ZERO_SHOT_COT = "zero-shot CoT"
THINK_MORE = "think more steps"
ANSWER_ONLY = "answer-only demos"
REFERENCES = (ZERO_SHOT, ZERO_SHOT_COT, THINK_MORE, ANSWER_ONLY)
# A user's own program, with the demos that it came with.
AS_GIVEN = "as given"
# The same program after several sweeps, or after another optimizer.
TUNED = "tuned"

_CUES = {ZERO_SHOT_COT: ZeroShotCoT.cue, THINK_MORE: MustThinkMoreSteps.cue}
# With no demos to show it, the form of the answer has to be said.
_FORMS = {
    "number": " The answer is a number.",
    "choice": " The answer is the letter of one choice.",
    "yes_no": " The answer is yes or no.",
    "math": " The answer is a mathematical expression in LaTeX.",
}


def reference(
    name: str,
    demos: Sequence[Demo],
    kind: Kind,
    *,
    instructions: str | None,
    layout: Layout,
    hint: str = "",
    **config: Any,
) -> FewShotCoT:
    """The reference prompt of this name. It makes one call a question, as it would be served, with no second stage.

    A `hint` on the length of the reasoning ends the instruction. In a chat it also takes the place of the cue.
    """
    if name == ANSWER_ONLY:
        bare = [replace(demo, steps=()) for demo in demos]
        return FewShotCoT(bare, kind, instructions=instructions, layout=layout, **config)
    told = instructions or Answer.instructions
    if layout == "text":
        cue = _CUES.get(name, CLOSING)
    else:
        told, cue = told + _FORMS.get(kind, ""), "" if hint else _CUES.get(name, NO_REASONING)
    return FewShotCoT((), kind, instructions=f"{told} {hint}".rstrip(), layout=layout, cue=cue, **config)
