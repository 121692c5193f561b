"""The words with which Kojima et al. (2022) ask for the answer alone, and reading what a model says after them."""

from __future__ import annotations

from collections.abc import Mapping

from programs.adapter import CLOSING
from stepdial.answers import Kind, Reader, extract

_FORMATS = {"number": " (arabic numerals)", "yes_no": " (Yes or No)"}


def trigger(kind: Kind, choices: Mapping[str, str] | None) -> str:
    """In lower case, as it stands after "Therefore, "."""
    if kind == "choice" and choices:
        return f"among {min(choices)} through {max(choices)}, the answer is"
    return f"the answer{_FORMATS.get(kind, '')} is"


def read_triggered(
    reply: str, kind: Kind, choices: Mapping[str, str] | None = None, *, reader: Reader = "commit"
) -> str | None:
    """The answer in a reply to a trigger. The words that mark it are in the prompt, where `extract` cannot see them."""
    return extract(f"{CLOSING} {reply}", kind, choices, reader=reader)
