"""The words with which Kojima et al. (2022) ask for the answer alone, and reading what a model says after them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from programs.adapter import CLOSING
from stepdial.answers import Kind, Reader, extract
from stepdial.answers.scope import answering_part

_FORMATS = {"number": " (arabic numerals)", "yes_no": " (Yes or No)"}
# A chat model may say the trigger again, and the "A" in "among A through E" is no answer.
_ECHO = re.compile(r"\A(?:therefore,? )?(?:among \w through \w,? )?the answer (?:\([a-z ]+\) )?is\b", re.IGNORECASE)


def trigger(kind: Kind, choices: Mapping[str, str] | None) -> str:
    """In lower case, as it stands after "Therefore, "."""
    if kind == "choice" and choices:
        return f"among {min(choices)} through {max(choices)}, the answer is"
    return f"the answer{_FORMATS.get(kind, '')} is"


def read_triggered(
    reply: str, kind: Kind, choices: Mapping[str, str] | None = None, *, reader: Reader = "commit"
) -> str | None:
    """The answer in a reply to a trigger. The words that mark it are in the prompt, where `extract` cannot see them."""
    reply = _ECHO.sub("", answering_part(reply))
    if reader == "commit" and "=" in reply.strip().partition("\n")[0].partition(". ")[0]:
        # It began to work the question out anyway, so its answer comes at the end.
        return extract(reply, kind, choices)
    return extract(f"{CLOSING} {reply}", kind, choices, reader=reader)
