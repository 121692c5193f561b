"""The prompt to ship as a report shows it: turn by turn, and whole for copying."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepdial.files import as_json
from sweeps.report.formats import clipped

LONGEST_PROMPT = 100_000
# The instruction and one demo show the form. The last turn has the question.
OPENING_TURNS = 3
_FILES = {
    "prompt/prompt.txt": "text",
    "prompt/messages.json": "a request body",
    "prompt/program.json": "a DSPy program",
}


@dataclass(frozen=True)
class ShownTurn:
    """A prompt that is one block of text has no role."""

    role: str | None
    text: str


@dataclass(frozen=True)
class PromptBox:
    """`whole` is None for a prompt that had to be cut."""

    opening: list[ShownTurn]
    folded: list[ShownTurn]
    closing: list[ShownTurn]
    whole: str | None
    files: dict[str, str]
    lines_shown = 12

    @property
    def turns(self) -> list[ShownTurn]:
        return [*self.opening, *self.folded, *self.closing]


def prompt_box(request: dict[str, Any], folder: Path) -> PromptBox:
    from programs.transcript import is_one_block, text_of, transcript

    if is_one_block(request):
        turns, whole = [ShownTurn(None, transcript(request))], transcript(request)
    else:
        turns, whole = [ShownTurn(turn["role"], text_of(turn)) for turn in request["messages"]], as_json(request)
    if is_cut := sum(len(turn.text) for turn in turns) > LONGEST_PROMPT:
        turns = [ShownTurn(turn.role, clipped(turn.text, max(LONGEST_PROMPT // len(turns), 2))) for turn in turns]
    files = {file: what for file, what in _FILES.items() if (folder / file).is_file()}
    start = OPENING_TURNS if len(turns) > OPENING_TURNS + 2 else len(turns) - 1
    return PromptBox(turns[:start], turns[start:-1], turns[-1:], None if is_cut else whole, files)
