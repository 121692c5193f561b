"""What a prompt's name means, for a reader who has not seen the manual."""

from collections.abc import Iterator
from typing import Any

from stepdial.tasks.wording import counted
from sweeps.runs.result import PromptRow, Result

# By the name of a dial, and then by its value.
_MEANINGS: dict[str, dict[str, str]] = {
    "reference": {
        "zero-shot": "no demos, and an instruction to give the answer alone",
        "zero-shot CoT": "no demos, and an instruction to think step by step",
        "think more steps": "no demos, and an instruction to think more steps",
        "answer-only demos": "demos with their answers and no reasoning",
    },
    "own_demos": {
        "shortest": "the shortest of the model's own right replies as demos",
        "typical": "some of the model's own right replies, of typical length, as demos",
        "longest": "the longest of the model's own right replies as demos",
    },
    "style": {
        "notes": "demos cut to short notes",
        "equations": "demos cut to bare equations",
        "own": "demos rewritten in the model's own words",
        "answer": "demos with their answers and no reasoning",
    },
    "hint": {
        "brief": "an instruction to work in short notes",
        "concise": "an instruction to think step by step and be concise",
        "step-by-step": "an instruction to think step by step",
        "more-steps": "an instruction to think more steps",
        "short": "an instruction to leave out what is not needed",
        "shortest": "an instruction to use as few words as possible",
    },
}


def meaning(row: PromptRow) -> str:
    """What the prompt has, such as "demos cut to short notes". Empty where its name says it all."""
    parts = [*(text for dial, value in row.dials.items() if (text := _meaning_of(dial, value))), *_steps(row)]
    return ", and ".join(parts)


def on_the_name(result: Result) -> str:
    """The sentence that says what the prompt to ship is. Empty where its name says it all."""
    if not (ship := result.shipped) or not (meant := meaning(ship)):
        return ""
    return f"That prompt has {meant}."


def _meaning_of(dial: str, value: Any) -> str:
    if dial == "hint" and str(value)[:1].isdecimal():
        limit = f"{value} of the model's usual length" if str(value).endswith("%") else f"{value} words"
        return f"an instruction to keep under {limit}"
    return _MEANINGS.get(dial, {}).get(str(value), "")


def _steps(row: PromptRow) -> Iterator[str]:
    if row.steps:
        steps = counted(abs(row.steps), "step")
        yield f"{steps} added to each demo" if row.steps > 0 else f"each demo shortened by up to {steps}"
